"""Turns terms into the ops of a function that XLA is to compile."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from . import kernels, ops, terms
from .launching import ALIGNMENT
from .terms import Node, Term

# A product over so few rows is faster written out, as part of the update that reads it, unless
# it is small enough for the fastest cache anyway.
_MOST_WRITTEN_OUT_ROWS, _FEWEST_WRITTEN_OUT_ENTRIES = 20, 1 << 15
# XLA's fastest kernel takes no transposed left side. Over few rows it is worth a transposed copy.
_MOST_TRANSPOSED_ROWS = 64


def emit(roots: Sequence[Term], given: Mapping[Node, Sequence[Any]]) -> list[Any]:
    """Returns tensors for `roots`, from the outputs of the nodes that are `given`."""
    made = dict(given)

    def tensor(value: Term) -> Any:
        result = made[value.node][value.index]
        result.set_shape(value.shape)  # TensorFlow infers less, and the rewrites below need it.
        return result

    for node in terms.ancestors(roots, made.__contains__):
        made[node] = _outputs(node, list(map(tensor, node.inputs)), made)
        if _passes_gradient_back(node):
            # XLA copies a weight that it might update before this has read it. So that waits.
            weight = node.inputs[1].node
            both = ops.call("XlaOptimizationBarrier", [*made[weight], *made[node]], {})
            made[weight], made[node] = both[:1], both[1:]
    return list(map(tensor, roots))


def _passes_gradient_back(node: Node) -> bool:
    if node.op != "MatMul" or not node.settings["transpose_b"]:
        return False
    weight = node.inputs[1].node
    return weight.op == "Argument" and weight.scopes.bit_length() == node.scopes.bit_length()


def _outputs(node: Node, inputs: list[Any], made: Mapping[Node, Sequence[Any]]) -> Sequence[Any]:
    settings = node.settings
    match node.op, inputs:
        case "Known", []:
            return [tf.constant(settings["form"].value)]
        case "Const", []:
            return [tf.raw_ops.Const(**settings)]
        case "Identity", [_]:
            return inputs
        case "Loop", _:
            return _loop(inputs, made, **settings)
        case "Branches", [index, *_]:
            branches = [functools.partial(emit, roots, made) for roots in settings["branches"]]
            return list(tf.nest.flatten(tf.switch_case(index, branches)))
        case "MatMul", [left, right] if settings["transpose_a"] and not settings["transpose_b"]:
            return [_outer_products(left, right)]
        case op, [first, *_] if op in kernels.AS_IN_TENSORFLOW and first.dtype.is_floating:
            return [kernels.AS_IN_TENSORFLOW[op](*inputs)]
    return ops.call(node.op, inputs, settings)


def _loop(
    inputs: list[Any],
    made: Mapping[Node, Sequence[Any]],
    arguments: Sequence[Term],
    condition: Term,
    results: Sequence[Term],
) -> list[Any]:
    def within(roots: Sequence[Term], *state: Any) -> list[Any]:
        own = {argument.node: [tensor] for argument, tensor in zip(arguments, state, strict=True)}
        return emit(roots, {**made, **own})

    return list(
        tf.while_loop(
            lambda *state: within([condition], *state)[0],
            functools.partial(within, results),
            inputs[: len(arguments)],
        )
    )


def _outer_products(left: Any, right: Any) -> Any:
    """Returns the transpose of `left` times `right`: as a rule, a weight's gradient."""
    (rows, height), width = left.shape, right.shape[1]
    large = height * width >= _FEWEST_WRITTEN_OUT_ENTRIES
    if large and 0 < rows <= _MOST_WRITTEN_OUT_ROWS and left.dtype in (tf.float32, tf.float64):
        # A load that spans two cache lines costs double, so each line starts at a boundary.
        right = tf.pad(right, [[0, 0], [0, -width % (ALIGNMENT // right.dtype.size)]])
        left, right = ops.call("XlaOptimizationBarrier", [left, right], {})
        columns, lines = tf.unstack(left[:, :, None]), tf.unstack(right[:, None, :width])
        return functools.reduce(tf.add, map(tf.multiply, columns, lines))
    if rows > _MOST_TRANSPOSED_ROWS:
        return tf.matmul(left, right, transpose_a=True)
    return tf.matmul(*ops.call("XlaOptimizationBarrier", [tf.transpose(left)], {}), right)
