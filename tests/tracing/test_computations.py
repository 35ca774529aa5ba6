import concurrent.futures

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug import federated_computation, parse_type

add_one = federated_computation(lambda x: x + 1, np.int32)


def test_with_type_keeps_the_container(strategy):
    wrap = federated_computation(lambda x: (x,), np.int32)
    spec = fp.FunctionType(np.int32, fp.StructWithPythonType([np.int32], list))
    listed = wrap.with_type(spec)
    assert listed.type_signature.result.python_container is list
    assert listed(1) == federated_computation(lambda x: listed(x), np.int32)(1) == [1]
    with pytest.raises(fp.types.TypeNotAssignableError) as caught:
        add_one.with_type(spec)
    assert isinstance(caught.value, TypeError)


def test_with_type_can_add_names():
    named = federated_computation(lambda: (1,)).with_type(parse_type("( -> <a=int32>)"))
    assert named() == fp.Computation.from_proto(named.to_proto())() == {"a": 1}


@pytest.mark.parametrize(
    "use",
    [
        lambda: fp.federated_sum([1]),
        lambda: fp.federated_value(1, fp.SERVER),
        lambda: fp.federated_map(add_one, [1]),
        lambda: fp.federated_zip((1, 2)),
        lambda: fp.tensorflow.computation(lambda x: fp.federated_sum(x), np.int32),
    ],
)
def test_an_intrinsic_needs_a_federated_trace(use):
    with pytest.raises(fp.ContextError, match="federated_computation"):
        use()


def test_only_tensorflow_runs_inside_tensorflow():
    text = "Can only invoke TensorFlow in the body of a TensorFlow computation"
    with pytest.raises(ValueError, match=text):
        fp.tensorflow.computation(lambda x: add_one(x), np.int32)
    minus = fp.tensorflow.computation(lambda x, y: x - y, tf.int32, tf.int32)
    double = fp.tensorflow.computation(lambda x: x * 2)
    assert fp.tensorflow.computation(lambda x: minus(y=1, x=double(x)), np.int32)(5) == 9


@pytest.mark.parametrize("text", ["int32@SERVER", "(int32 -> int32)", "<a=placement>", "T"])
def test_a_tensorflow_parameter_is_local_data(text):
    with pytest.raises(TypeError) as caught:
        fp.tensorflow.computation(lambda x: 1, parse_type(text))
    assert text in str(caught.value)


@pytest.mark.parametrize("decorator", [federated_computation, fp.tensorflow.computation])
def test_an_exception_arrives_as_itself_and_unwinds_the_stack(decorator):
    error = LookupError("mine")

    def fail(x):
        raise error

    def attempt():
        with pytest.raises(LookupError) as caught:
            decorator(fail, np.int32)
        assert caught.value is error

    attempt()
    assert add_one(1) == 2
    assert federated_computation(lambda x: attempt() or add_one(x), np.int32)(1) == 2


def test_tensorflow_dtypes_stand_for_numpys():
    spec = (fp.TensorType(tf.int32, [2]), fp.FederatedType(tf.string, fp.SERVER), tf.bool)
    signature = federated_computation(lambda x: x[2], spec).type_signature
    assert str(signature) == "(<int32[2],string@SERVER,bool> -> bool)"


def test_a_nested_computation_captures(strategy):
    @federated_computation(np.int32, parse_type("{int32}@CLIENTS"))
    def shifted(by, values):
        return fp.federated_map(federated_computation(lambda x: x + by), values)

    assert shifted(10, [1, 2]) == [11, 12]


def test_higher_order_computations(strategy):
    twice = federated_computation(lambda f, x: f(f(x)), add_one.type_signature, np.int32)
    adder = federated_computation(lambda n: federated_computation(lambda x: x + n, int), int)
    assert twice(add_one, 10) == 12
    assert federated_computation(lambda x: twice(adder(x), 1), np.int32)(5) == 11


def test_an_inner_parameter_does_not_capture_an_outer_one(strategy):
    @federated_computation(int)
    def f(b):
        @federated_computation(int)
        def f(a):
            @federated_computation(int)
            def f(b):
                return a + b * -1

            return f

        return f(b)(3)

    assert f(10) == 7


def test_a_value_cannot_leave_its_trace():
    leaked = []

    @federated_computation(int)
    def first(x):
        leaked.extend([x, federated_computation(lambda: x)])
        return x

    for use in (lambda x: leaked[0], lambda x: leaked[1]()):
        with pytest.raises(fp.ContextError, match="outside the computation that made it"):
            federated_computation(use, int)
    with pytest.raises(fp.ContextError, match="outside the computation that made it"):
        leaked[1]()


def test_another_thread_does_not_join_a_trace():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        shifted = federated_computation(lambda x: x + pool.submit(add_one, 1).result(), int)
    assert shifted(1) == 3
