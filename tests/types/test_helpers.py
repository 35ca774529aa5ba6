import collections
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug import parse_type, types

Pair = collections.namedtuple("Pair", "b a")


def test_searching_a_type():
    def is_tensor(spec):
        return isinstance(spec, fp.TensorType)

    spec = parse_type("<int32,{<bool*>}@CLIENTS>")
    assert types.contains(spec, is_tensor)
    assert types.contains(spec, fp.SequenceType)
    assert not types.contains(spec, lambda part: part == fp.TensorType(float))
    assert not types.contains_only(spec, is_tensor)
    assert types.count(spec, is_tensor) == 2


@pytest.mark.parametrize(
    ("text", "floats", "integers", "tensors", "local"),
    [
        ("<float32,<float64[?]>>", True, False, True, True),
        ("{<int32>}@CLIENTS", False, True, False, False),
        ("float32*", False, False, False, True),
        ("<bool,int32>", False, False, True, True),
        ("( -> int32)", False, False, False, False),
    ],
)
def test_what_a_type_is_made_of(text, floats, integers, tensors, local):
    spec = parse_type(text)
    assert types.is_structure_of_floats(spec) == floats
    assert types.is_structure_of_integers(spec) == integers
    assert types.is_structure_of_tensors(spec) == tensors
    assert types.is_tensorflow_compatible_type(spec) == local


def test_shapes():
    shapes = [None, (), (2, 3), (None, 0)]
    assert list(map(types.is_shape_fully_defined, shapes)) == [False, True, True, False]
    assert list(map(types.num_elements_in_shape, shapes)) == [None, 1, 6, None]


def test_containers_that_follow_a_type():
    spec = fp.to_type(Pair(np.int32, [bool]))
    assert types.structure_from_tensor_type_tree(str, spec) == Pair("int32", ["bool"])
    [dressed] = types.type_to_py_container([(1, (True,))], fp.FederatedType(spec, fp.CLIENTS))
    assert (dressed.b, dressed.a) == (1, [True])


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (tf.string, "string"),
        ((tf.int32, tf.TensorShape([None, 2])), "int32[?,2]"),
        ({"y": tf.TensorSpec(None), "x": [tf.int64]}, "<y='float32'(shape=None),x=<int64>>"),
        (tf.data.DatasetSpec(tf.TensorSpec([2])), "float32[2]*"),
        (
            tf.SparseTensorSpec([4, 3]),
            "<indices=int64[?,2],values=float32[?],dense_shape=int64[2]>",
        ),
        (
            tf.RaggedTensorSpec([2, None, None, 4], tf.bool, 2, tf.int32),
            "<flat_values=bool[?,4],nested_row_splits=<int32[?],int32[?]>>",
        ),
    ],
)
def test_tensorflow_specs(spec, text):
    assert str(types.tensorflow_to_type(spec)) == text


@pytest.mark.parametrize(
    ("module", "name", "ours"),
    [
        (fp, "framework", "fedplug.ir"),
        (fp, "backends", "fedplug.deployment"),
        (fp, "test", "fedplug.testing"),
        (fp, "tf_computation", "fedplug.tensorflow.computation"),
        (fp, "federated_summ", "federated_sum"),
        (fp, "analytics", "not part of fedplug"),
        (types, "serialize_type", "fedplug.serialization.serialize_type"),
    ],
)
def test_a_name_that_we_lack_gives_ours(module, name, ours):
    with pytest.raises(AttributeError, match=ours):
        getattr(module, name)


def test_the_front_end_loads_no_framework():
    program = (
        "import sys, fedplug as fp;"
        "fp.types.tensorflow_to_type({'a': int}), fp.templates, fp.structure, fp.__version__;"
        "print({'tensorflow', 'jax', 'google.protobuf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
