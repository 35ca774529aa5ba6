"""A sequence that can be read only once is read once, whichever mode its stage ends up in."""

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from tests.helpers import federated, stage_modes


class ReadOnce:
    def __init__(self, items):
        self._items = iter(items)

    def __iter__(self):
        return self._items


def dataset_read_once(items):
    source = ReadOnce(items)
    return tf.data.Dataset.from_generator(
        lambda: iter(source), output_signature=tf.TensorSpec((), tf.int32)
    )


def folding(backend, step):
    op = getattr(fp, backend).computation(step, np.int32, np.int32)
    return federated("{int32*}@CLIENTS")(lambda data: fp.sequence_reduce(data, 0, op))


each_source = pytest.mark.parametrize("source", [ReadOnce, dataset_read_once])


@each_source
def test_a_stage_that_is_not_worth_compiling_gets_every_element(source):
    with stage_modes() as modes:
        assert folding("jax", lambda a, b: 2 * a + b)([source([1, 2, 3]), source([4])]) == [11, 4]
    assert modes == ["interpreted"]


@each_source
def test_a_failed_check_is_raised_from_the_same_elements(source):
    program = folding("tensorflow", lambda a, b: a + 6 // b)
    with fp.deployment(jit=True), pytest.raises(fp.extend.PayloadError, match="client 1"):
        program([source([1, 2]), source([3, 0])])


def test_an_error_in_reading_is_not_lost(strategy):
    def failing():
        yield 1
        raise OSError("the disk has gone")

    with pytest.raises(OSError, match=r"(?s)disk has gone.*client 1"):
        folding("tensorflow", lambda a, b: a + b)([ReadOnce([1]), ReadOnce(failing())])


def test_a_sequence_in_a_struct_is_read_once():
    add = fp.jax.computation(lambda a, b: a + b, np.int32, np.int32)
    total = federated("<int32,int32*>")(lambda own: fp.sequence_reduce(own[1], own[0], add))
    program = federated("{<int32,int32*>}@CLIENTS")(lambda data: fp.federated_map(total, data))
    assert program([(10, ReadOnce([1, 2])), (20, [3])]) == [13, 23]
