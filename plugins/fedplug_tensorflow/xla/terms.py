"""Terms: tensors of known shape, and the ops that make them. Small constants are folded.

A short batch is padded to the size of the largest. So a term has two forms: `full`, which is
compiled, and `single`, which it would have in a batch of one. They differ where the size shows.
"""

import functools
import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import tensorflow as tf

from fedplug.extend import CannotStageError
from fedplug.values import Array

from . import ops

# Shapes, axes and counters are far smaller. XLA folds the rest itself, or makes it as needed.
_MOST_FOLDED = 256
# Their results may be far larger than their inputs.
GROWING = frozenset("BroadcastTo Fill OneHot Pad Range StridedSliceGrad Tile".split())
_NEVER_FOLDED = ("Stateless", "Unsorted", "Xla")


@attrs.frozen(cache_hash=True)
class Form:
    """A tensor's type and, if it is a small constant, its bytes."""

    dtype: Any
    shape: tuple[int, ...]
    data: bytes | None = None

    @staticmethod
    def of(value: Array) -> "Form":
        return Form(tf.as_dtype(value.dtype), value.shape, value.tobytes())

    @property
    def value(self) -> Array:
        assert self.data is not None
        return np.frombuffer(self.data, self.dtype.as_numpy_dtype).reshape(self.shape)


@attrs.define(eq=False)
class Node:
    """An op and its inputs. Bit i of `scopes` is set if it is within the loop or branch i deep."""

    op: str
    inputs: tuple["Term", ...] = ()
    settings: Mapping[str, Any] = attrs.Factory(dict)
    scopes: int = 0


@attrs.frozen
class Batch:
    """The true number of rows in a batch, which is from 1 to `most`."""

    rows: "Term"
    most: int


@attrs.frozen(cache_hash=True)
class Term:
    """One output of a node."""

    node: Node
    index: int
    full: Form
    single: Form
    batch: Batch | None = None
    # Entry i of the padded axis belongs to row `i // run % most`. None if all entries are alike.
    run: int | None = None

    @property
    def dtype(self) -> Any:
        return self.full.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.full.shape

    @property
    def scopes(self) -> int:
        return self.node.scopes

    @property
    def known(self) -> bool:
        """Whether it is a constant, or one but for the batch's size."""
        return self.full.data is not None

    @property
    def is_constant(self) -> bool:
        return self.known and not self.batch

    @property
    def is_padded(self) -> bool:
        return self.full.shape != self.single.shape

    @property
    def value(self) -> Any:
        """The value of a constant, in Python's types."""
        if not self.is_constant:
            raise CannotStageError("a shape, an axis or a length depends on the data")
        return self.full.value.tolist()

    def made_by(self, node: Node, index: int = 0) -> "Term":
        """Returns a term of the same shape, whose value is unknown."""
        full, single = (attrs.evolve(form, data=None) for form in (self.full, self.single))
        return Term(node, index, full, single, self.batch if self.is_padded else None, self.run)


_nodes: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()


def scopes_of(inputs: Iterable[Term]) -> int:
    return functools.reduce(int.__or__, (term.scopes for term in inputs), 0)


def _node(op: str, inputs: Sequence[Term], settings: Mapping[str, Any]) -> Node:
    """Equal nodes are one object, so that equal terms can be told by comparing."""
    node = Node(op, tuple(inputs), settings, scopes_of(inputs))
    return _nodes.setdefault((op, node.inputs, *sorted(settings.items())), node)


def argument(dtype: Any, shape: tuple[int, ...], scopes: int = 0) -> Term:
    """Returns a new term whose value is given from outside."""
    form = Form(dtype, shape)
    return Term(Node("Argument", scopes=scopes), 0, form, form)


def known(full: Form, single: Form, batch: Batch | None) -> Term:
    """Returns a constant. If the forms differ, each entry that does is a multiple of the rows."""
    return Term(
        _node("Known", (), {"form": full}), 0, full, single, batch if full != single else None
    )


def constant(value: Any, dtype: Any = tf.int32) -> Term:
    form = Form.of(np.asarray(value, dtype.as_numpy_dtype))
    return known(form, form, None)


def stored(tensor: Any) -> Term:
    """Returns the term for a TensorProto."""
    dtype, shape = tf.as_dtype(tensor.dtype), tuple(d.size for d in tensor.tensor_shape.dim)
    if dtype != tf.string and math.prod(shape) <= _MOST_FOLDED:
        return constant(tf.make_ndarray(tensor), dtype)
    form = Form(dtype, shape)
    return Term(Node("Const", (), {"value": tensor, "dtype": dtype}), 0, form, form)


def make(op: str, inputs: Sequence[Term], settings: Mapping[str, Any]) -> list[Term]:
    """Returns an op's outputs. What it does to padding is for the caller to check."""
    if op not in ops.CONSTANT_INPUTS:
        raise CannotStageError(f"the op {op} is kept off XLA")
    if any(term.dtype == tf.string or term.dtype.is_complex for term in inputs):
        raise CannotStageError("strings and complex numbers are kept off XLA")
    if not all(term.known for term in inputs[ops.CONSTANT_INPUTS[op]]):
        raise CannotStageError(f"a shape or an axis of {op} depends on the data")
    frozen = tuple(sorted(settings.items()))
    fulls = outputs_of(op, tuple(term.full for term in inputs), frozen)
    singles = outputs_of(op, tuple(term.single for term in inputs), frozen)
    batch = next((term.batch for term in inputs if term.batch), None)
    node, results = _node(op, inputs, settings), []
    for index, (full, single) in enumerate(zip(fulls, singles, strict=True)):
        term = Term(node, index, full, single, batch)
        folded = term.known and not term.is_padded
        results.append(known(full, single, batch) if folded else term.made_by(node, index))
    return results


@functools.lru_cache(maxsize=4096)
def outputs_of(op: str, inputs: tuple[Form, ...], settings: tuple[Any, ...]) -> list[Form]:
    """Returns the forms that an op gives, or raises if it does not take these."""
    foldable = all(form.data is not None for form in inputs) and not op.startswith(_NEVER_FOLDED)
    try:
        if op in GROWING or not foldable:
            forms = _inferred(op, inputs, dict(settings))
            if not foldable or math.prod(forms[0].shape) > _MOST_FOLDED:
                return forms
        results = evaluate(op, [form.value for form in inputs], dict(settings))
    except (ValueError, TypeError, tf.errors.OpError) as error:
        raise CannotStageError(f"the op {op} does not take its inputs: {error}") from error
    return [
        Form.of(array)
        if array.size <= _MOST_FOLDED
        else Form(tf.as_dtype(array.dtype), array.shape)
        for array in results
    ]


def evaluate(op: str, inputs: Sequence[Array], settings: Mapping[str, Any]) -> list[Array]:
    """Runs an op with TensorFlow's own kernel."""
    with tf.__internal__.eager_context.eager_mode(), tf.device("CPU"):
        tensors = ops.call(op, list(map(tf.constant, inputs)), settings)
        return [np.asarray(tensor.numpy()) for tensor in tensors]


def _inferred(op: str, inputs: Sequence[Form], settings: Mapping[str, Any]) -> list[Form]:
    if op in ops.ELEMENTWISE and any(form.shape or form.data for form in inputs):
        [scalar] = outputs_of(op, tuple(Form(f.dtype, ()) for f in inputs), tuple(settings.items()))
        return [Form(scalar.dtype, np.broadcast_shapes(*(form.shape for form in inputs)))]
    with tf.Graph().as_default():
        tensors = [
            tf.compat.v1.placeholder(f.dtype, f.shape) if f.data is None else tf.constant(f.value)
            for f in inputs
        ]
        outputs = ops.call(op, tensors, settings)
    if not all(output.shape.is_fully_defined() for output in outputs):
        raise CannotStageError(f"the shape that {op} gives depends on the data")
    return [Form(output.dtype, tuple(output.shape)) for output in outputs]


def ancestors(roots: Iterable[Term], stop: Callable[[Node], bool]) -> Iterator[Node]:
    """Yields each node after its inputs, but none at or behind those that `stop` picks."""
    seen: set[Node] = set()
    pending = [(term.node, False) for term in reversed(list(roots))]
    while pending:
        node, ready = pending.pop()
        if ready:
            yield node
        elif node not in seen and not stop(node):
            seen.add(node)
            pending += [(node, True), *((term.node, False) for term in reversed(node.inputs))]
