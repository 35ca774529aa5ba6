"""TensorFlow's lists of tensors, which XLA holds as one array with an item in each row."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import attrs
import tensorflow as tf

from fedplug.extend import CannotStageError

from . import guards, padding
from .algebra import shape_of, term
from .terms import Term, constant


def row(array: Term, index: Term) -> Term:
    """Returns `array[index]`."""
    return term("GatherV2", array, index, constant(0))


def with_row(array: Term, index: Term, item: Term) -> Term:
    """Returns `array` with `item` at `index`."""
    if (array.shape[1:], array.single.shape[1:]) != (item.shape, item.single.shape):
        raise CannotStageError("the items of a list differ in shape")
    corner = term("Pack", index, *[constant(0)] * len(item.shape))
    return term("XlaDynamicUpdateSlice", array, term("ExpandDims", item, constant(0)), corner)


def zeros(size: int, like: Term) -> Term:
    """Returns an array of `size` items, whatever loop `like` is made in."""
    shape = padding.measured(like, lambda shape: (size, *shape), tf.int32)
    array = term("Fill", shape, constant(0, like.dtype))
    return attrs.evolve(array, run=like.run)


class Contents(Protocol):
    """What a list held before some writes. If that was nothing, `like` gives an item's shape."""

    def item(self, index: Term, like: Callable[[], Term]) -> Term: ...

    def array(self, like: Callable[[], Term]) -> Term: ...


@attrs.frozen
class Array:
    whole: Term

    def item(self, index: Term, like: Callable[[], Term]) -> Term:
        return row(self.whole, index)

    def array(self, like: Callable[[], Term]) -> Term:
        return self.whole


@attrs.frozen
class Items:
    """A list of fixed size. Writes are only noted, since a loop may do better than to make them."""

    size: int
    # The items' shape as it was declared, with -1 where it is unknown.
    declared: Term
    # None if all are zero.
    contents: Contents | None = None
    writes: tuple[tuple[Term, Term], ...] = ()

    def set(self, index: Term, item: Term) -> "Items":
        return attrs.evolve(self, writes=(*self.writes, (index, padding.as_data(item))))

    def get(self, index: Term, like: Callable[[], Term]) -> Term:
        if self.writes:
            last, item = self.writes[-1]
            return item if last == index else row(self.array(like), index)
        return self.contents.item(index, like) if self.contents else term("ZerosLike", like())

    def array(self, like: Callable[[], Term]) -> Term:
        def example() -> Term:
            return self.writes[0][1] if self.writes else like()

        array = self.contents.array(example) if self.contents else zeros(self.size, example())
        for index, item in self.writes:
            array = with_row(array, index, item)
        return array

    def plus(self, other: "Items") -> "Items":
        """Adds the gradient of one read, which is a list of zeros but for one item."""
        match other:
            case Items(contents=None, writes=()):
                return self
            case Items(contents=None, writes=((index, item),)):
                return self.set(index, term("AddV2", self.get(index, lambda: item), item))
        if not self.contents and len(self.writes) <= 1:
            return other.plus(self)
        total = term("AddV2", self.array(unknown_item), other.array(unknown_item))
        return Items(self.size, self.declared, Array(total))


@attrs.frozen
class Tape:
    """A list that a loop pushes to once a step, for the loop of its gradient to pop."""

    # What this step of the loop has pushed.
    pushed: Term | None = None
    # Once the loop has ended: how many items there are, and a function from a position to one.
    size: int = 0
    item: Callable[[Term], Term] | None = None
    # In the gradient's loop: the item that this step may pop.
    top: Callable[[], Term] | None = None


def unknown_item() -> Term:
    raise CannotStageError("a list is read before the shape of its items is known")


def _example(settings: dict[str, Any], *shapes: Term) -> Callable[[], Term]:
    def example() -> Term:
        for shape in shapes:
            if shape.known and shape.shape and (shape.full.value >= 0).all():
                return term("Fill", shape, constant(0, settings["element_dtype"]))
        return unknown_item()

    return example


def apply(op: str, inputs: Sequence[Any], settings: dict[str, Any], flags: list[Term]) -> list[Any]:
    """Returns the outputs of an op on lists, and adds its checks to `flags`."""
    match op, inputs:
        case "TensorListReserve", [declared, size]:
            return [Items(size.value, declared)]
        case "TensorListFromTensor", [array, declared] if array.shape[0] == array.single.shape[0]:
            return [Items(array.shape[0], declared, Array(padding.as_data(array)))]
        case "TensorListGetItem", [Items() as items, index, shape]:
            index = padding.as_data(index)
            flags += guards.within(index, constant(items.size))
            return [items.get(index, _example(settings, shape, items.declared))]
        case "TensorListSetItem", _ if settings["resize_if_index_out_of_bounds"]:
            raise CannotStageError("a list may grow")
        case "TensorListSetItem", [Items() as items, index, Term() as item]:
            index = padding.as_data(index)
            flags += guards.within(index, constant(items.size))
            return [items.set(index, item)]
        case "TensorListStack", [Items() as items, shape] if settings["num_elements"] in (
            -1,
            items.size,
        ):
            return [items.array(_example(settings, shape, items.declared))]
        case "TensorListLength", [Items() as items]:
            return [constant(items.size)]
        case "TensorListElementShape", [Items() as items]:
            return [term("Cast", items.declared, DstT=settings["shape_type"])]
        case "ZerosLike", [Items() as items]:
            declared = shape_of(items.writes[0][1]) if items.writes else items.declared
            return [Items(items.size, declared)]
        case "AddN", [Items() as total, *others] if all(o.size == total.size for o in others):
            for other in others:
                total = total.plus(other)
            return [total]
        case "EmptyTensorList", _:
            return [Tape()]
        case "TensorListPushBack", [Tape(pushed=None, item=None, top=None), Term() as item]:
            return [Tape(pushed=item)]
        case "TensorListPopBack", [Tape(top=top), _] if top:
            return [None, top()]
    raise CannotStageError(f"the op {op} uses a list in a way that is kept off XLA")
