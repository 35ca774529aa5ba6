import collections
import dataclasses

import attrs
import pytest

import fedplug as fp
from fedplug import structure
from fedplug.structure import Struct

Pair = collections.namedtuple("Pair", "b a")
Record = attrs.make_class("Record", ["b", "a"], frozen=True)
Data = dataclasses.make_dataclass("Data", ["b", "a"])


def test_struct():
    struct = Struct([("a", 1), (None, 2)])
    assert (struct.a, struct["a"], struct[1], list(struct)) == (1, 1, 2, [1, 2])
    assert struct[1:] == Struct.unnamed(2)
    assert (str(struct), dir(struct)) == ("<a=1,2>", ["a"])
    assert not hasattr(struct, "b")
    with pytest.raises(ValueError, match="must differ"):
        Struct([("a", 1), ("a", 2)])


@pytest.mark.parametrize("make", [Pair, Record, Data, dict, collections.OrderedDict, Struct.named])
def test_update_struct_copies(make):
    before = make(b=1, a=2)
    after = structure.update_struct(before, a=3)
    assert (before, after, type(after)) == (make(b=1, a=2), make(b=1, a=3), type(before))
    with pytest.raises(KeyError, match="no element named 'c'"):
        structure.update_struct(before, c=3)


@pytest.mark.parametrize(
    "struct", [Struct([(None, 1), ("a", 2)]), fp.parse_type("<int32,a=int32>")]
)
def test_names(struct):
    assert structure.name_list(struct) == ["a"]
    assert structure.name_list_with_nones(struct) == [None, "a"]
    assert structure.name_to_index_map(struct) == {"a": 1}
    assert structure.has_field(struct, "a")
    assert list(structure.iter_elements(struct)) == [(None, struct[0]), ("a", struct[1])]


def test_converting():
    value = Pair(1, [Record(2, 3)])
    assert structure.from_container(value) == Struct.named(b=1, a=[Record(2, 3)])
    struct = structure.from_container(value, recursive=True)
    assert struct == Struct.named(b=1, a=Struct.unnamed(Struct.named(b=2, a=3)))
    assert structure.to_odict(struct) == {"b": 1, "a": struct.a}
    assert structure.to_odict_or_tuple(struct) == {"b": 1, "a": ({"b": 2, "a": 3},)}
    with pytest.raises(ValueError, match="needs a name"):
        structure.to_odict(struct, recursive=True)
    with pytest.raises(TypeError, match="but got int"):
        structure.from_container(3)


def test_flattening_sorts_only_mappings():
    value = Struct.named(z=1, y=Pair(2, {"z": 4, "y": [3]}))
    assert structure.flatten(value) == [1, 2, 3, 4]
    packed = structure.pack_sequence_as(value, "abcd")
    assert packed == Struct.named(z="a", y=Pair("b", {"z": "d", "y": ["c"]}))
    assert list(packed.y.a) == ["z", "y"]
    with pytest.raises(ValueError, match="4 leaves, but 3"):
        structure.pack_sequence_as(value, "abc")


def test_map_structure():
    summed = structure.map_structure(lambda x, y: x + y, {"b": 1, "a": [2]}, {"a": [20], "b": 10})
    assert summed == {"b": 11, "a": [22]}
    names = structure.map_structure(str, fp.parse_type("<a=int32,b=<bool*>>"))
    assert names == Struct.named(a="int32", b=Struct.unnamed("bool*"))
    with pytest.raises(TypeError, match="Struct 1 differs"):
        structure.map_structure(max, [1, [2]], [1, 2])
