import collections
import dataclasses
import pickle

import attrs
import numpy as np
import pytest

import fedplug as fp
from fedplug import parse_type, types

Pair = collections.namedtuple("Pair", "b a")
Record = attrs.make_class("Record", ["b", "a"])
Data = dataclasses.make_dataclass("Data", ["b", "a"])


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (np.int32, "int32"),
        (int, "int32"),
        (float, "float32"),
        (str, "string"),
        (np.dtype("<U3"), "string"),
        ((np.float32, [None, 2]), "float32[?,2]"),
        ((np.float32, None), "'float32'(shape=None)"),
        ((), "<>"),
        (("a", np.int32), "<a=int32>"),
        ([["a", np.int32], ["b", bool]], "<a=int32,b=bool>"),
        ([("a", np.int32), bool], "<a=int32,bool>"),
        (fp.structure.Struct([("a", np.int32), (None, bool)]), "<a=int32,bool>"),
        (fp.StructType(Pair(np.int32, bool)), "<b=int32,a=bool>"),
        (fp.StructType.named(b=np.int32, a=bool), "<b=int32,a=bool>"),
        (fp.StructType.unnamed(np.int32, bool), "<int32,bool>"),
        (fp.FederatedType(np.int32, fp.CLIENTS), "{int32}@CLIENTS"),
        (fp.FederatedType(np.int32, fp.SERVER), "int32@SERVER"),
        (fp.FunctionType(None, fp.SequenceType(bool)), "( -> bool*)"),
    ],
)
def test_what_describes_a_type(spec, text):
    assert str(fp.to_type(spec)) == text


@pytest.mark.parametrize("container", [Pair, Record, Data, dict, collections.OrderedDict])
def test_a_container_gives_its_order_and_is_kept(container):
    spec = fp.to_type(container(b=np.int32, a=bool))
    assert (str(spec), spec.python_container) == ("<b=int32,a=bool>", container)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: fp.to_type(None), TypeError, "does not describe a type"),
        (lambda: fp.to_type("int32"), TypeError, "parse_type"),
        (lambda: fp.to_type(np.int32(1)), TypeError, "got the value"),
        (lambda: fp.to_type(Pair), TypeError, "not a tensor dtype"),
        (lambda: fp.to_type({1: np.int32}), TypeError, "keys must be strings"),
        (lambda: fp.TensorType(np.int32, 3), TypeError, "A shape is a list"),
        (lambda: fp.TensorType(np.int32, [-1]), ValueError, "Use None"),
        (lambda: fp.StructType([("a", int), ("a", int)]), ValueError, "must differ"),
        (lambda: fp.StructWithPythonType([int], (1,)), TypeError, "is a class"),
        (lambda: fp.FederatedType(int, "clients"), TypeError, "CLIENTS or SERVER"),
        (lambda: parse_type("int32**"), TypeError, "A sequence holds"),
        (lambda: parse_type("{<int32@SERVER>}@CLIENTS"), TypeError, "cannot be placed"),
        (lambda: parse_type("<int32"), ValueError, "column 7"),
        (lambda: parse_type("<" * 1000), ValueError, "levels of nesting"),
    ],
)
def test_what_is_no_type(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_selecting_from_a_struct_type():
    spec = parse_type("<b=int32,a=bool>")
    assert spec.a == spec["a"] == spec[1] == spec[-1] == fp.TensorType(bool)
    assert spec[:1] == (fp.TensorType(np.int32),)
    assert "a" in dir(spec)
    assert not hasattr(spec, "c")
    assert pickle.loads(pickle.dumps(spec)) == spec


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("int32[?]", "int32[3]"),
        ("'int32'(shape=None)", "int32"),
        ("<a=int32>", "<int32>"),
        ("int32[?]*", "int32[1]*"),
        ("{int32}@CLIENTS", "int32@CLIENTS"),
        ("(int32[1] -> int32[?])", "(int32[?] -> int32[1])"),
    ],
)
def test_assignable_one_way(wide, narrow):
    assert parse_type(wide).is_assignable_from(parse_type(narrow))
    assert not parse_type(narrow).is_assignable_from(parse_type(wide))
    with pytest.raises(types.TypesNotEquivalentError):
        parse_type(wide).check_equivalent_to(parse_type(narrow))


@pytest.mark.parametrize(
    "pair",
    [
        ("int32", "int64"),
        ("int32", "int32[1]"),
        ("<a=int32,b=int32>", "<b=int32,a=int32>"),
        ("int32@SERVER", "int32@CLIENTS"),
        ("int32@SERVER", "int32"),
        ("( -> int32)", "(<> -> int32)"),
    ],
)
def test_assignable_neither_way(pair):
    first, second = map(parse_type, pair)
    assert not first.is_assignable_from(second)
    assert not second.is_assignable_from(first)


def test_a_mismatch_gives_the_path_and_both_types():
    wanted, given = parse_type("<m=<bool,w=int32[2]>>"), parse_type("<m=<bool,w=int32[3]>>")
    with pytest.raises(types.TypeNotAssignableError) as caught:
        wanted.check_assignable_from(given)
    assert "At .m.w, int32[3] does not fit int32[2]." in str(caught.value)


def test_containers_count_for_identity_but_not_equivalence():
    listed, bare = fp.to_type([bool]), parse_type("<bool>")
    listed.check_equivalent_to(bare)
    listed.check_identical_to(fp.to_type([bool]))
    assert not listed.is_identical_to(bare)
    with pytest.raises(types.TypesNotIdenticalError, match="list"):
        listed.check_identical_to(bare)


def test_formatted_representation():
    spec = parse_type("(<a={<int32[?,2],<>>}@CLIENTS,bool> -> bool)")
    assert spec.formatted_representation().splitlines() == [
        "(<",
        "  a={<",
        "    int32[?,2],",
        "    <>",
        "  >}@CLIENTS,",
        "  bool",
        "> -> bool)",
    ]
