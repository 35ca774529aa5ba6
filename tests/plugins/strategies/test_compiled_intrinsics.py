"""Sums of sequences and selections run in compiled loops, and keep their errors."""

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import federated, stage_modes, tensorflow


def counting(backend, dtype):
    same = backend.computation(lambda x: x, fp.parse_type(dtype))
    return federated(f"{{{dtype}*}}@CLIENTS")(lambda d: fp.sequence_sum(fp.sequence_map(same, d)))


@pytest.mark.parametrize(
    ("backend", "dtype", "jit"),
    [("tensorflow", "int8", False), ("tensorflow", "int64", True), ("jax", "int32", True)],
)
def test_an_integer_sequence_sum_is_compiled_and_does_not_wrap(backend, dtype, jit):
    program = counting(getattr(fp, backend), dtype)
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    with fp.deployment(jit=jit, shards=1), stage_modes() as modes:
        for data, total in (([most, 1], most + 1), ([least, -1], least - 1)):
            with pytest.raises(OverflowError, match=f"(?s)The sum {total} .* client 1"):
                program([[1], data, [2]])
        assert program([[most, most, -most], [], [least, 1, -1]]) == [most, 0, least]
    mode = "jit" if jit else "graph"
    assert modes == [mode, "failed", mode, "failed", mode]


def test_a_sum_within_a_fold_does_not_wrap():
    same = tensorflow("int8")(lambda x: x)

    @federated("int8*")
    def own(data):
        op = federated("int8", "int8")(lambda _, x: same(fp.sequence_sum(data)))
        return fp.sequence_reduce(data, np.int8(0), op)

    program = federated("{int8*}@CLIENTS")(lambda data: fp.federated_map(own, data))
    assert program([[3, 4]]) == [7]
    with pytest.raises(OverflowError, match="The sum 128"):
        program([[127, 1]])


@pytest.mark.parametrize("dtype", ["uint8", "uint64", "int64", "float32", "float64"])
def test_a_lazy_sequence_has_the_sum_of_a_list(dtype):
    top = (np.finfo if "float" in dtype else np.iinfo)(dtype).max
    rows = np.array([[top, 1], [0, 2], [0, 4]], dtype)
    total = federated(f"{dtype}[2]*")(fp.sequence_sum)
    for data in (list(rows), tf.data.Dataset.from_tensor_slices(rows)):
        np.testing.assert_array_equal(total(data), np.array([top, 7], dtype), strict=True)


def test_many_keys_are_selected_in_one_loop():
    row = tensorflow("int32[100]", "int32")(lambda table, key: {"b": table[key], "a": key})

    @federated("{int32[2]}@CLIENTS", "int32@SERVER", "int32[100]@SERVER")
    def program(keys, max_key, table):
        return fp.federated_select(keys, max_key, table, row)

    keys, table = [[99 - i, i] for i in range(70)], np.arange(100) * 3
    with stage_modes() as modes:
        selected = program(keys, 99, table)
    assert selected == [[{"b": 3 * key, "a": key} for key in own] for own in keys]
    assert modes == ["graph"]
    with pytest.raises(ValueError, match=r"(?s)The key 100 .* client 70"):
        program([*keys, [0, 100]], 99, table)
    with pytest.raises(RuntimeError, match="at client 70"):
        program([*keys, [0, 100]], 100, table)
