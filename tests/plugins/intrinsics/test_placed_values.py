import collections

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import federated, result_type, tensorflow

Pair = collections.namedtuple("Pair", ["z", "a"])


@pytest.mark.parametrize(
    ("parameter", "result"),
    [
        ("<int32@CLIENTS,bool@CLIENTS>", "{<int32,bool>}@CLIENTS"),
        ("<{int32}@CLIENTS>", "{<int32>}@CLIENTS"),
        ("<z=int32@SERVER,a=<bool@SERVER,<>>>", "<z=int32,a=<bool,<>>>@SERVER"),
    ],
)
def test_the_type_of_a_zip(parameter, result):
    assert result_type(federated(parameter)(lambda x: fp.federated_zip(x))) == result


def test_zip_keeps_names_and_containers_at_any_depth(strategy):
    @federated("{int32}@CLIENTS", "bool@CLIENTS")
    def zipped(x, y):
        return fp.federated_zip(Pair(x, [y, {"k": x}]))

    assert zipped([1, 2], True) == [Pair(1, [True, {"k": 1}]), Pair(2, [True, {"k": 2}])]


@pytest.mark.parametrize(
    ("parameter", "error", "message"),
    [
        ("<int32@CLIENTS,int32@SERVER>", TypeError, "should be placed at CLIENTS"),
        ("<int32@SERVER,int32>", TypeError, "should be placed at SERVER"),
        ("<int32,int32@SERVER>", TypeError, "unplaced"),
        ("{int32}@CLIENTS", TypeError, "struct"),
        ("<>", ValueError, "only supported on nonempty tuples"),
    ],
)
def test_what_cannot_be_zipped(parameter, error, message):
    with pytest.raises(error, match=message):
        federated(parameter)(lambda x: fp.federated_zip(x))


def test_map_zips_by_name_and_works_at_the_server(strategy):
    subtract = tensorflow("int32", "int32")(lambda a, b: a - b)

    @federated("{int32}@CLIENTS", "int32@SERVER")
    def program(x, y):
        at_clients = fp.federated_map(subtract, {"b": fp.federated_broadcast(y), "a": x})
        return at_clients, fp.federated_map(subtract, (y, y))

    assert program([10, 20], 1) == ([9, 19], 0)


def test_eval_and_value_place_things(strategy):
    one = fp.tensorflow.constant(1)

    @fp.federated_computation
    def program():
        places = (fp.CLIENTS, fp.SERVER)
        return [fp.federated_eval(one, p) for p in places] + [
            fp.federated_value(2, p) for p in places
        ]

    assert result_type(program) == "<{int32}@CLIENTS,int32@SERVER,int32@CLIENTS,int32@SERVER>"
    with fp.deployment(num_clients=2):
        assert program() == [[1, 1], 1, 2, 2]


@pytest.mark.parametrize(
    ("notation", "left", "right", "expected"),
    [
        ("int32", 6, 4, (10, 24, 1.5)),
        ("<a=float32,b=<int8>>", (6, (6,)), (4, (4,)), None),
        ("float32@SERVER", 6, 4, (10, 24, 1.5)),
        ("float32@CLIENTS", 6, 4, (10, 24, 1.5)),
        ("{int32}@CLIENTS", [6, 1], [4, 1], ([10, 2], [24, 1], [1.5, 1])),
        (
            "<int32@SERVER,{int32}@CLIENTS>",
            (6, [6]),
            (4, [4]),
            ((10, [10]), (24, [24]), (1.5, [1.5])),
        ),
    ],
)
def test_generic_operators(strategy, notation, left, right, expected):
    @federated(notation, notation)
    def program(a, b):
        return fp.generic_plus(a, b), fp.generic_multiply(a, b), fp.generic_divide(a, b)

    assert str(program.type_signature.result[0]) == notation
    assert program(left, right) == (expected or tuple({"a": n, "b": (n,)} for n in (10, 24, 1.5)))


def test_arithmetic_syntax_takes_python_numbers(strategy):
    program = federated("{float64[2]}@CLIENTS")(lambda x: 1 + x * 0.1 / 2)
    assert program([[10, 30]])[0].tolist() == [1 + 10 * 0.1 / 2, 1 + 30 * 0.1 / 2]
    with pytest.raises(TypeError, match="int32 and float32"):
        federated("int32", "float32")(lambda a, b: a + b)


@pytest.fixture(params=["federated_select", "federated_secure_select"])
def select(request):
    return getattr(fp, request.param)


def test_select_zips_the_server_value_and_keeps_its_order(strategy, select):
    both = tensorflow("<z=string[?],a=string[?]>", "int32")(lambda s, k: (s.z[k], s.a[k]))

    @federated("{int32[2]}@CLIENTS", "int32@SERVER", "string[?]@SERVER", "string[?]@SERVER")
    def program(keys, top, z, a):
        return select(keys, top, {"z": z, "a": a}, both)

    assert result_type(program) == "{<string,string>*}@CLIENTS"
    first, second = (b"z0", b"a0"), (b"z1", b"a1")
    assert program([[1, 0], [1, 1]], 1, ["z0", "z1"], ["a0", "a1"]) == [
        [second, first],
        [second] * 2,
    ]
    for bad in (2, -1):
        with pytest.raises(ValueError, match=f"key {bad}"):
            program([[0, 0], [0, bad]], 1, ["z0", "z1", "z2"], ["a0", "a1", "a2"])


@pytest.mark.parametrize(
    ("keys", "state", "key"),
    [
        ("int32[?]", "string[?]@SERVER", "int32"),
        ("int64[3]", "string[?]@SERVER", "int32"),
        ("int32[3]", "string[?]", "int32"),
        ("int32[3]", "string[?]@SERVER", "int64"),
    ],
)
def test_what_select_refuses(select, keys, state, key):
    pick = tensorflow("string[?]", key)(lambda words, index: tf.gather(words, index))
    with pytest.raises(TypeError):
        federated(f"{{{keys}}}@CLIENTS", "int32@SERVER", state)(
            lambda k, m, s: select(k, m, s, pick)
        )


def test_results_do_not_alias_arguments(strategy):
    array = np.zeros(3, np.float32)
    result = federated("{float32[3]}@CLIENTS", "float32[3]@SERVER")(lambda a, b: (a, b))(
        [array], array
    )
    assert not np.shares_memory(result[0][0], array)
    assert not np.shares_memory(result[1], array)
