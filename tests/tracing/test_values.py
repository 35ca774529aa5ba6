import collections
import dataclasses
import re

import attrs
import numpy as np
import pytest

import fedplug as fp
from fedplug import federated_computation, parse_type

Pair = collections.namedtuple("Pair", "b a")
Record = attrs.make_class("Record", ["b", "a"])
Data = dataclasses.make_dataclass("Data", ["b", "a"])
STRUCT = "<b=int32,a=float32>"


def traced(function, *texts):
    return federated_computation(function, *map(parse_type, texts))


@pytest.mark.parametrize("container", [Pair, Record, Data, dict, collections.OrderedDict])
def test_containers_in_and_out(strategy, container):
    @federated_computation(fp.FederatedType(container(b=int, a=float), fp.CLIENTS))
    def totals(x):
        return fp.federated_sum(x), fp.federated_zip(container(b=x.a, a=[x.b]))

    total, swapped = totals([container(b=1, a=0.5), container(b=2, a=1.0)])
    assert total == container(b=3, a=1.5)
    assert swapped == [container(b=0.5, a=[1]), container(b=1.0, a=[2])]
    assert type(total) is type(swapped[0]) is container


@pytest.mark.parametrize("spec", [STRUCT, f"{STRUCT}@SERVER"])
def test_selecting_and_unpacking(strategy, spec):
    def select(x):
        assert len(x) == 2
        assert "a" in dir(x)
        return x.a, x["a"], x[1], x[-1], [*x]

    assert traced(select, spec)((1, 2.5)) == (2.5, 2.5, 2.5, 2.5, [1, 2.5])


def test_a_slice_keeps_names_only_if_it_is_placed(strategy):
    assert traced(lambda x: x[::-1], STRUCT)(1, 2.5) == [2.5, 1]
    placed = traced(lambda x: x[1:], f"{{{STRUCT}}}@CLIENTS")
    assert placed([(1, 2.5)]) == [{"a": 2.5}]


@pytest.mark.parametrize(
    ("body", "error", "text"),
    [
        (lambda x: x.c, AttributeError, "no element named 'c'"),
        (lambda x: x["c"], KeyError, "no element named 'c'"),
        (lambda x: x[2], IndexError, "no element at index 2"),
        (lambda x: x.a[0], TypeError, "not a struct"),
        (lambda x: x(1), TypeError, "cannot be called"),
        (lambda x: 1 if x else 2, TypeError, "no truth value"),
        (lambda x: np.asarray(x.a), TypeError, "no data yet"),
        (lambda x: None, TypeError, r"test_values.py:\d+\) returned None"),
        (lambda x: {"m": [x, None]}, TypeError, r"result of .* at \.m\[1\]: None is not a value"),
        (lambda x: len, TypeError, "make it a computation"),
        (lambda x: 2**63, TypeError, "out of range"),
    ],
)
def test_misuse_of_a_traced_value(body, error, text):
    with pytest.raises(error, match=text):
        traced(body, STRUCT)


def test_arguments_are_zipped_as_the_parameter_asks(strategy):
    inner = traced(lambda p, q: (p, q), f"{{{STRUCT}}}@CLIENTS", "<<int32>>@SERVER")
    outer = traced(
        lambda i, f, s: inner({"a": f, "b": i}, [[s]]),
        "{int32}@CLIENTS",
        "{float32}@CLIENTS",
        "int32@SERVER",
    )
    assert outer([1], [2.5], 3) == ([{"b": 1, "a": 2.5}], ((3,),))


def test_constants_take_the_parameters_dtype():
    inner = traced(lambda n, v: (n, v), "int64", "float64[?]")
    number, vector = federated_computation(lambda: inner(1, [2, 3]))()
    assert (number.dtype, vector.dtype, vector.tolist()) == (np.int64, np.float64, [2, 3])


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        (
            lambda x: {"b": 1.5, "a": 1.0},
            "argument of callee at .b: expected int32, but got float32",
        ),
        (lambda x: {"b": 2**31, "a": 1.0}, "2147483648 is out of range for int32"),
        (lambda x: {"b": 1, "a": np.zeros(2)}, "At .a, float32[2] does not fit float32."),
        (lambda x: x, "Map the function over a placed value"),
    ],
)
def test_a_wrong_argument_names_the_callee_and_the_field(argument, text):
    @federated_computation(parse_type(STRUCT))
    def callee(struct):
        return struct

    with pytest.raises(TypeError, match=re.escape(text)):
        traced(lambda x: callee(argument(x)), f"{STRUCT}@SERVER")


def test_to_value_of_a_constant_computation():
    ten = federated_computation(lambda: 10)

    @federated_computation
    def call():
        function = fp.to_value(ten, None)
        assert str(function.type_signature) == "( -> int32)"
        result = function()
        assert isinstance(result, fp.Value)
        assert str(result.type_signature) == "int32"
        return result

    assert call() == 10


def test_to_value_follows_its_hints():
    assert str(fp.to_value(arg=1, type_spec=np.int64).type_signature) == "int64"
    function = fp.to_value(federated_computation(lambda x: x), parameter_type_hint=bool)
    assert str(function.type_signature) == "(bool -> bool)"
    pair = parse_type("<int32,int32>@SERVER")
    assert traced(lambda x: fp.to_value((x, x), pair), "int32@SERVER")(1) == (1, 1)
    with pytest.raises(fp.types.TypeNotAssignableError):
        traced(lambda x: fp.to_value((x, x), pair, zip_if_needed=False), "int32@SERVER")
