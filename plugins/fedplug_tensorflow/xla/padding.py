"""Lets code that is compiled for the largest batch give the exact results of any shorter one.

Padding is harmless while an op keeps rows apart. Where an op sums over them, the padding is first
set to the op's identity, and where the batch's size is used as a number, the true size is put in.
Any other use of the padded axis is refused.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import tensorflow as tf

from fedplug.extend import CannotStageError

from . import ops
from .terms import Batch, Form, Term, constant, known, make, outputs_of

_FIRST, _EVERY = slice(1), slice(None)
# The inputs through which these ops pass sizes on as sizes. Each op moves them about, or is
# monotonic, so what holds for one row and for the most holds in between.
_SIZE_ARITHMETIC = {
    **dict.fromkeys("Add AddV2 FloorDiv Maximum Minimum Mul Pack Sub".split(), _EVERY),
    **dict.fromkeys("Cast ExpandDims GatherV2 Prod Reshape Slice Squeeze".split(), _FIRST),
    **dict.fromkeys(["StridedSlice", "Unpack"], _FIRST),
    "ConcatV2": slice(-1),
    "DynamicStitch": _EVERY,
}
# The input that gives the shape of the result.
_SHAPE_INPUT = {
    **dict.fromkeys(["Fill", "StatelessRandomUniformFullIntV2", "StridedSliceGrad"], 0),
    **dict.fromkeys(["BroadcastTo", "Range", "Reshape", "Tile"], 1),
    **dict.fromkeys(["Slice", "StridedSlice"], 2),
}
_ON_LAST_AXIS = frozenset(
    "LogSoftmax Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits".split()
)
_BROADCASTING = ops.ELEMENTWISE | {"BatchMatMulV2", "BatchMatMulV3", "BroadcastTo", "Einsum"}
_SUMS = "Any BatchMatMulV2 BatchMatMulV3 BiasAddGrad Einsum L2Loss MatMul Sum UnsortedSegmentSum"
_IDENTITIES = {**dict.fromkeys(_SUMS.split(), 0), "All": 1, "Prod": 1}


def size_of(rows: Term, most: int) -> Term:
    """Returns `rows`, a number from 1 to `most`, in a form from which shapes can be made."""
    return known(constant(most).full, constant(1).full, Batch(rows, most))


def measured(term: Term, measure: Any, dtype: Any) -> Term:
    """Returns `measure(term's shape)`."""
    full, single = (
        Form.of(np.asarray(measure(form.shape), dtype.as_numpy_dtype))
        for form in (term.full, term.single)
    )
    return known(full, single, term.batch)


def as_data(term: Term) -> Term:
    """Returns a term whose compiled value is its true one."""
    if not (term.known and term.batch):
        return term
    single, varies = term.single.value, term.full.value != term.single.value
    [rows] = make("Cast", [term.batch.rows], {"DstT": term.dtype})
    [scaled] = make("Mul", [rows, constant(single * varies, term.dtype)], {})
    return make("AddV2", [scaled, constant(single * ~varies, term.dtype)], {})[0]


def apply(op: str, inputs: Sequence[Term], settings: Mapping[str, Any]) -> list[Term]:
    """Returns an op's outputs, which are right wherever they are not padding."""
    batches = {term.batch for term in inputs if term.batch}
    if not batches:
        return make(op, inputs, settings)
    if len(batches) > 1:
        raise CannotStageError(f"the op {op} joins two batches")
    if all(term.known for term in inputs) and (sizes := _as_sizes(op, inputs, settings)):
        return sizes
    inputs = [t if i == _SHAPE_INPUT.get(op) else as_data(t) for i, t in enumerate(inputs)]
    padded = [term for term in inputs if term.is_padded]
    if padded and _runs_along_padding(op, inputs, settings):
        raise _mixing(op)
    if padded and op in _BROADCASTING:
        # One row fits any axis, and the most may fit one by chance, where no size between would.
        outputs_of(op, tuple(map(_with_one_more_row, inputs)), tuple(sorted(settings.items())))
    outputs = make(op, inputs, settings)
    if not any(term.batch for term in inputs):
        return outputs
    # An Einsum may sum over one padded axis and keep another.
    if op == "Einsum" or not any(output.is_padded for output in outputs):
        if not padded:
            raise _mixing(op)
        run = _common_run(op, padded) or length(padded[0])
        inputs = [_masked(op, t, run) if t.is_padded else t for t in inputs]
        outputs = make(op, inputs, settings)
        if not outputs[0].is_padded:
            return outputs
    return [attrs.evolve(output, run=_run(op, inputs, output)) for output in outputs]


def _mixing(op: str) -> CannotStageError:
    return CannotStageError(f"the op {op} could not tell a short batch from its padding")


def _with_one_more_row(term: Term) -> Form:
    def grown(full: Any, single: Any) -> Any:
        return full + single * np.not_equal(full, single)

    if term.known and term.batch:
        return Form.of(grown(term.full.value, term.single.value))
    return attrs.evolve(term.full, shape=tuple(map(int, map(grown, term.shape, term.single.shape))))


def _as_sizes(op: str, inputs: Sequence[Term], settings: Mapping[str, Any]) -> list[Term] | None:
    """Returns the outputs if each entry is constant or in proportion to the batch's size."""
    if op in ("BroadcastGradientArgs", "ConcatOffset"):
        # With one row there are more axes to sum over, to no effect. No offset is along padding.
        return make(op, [known(term.full, term.full, None) for term in inputs], settings)
    passed = range(len(inputs))[_SIZE_ARITHMETIC.get(op, slice(0))]
    if any(term.batch and i not in passed for i, term in enumerate(inputs)):
        return None
    outputs = make(op, inputs, settings)
    for output in outputs:
        if not (output.known and output.dtype in (tf.int32, tf.int64)):
            return None
        full, single = output.full.value, output.single.value
        if output.batch and not np.all((full == single) | (full == single * output.batch.most)):
            return None
    return outputs


def _axis(term: Term) -> int:
    """Returns the one padded axis."""
    full, single = term.full.shape, term.single.shape
    axes = [axis for axis, (a, b) in enumerate(zip(full, single, strict=False)) if a != b]
    if len(full) != len(single) or len(axes) != 1 or not term.batch:
        raise CannotStageError("a tensor's shape depends on the batch in more than one axis")
    if full[axes[0]] != single[axes[0]] * term.batch.most:
        raise CannotStageError("a tensor's size is not in proportion to the batch's")
    return axes[0]


def _runs_along_padding(op: str, inputs: Sequence[Term], settings: Mapping[str, Any]) -> bool:
    """Tells whether an op moves or mixes entries along the padded axis, yet keeps its length."""
    first = inputs[0]
    if op.startswith("StridedSlice") and any(stride < 0 for stride in inputs[3].value):
        return True
    if not first.is_padded:
        return False
    if op in ("Slice", "StridedSlice") and (ends := inputs[2]).known and ends.batch:
        # Another axis that is cut to the batch's size would pass for the padded one.
        cut = np.flatnonzero(ends.full.value != ends.single.value).tolist()
        return cut != [_axis(first)] or any(map(settings.get, ["ellipsis_mask", "new_axis_mask"]))
    if op in _ON_LAST_AXIS:
        return _axis(first) == len(first.shape) - 1
    if op in ("Cumsum", "GatherV2", "ReverseV2"):
        return _axis(first) in np.reshape(inputs[-1].value, -1) % len(first.shape)
    return False


def length(term: Term) -> int:
    """Returns how many entries each row has along the padded axis."""
    return term.single.shape[_axis(term)]


def _common_run(op: str, padded: Sequence[Term]) -> int | None:
    runs = {term.run for term in padded} - {None}
    if len(runs) > 1 or len(set(map(length, padded))) > 1:
        raise _mixing(op)
    return runs.pop() if runs else None


def _run(op: str, inputs: Sequence[Term], output: Term) -> int | None:
    """Returns how an output's padding lies, or raises if the op has mixed it with the rows."""
    if not output.is_padded:
        raise _mixing(op)
    axis, size = _axis(output), length(output)
    padded = [term for term in inputs if term.is_padded]
    if op == "Reshape" and padded:
        return _reshaped_run(padded[0], output)
    if padded:
        if size != length(padded[0]):
            raise _mixing(op)
        run = _common_run(op, padded)
        return 1 if size == 1 else run
    if op in ("BroadcastTo", "Fill") or (op == "Tile" and inputs[0].shape[axis] == 1):
        return 1 if size == 1 else None
    # The first random numbers are the same however many follow.
    if op in ("Range", "Tile") or (op.startswith("Stateless") and axis == 0):
        return size
    raise _mixing(op)


def _reshaped_run(source: Term, result: Term) -> int:
    """In memory a row's entries come in stretches, which must lie along one axis of the result."""
    before, after = (math.prod(term.shape[_axis(term) + 1 :]) for term in (source, result))
    for run in [source.run] if source.run else [length(source), 1]:
        stretch = run * before
        if stretch and stretch % after == 0 and after * length(result) % stretch == 0:
            return stretch // after
    raise _mixing("Reshape")


def _masked(op: str, term: Term, run: int) -> Term:
    """Returns `term` with its padding set to what makes no difference to `op`."""
    identity: Any = _IDENTITIES.get(op)
    if op in ("Max", "Min"):
        ends = (-np.inf, np.inf) if term.dtype.is_floating else (term.dtype.min, term.dtype.max)
        identity = ends[op == "Min"]
    if identity is None or not term.batch:
        raise _mixing(op)
    axis, most = _axis(term), term.batch.most
    [entries] = make("Range", list(map(constant, (0, term.shape[axis], 1))), {})
    [runs] = make("FloorDiv", [entries, constant(run)], {})
    [rows] = make("FloorMod", [runs, constant(most)], {})
    [column] = make("Reshape", [rows, constant([-1] + [1] * (len(term.shape) - axis - 1))], {})
    [real] = make("Less", [column, term.batch.rows], {})
    plain = Term(term.node, term.index, term.full, term.full)
    [masked] = make("SelectV2", [real, plain, constant(identity, term.dtype)], {})
    return attrs.evolve(term.made_by(masked.node), run=run)
