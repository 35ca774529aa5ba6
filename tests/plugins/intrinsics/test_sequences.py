import itertools

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import federated, result_type, tensorflow

OPERATORS = {
    "tensorflow": (
        tensorflow("int32")(lambda x: x * 2),
        tensorflow("int32", "int32")(lambda s, x: s * 10 + x),
    ),
    "federated": (
        federated("int32")(lambda x: x * 2),
        federated("int32", "int32")(lambda s, x: s * 10 + x),
    ),
}


@pytest.mark.parametrize("kind", OPERATORS)
@pytest.mark.parametrize("placement", ["{}", "{}@SERVER", "{{{}}}@CLIENTS"])
def test_sequence_operators_run_anywhere_and_read_twice(strategy, kind, placement):
    double, digits = OPERATORS[kind]

    @federated(placement.format("int32*"))
    def program(sequence):
        doubled = fp.sequence_map(double, sequence)
        return doubled, fp.sequence_reduce(doubled, 9, digits), fp.sequence_sum(doubled)

    assert (
        result_type(program) == f"<{','.join(map(placement.format, ['int32*', 'int32', 'int32']))}>"
    )
    if "CLIENTS" in placement:
        assert program([[1, 2, 3], []]) == ([[2, 4, 6], []], [9246, 9], [12, 0])
    else:
        assert program([1, 2, 3]) == ([2, 4, 6], 9246, 12)
        assert program([]) == ([], 9, 0)


def test_each_client_may_have_its_own_zero(strategy):
    digits = OPERATORS["tensorflow"][1]
    program = federated("{int32*}@CLIENTS", "{int32}@CLIENTS")(
        lambda s, z: fp.sequence_reduce(s, z, digits)
    )
    assert program([[1], [2, 3]], [7, 8]) == [71, 823]


class Countdown:
    def __iter__(self):
        return iter([3, 2, 1])


@pytest.mark.parametrize(
    "make",
    [
        Countdown,
        lambda: iter([3, 2, 1]),
        lambda: np.array([3, 2, 1]),
        lambda: range(3, 0, -1),
        lambda: tf.data.Dataset.from_tensor_slices([3, 2, 1]),
        lambda: tf.data.Dataset.range(3, 0, -1),
    ],
)
def test_a_sequence_may_be_any_iterable(strategy, make):
    digits = OPERATORS["tensorflow"][1]
    in_graph = tensorflow("int32*")(lambda data: data.reduce(0, lambda s, x: s * 10 + x))

    @federated("{int32*}@CLIENTS")
    def program(data):
        return fp.sequence_reduce(data, 0, digits), fp.federated_map(in_graph, data)

    assert program([make(), make()]) == ([321, 321], [321, 321])


def test_an_endless_sequence_is_read_only_as_far_as_needed(strategy):
    class Endless:
        def __iter__(self):
            return itertools.count(1)

    first_three = tensorflow("int32*")(lambda data: data.take(3).reduce(0, tf.add))
    double = OPERATORS["federated"][0]
    program = federated("int32*")(lambda data: first_three(fp.sequence_map(double, data)))
    assert program(Endless()) == 12
    at_clients = federated("{int32*}@CLIENTS")(lambda data: fp.federated_map(first_three, data))
    assert at_clients([Endless(), tf.data.Dataset.from_tensors(5).repeat()]) == [6, 15]


def test_fields_out_of_alphabetical_order_are_kept(strategy):
    step = tensorflow("int32", "<y=int32,x=int32>")(lambda s, e: s + 100 * e.y + e.x)
    whole = tensorflow("<y=int32,x=int32>*")(
        lambda d: d.reduce(0, lambda s, e: s + 100 * e["y"] + e["x"])
    )

    @federated("{<y=int32,x=int32>*}@CLIENTS")
    def program(data):
        return fp.sequence_reduce(data, 0, step), fp.federated_map(whole, data)

    dataset = tf.data.Dataset.from_tensors({"x": 2, "y": 1})
    assert program([[{"x": 2, "y": 1}], [(1, 2)], dataset]) == ([102] * 3, [102] * 3)


def test_a_sequence_sum_does_not_wrap(strategy):
    total = federated("int8*")(fp.sequence_sum)
    assert total([127, 127, -127]) == 127
    with pytest.raises(OverflowError):
        total([127, 1])


def test_an_operator_may_return_its_state_in_another_order(strategy):
    step = tensorflow("<z=int32,a=float32>", "int32")(lambda s, x: {"a": s.a * 2, "z": s.z + x})
    program = federated("int32*")(lambda data: fp.sequence_reduce(data, {"a": 1.0, "z": 0}, step))
    assert list(program([1, 2]).items()) == [("z", 3), ("a", 4)]
