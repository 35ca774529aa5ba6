import collections
import dataclasses
import re

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedplug as fp
from tests.types.generators import comparable, data_types, values_of

Pair = collections.namedtuple("Pair", "b a")


def identity(spec):
    return fp.federated_computation(lambda x: x, fp.parse_type(spec) if type(spec) is str else spec)


class Rereadable:
    def __init__(self, *items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


@given(data_types, st.data())
def test_any_value_comes_back_as_it_went_in(spec, data):
    value = data.draw(values_of(spec))
    assert comparable(identity(spec)(value)) == comparable(value)


@pytest.mark.parametrize(
    ("spec", "value", "expected"),
    [
        ("float32", 1, np.float32(1)),
        ("int8", np.int64(-128), np.int8(-128)),
        ("int32", True, np.int32(1)),
        ("uint64[2]", [2**64 - 1, 0], np.array([2**64 - 1, 0], np.uint64)),
        ("float64", 2**70, np.float64(2**70)),
        ("float16", float("inf"), np.float16("inf")),
        ("int32[?]", [], np.zeros(0, np.int32)),
        ("string", "é", "é".encode()),
        ("int32*", range(2), [np.int32(0), np.int32(1)]),
        ("int32*", np.arange(1), [np.int32(0)]),
        ("int32*", Rereadable(7), [np.int32(7)]),
    ],
)
def test_a_value_that_fits_is_converted(spec, value, expected):
    assert comparable(identity(spec)(value)) == comparable(expected)


@pytest.mark.parametrize(
    ("spec", "value", "reason"),
    [
        ("int32", 1.5, "cannot be converted"),
        ("int32", 2**31, "2147483648 is out of range"),
        ("int32[1]", np.array([2**40]), "out of range"),
        ("uint8", -1, "-1 is out of range"),
        ("int64[2]", [2**63, -1], "out of range"),
        ("float32", 1e39, "out of range"),
        ("float16[1]", [70000], "out of range"),
        ("float64", 10**400, "out of range"),
        ("float32", 1j, "cannot be converted"),
        ("bool", 2, "cannot be converted"),
        ("int32", "1", "cannot be converted"),
        ("float32", None, "cannot be converted"),
        ("string", 1, "other than text"),
        ("string", "\ud800", "UTF-8"),
        ("int32[?,?]", [[1], [2, 3]], "rows differ"),
        ("int32[1]", np.ma.array([1], mask=[True]), "masked"),
        ("{int32}@CLIENTS", [1, 2.5], "for client 1"),
        ("{int32}@CLIENTS", 1, "one value for each client"),
        ("{string}@CLIENTS", "ab", "one value for each client"),
        ("int32*", {1, 2}, "ordered iterable"),
        ("<int32>", 1, "not a tuple"),
        ("<int32>", (1, 2), "2 elements, not 1"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_value_that_does_not_fit_is_refused(spec, value, reason):
    with pytest.raises(TypeError, match=reason):
        identity(spec)(value)


@pytest.mark.parametrize("value", [{"b": 2.0, "a": 1.0}, Pair(b=2.0, a=1.0), (1.0, 2.0)])
def test_named_elements_bind_by_name(strategy, value):
    read_a = fp.federated_computation(
        lambda s: s.a, fp.parse_type("{<a=float32,b=float32>}@CLIENTS")
    )
    assert read_a([value, {"a": 3.0, "b": 4.0}]) == [1.0, 3.0]


@pytest.mark.parametrize(
    ("value", "reason"),
    [({"a": 1}, "'b' is missing"), ({"a": 1, "b": 2, "c": 3}, "'c' is not expected")],
)
def test_a_missing_or_extra_key_is_refused(value, reason):
    with pytest.raises(TypeError, match=reason):
        identity("<a=int32,b=int32>")(value)


@pytest.mark.parametrize("sequence", [list, iter, lambda items: Rereadable(*items)])
def test_an_error_gives_the_client_the_path_and_both_types(strategy, sequence):
    good, bad = {"x": np.zeros(2, np.float32)}, {"x": np.zeros(3, np.float32)}
    clients = [sequence([good]), sequence([]), sequence([good, bad])]
    text = "at .data[1].x, for client 2: expected float32[2], but got float32[3]"
    with pytest.raises(TypeError, match=re.escape(text)):
        identity("<data={<x=float32[2]>*}@CLIENTS>")(data=clients)


@pytest.mark.parametrize("text", [b"a\0\0", "a\0\0", np.bytes_(b"a\0\0"), np.str_("a\0\0")])
def test_trailing_nuls_are_kept(strategy, text):
    assert identity("string")(text) == b"a\0\0"
    assert identity("{string}@CLIENTS")([text, b"\0"]) == [b"a\0\0", b"\0"]
    assert identity("string[?]")([text]).tolist() == [b"a\0\0"]
    assert fp.federated_computation(lambda: text)() == b"a\0\0"


@pytest.mark.parametrize("spec", ["int32[2,2]", "{int32[2]}@CLIENTS", "int32[2]*"])
def test_results_do_not_alias_arguments(strategy, spec):
    given = np.ones((2, 2), np.int32)
    identity(spec)(given)[0][0] = 9
    assert given.tolist() == [[1, 1], [1, 1]]


def test_a_constant_is_apart_from_its_source_and_its_results():
    source = np.ones(1, np.int32)
    constant = fp.federated_computation(lambda: source)
    source[0] = constant()[0] = 9
    assert constant().tolist() == [1]


@attrs.define
class Private:
    _b: object
    a: object


@dataclasses.dataclass(frozen=True)
class Late:
    b: object
    a: object = dataclasses.field(init=False, default=0)


@pytest.mark.parametrize(
    ("container", "names", "expected"),
    [
        (Pair, ["a", "b"], Pair(a=1, b=2)),
        (Pair, [None, None], Pair(1, 2)),
        (Private, ["_b", "a"], Private(1, 2)),
        (collections.defaultdict, ["b", "a"], {"b": 1, "a": 2}),
    ],
)
def test_results_are_built_by_name(container, names, expected):
    result = identity(fp.StructWithPythonType([(name, int) for name in names], container))((1, 2))
    assert (type(result), result) == (container, expected)


def test_a_field_outside_the_constructor_is_set():
    assert identity(fp.StructWithPythonType({"b": int, "a": int}, Late))((1, 2)).a == 2


def test_numbers_that_numpy_holds_as_objects_convert_to_floats():
    assert identity("float64[2]")([0.5, 2**70]).tolist() == [0.5, 2.0**70]
    assert identity("float32[2]")(np.array([0.5, 2], object)).tolist() == [0.5, 2]
    with pytest.raises(TypeError, match="cannot be converted to int64"):
        identity("int64[2]")(np.array([0.5, 2], object))
    with pytest.raises(TypeError, match="out of range for float32"):
        identity("float32[2]")([1e39, 2**70])
