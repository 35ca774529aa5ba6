"""The pass `compile-to-tensorflow`: local code is run on symbolic tensors, and so traced."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import tensorflow as tf

from fedplug import FunctionType, SequenceType, TensorType, Type, ir, values
from fedplug.extend import (
    Body,
    CannotStageError,
    Closure,
    Effect,
    Effects,
    Implementation,
    Kernel,
    LocalExecutor,
    lower,
    registry,
)
from fedplug.types import FederatedType, PlacementType, contains, leaves, tensor_leaves
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.graphs import read_program
from fedplug_tensorflow.specs import dataset_order, tensor_spec
from fedplug_tensorflow.staging import TensorFlowStager
from fedplug_tensorflow.tracing import trace
from fedplug_tensorflow.xp.arrays import as_tensor


def compile_to_tensorflow(node: ir.Node) -> ir.Node:
    """Returns local code as one payload. In other code, each local function becomes one."""
    _refuse_uncalled_payload(node)
    if isinstance(node, ir.Block) and isinstance(node.type_signature, FunctionType):
        effects = Effects()  # An unused local must not keep a function from being one payload.
        node = ir.prune_locals(
            node, [effects.of_evaluating(v) is Effect.UNKNOWN for _, v in node.locals]
        )
    if isinstance(node, ir.Compiled):
        return node
    compiler = _Compiler(node)
    return compiler.whole(node) if compiler.is_local(node) else compiler.within(node)


def _refuse_uncalled_payload(node: ir.Node) -> None:
    if isinstance(node, ir.Block) and isinstance(result := node.result, ir.Reference):
        value = dict(node.locals).get(result.name)
        # A reference of another type is how a program states a wider type for its payload.
        if isinstance(value, ir.Compiled) and value.type_signature == result.type_signature:
            raise ValueError(
                f"The block returns {result.name}, a payload that it never calls. "
                "Compile a call of it, or use the payload itself."
            )


def _is_data(spec: Type) -> bool:
    return not contains(spec, (FederatedType, FunctionType, PlacementType))


class _Compiler:
    def __init__(self, root: ir.Node) -> None:
        self._effects = Effects()
        self._payloads: dict[ir.Node, ir.Compiled | None] = {}
        self._fits = functools.cache(self._leaf_fits)
        # The nodes that hold something which a graph cannot.
        self._foreign: set[int] = set()
        ir.transform_postorder(root, self._mark)

    def _mark(self, node: ir.Node) -> ir.Node:
        inherited = any(id(child) in self._foreign for child in node.children)
        if inherited or not (node.children or self._fits(node)):
            self._foreign.add(id(node))
        return node

    def _leaf_fits(self, node: ir.Node) -> bool:
        if contains(node.type_signature, (FederatedType, PlacementType)):
            return False
        match node:
            case ir.Compiled():
                # A graph drops and reorders I/O. A numbered site's draws belong to that payload.
                allowed = Effect.NONE if node.site else Effect.RANDOM
                return node.backend == "tensorflow" and self._effects.of_calling(node) <= allowed
            case ir.Intrinsic() if (lowered := lower(node)) is not node:
                return all(self._fits(part) for part in ir.walk(lowered) if not part.children)
            case ir.Intrinsic():
                how = registry().find(node.uri) if node.uri in registry().intrinsics else None
                if isinstance(how, Implementation):
                    return how.traceable and self._effects.of_calling(node) is Effect.NONE
                return isinstance(how, Kernel)
        return not isinstance(node, ir.Data)

    def is_local(self, node: ir.Node) -> bool:
        """Tells whether all of `node` can be one graph, which takes and gives only data."""
        spec = node.type_signature
        ends = spec.children() if isinstance(spec, FunctionType) else [spec]
        if id(node) in self._foreign or not all(map(_is_data, ends)):
            return False
        return all(map(_is_data, ir.check_references(node).values()))

    def within(self, root: ir.Node) -> ir.Node:
        """Compiles the outermost local lambdas that do any work."""

        def outermost(node: ir.Node) -> ir.Node | None:
            if not (isinstance(node, ir.Lambda) and self.is_local(node)):
                return None
            return self.whole(node) if ir.does_work(node.result) else node

        return ir.transform_preorder(root, outermost)

    def whole(self, node: ir.Node) -> ir.Node:
        """Returns a payload, or a call of one on the free references of `node`."""
        free = ir.check_references(node)
        if not isinstance(spec := node.type_signature, FunctionType):
            return self._call(node, free)
        if not free and isinstance(node, ir.Lambda):
            return self._payload(node) or node
        if not isinstance(node, ir.Lambda):
            if self._effects.of_evaluating(node) is not Effect.NONE:
                return node  # It would draw at each call, and no longer once.
            called = (
                ir.Lambda(None, None, ir.Call(node))
                if spec.parameter is None
                else ir.function(spec.parameter, lambda arg: ir.Call(node, arg), node)
            )
            return node if (result := self.whole(called)) is called else result
        return node.with_children([self._call(node.result, ir.check_references(node.result))])

    def _call(self, node: ir.Node, free: dict[str, Type]) -> ir.Node:
        is_call = isinstance(node, ir.Call) and isinstance(node.function, ir.Compiled)
        if is_call and not any(map(ir.does_work, node.children)):
            return node
        references = [ir.Reference(name, spec) for name, spec in free.items()]
        argument = ir.Struct(references) if len(free) > 1 else next(iter(references), None)

        def body(given: ir.Node) -> ir.Node:
            parts = [ir.element(given, i) for i in range(len(free))] if len(free) > 1 else [given]
            return ir.Block(zip(free, parts, strict=True), node)

        if argument is None:
            payload = self._payload(ir.Lambda(None, None, node))
        else:
            payload = self._payload(ir.function(argument.type_signature, body, node))
        return ir.Call(payload, argument) if payload else node

    def _payload(self, function: ir.Lambda) -> ir.Compiled | None:
        key = ir.canonical_names(function)
        if key not in self._payloads:
            try:
                self._payloads[key] = _traced(function)
            except Exception:  # A kernel may need real values. The code is right as it is.
                self._payloads[key] = None
        return self._payloads[key]


def _traced(function: ir.Lambda) -> ir.Compiled:
    spec = function.type_signature
    closure = LocalExecutor(_GraphEngine()).closure(function, {})

    def local_code(argument: Any = None) -> Any:
        result = closure(_represented(argument, spec.parameter)) if spec.parameter else closure()
        carried = map(_returned, values.flatten(result, spec.result), leaves(spec.result))
        return values.unflatten(carried, spec.result)

    traced = trace(Body(local_code, spec.parameter)).ir
    assert isinstance(traced, ir.Compiled)
    return ir.Compiled(traced.backend, traced.content, spec)


@attrs.frozen(eq=False)
class _Sequence:
    dataset: Any
    element: Type


def _represented(value: Any, spec: Type) -> Any:
    pairs = zip(datasets.leaves_of(value, spec), leaves(spec), strict=True)
    parts = [_Sequence(v, t.element) if isinstance(t, SequenceType) else v for v, t in pairs]
    return values.unflatten(parts, spec)


def _carrier(value: Any, spec: Type) -> Any:
    if isinstance(spec, SequenceType):
        return datasets.from_dataset(value.dataset, spec.element)
    return value


def _returned(value: Any, spec: Type) -> Any:
    """A flat dataset is traced as it is, so it keeps the order that the declared type needs."""
    if not isinstance(spec, SequenceType):
        return value
    tensors = tensor_leaves(spec.element)
    specs = tuple(tensor_spec(tensors[position]) for position in dataset_order(spec.element))
    return tf.data.experimental.from_variant(_carrier(value, spec), specs)


class _GraphEngine:
    """Computes on the tensors and datasets of the graph that is being traced."""

    xp = TensorFlowStager.xp

    def __init__(self) -> None:
        self._stager = TensorFlowStager()

    def constant(self, value: values.Array) -> Any:
        return as_tensor(value)

    def conform(self, tensor: Any, spec: TensorType) -> Any:
        return self._stager.conform(tensor, spec)

    def call(self, payload: ir.Compiled, argument: Any) -> Any:
        spec = payload.type_signature
        given = []
        if parameter := spec.parameter:
            given = list(map(_carrier, values.flatten(argument, parameter), leaves(parameter)))
        results = read_program(payload.content).inline(given)
        return values.unflatten(map(self._received, results, leaves(spec.result)), spec.result)

    def _received(self, tensor: Any, spec: Any) -> Any:
        if isinstance(spec, SequenceType):
            return _Sequence(datasets.to_dataset(tensor, spec.element), spec.element)
        return self.conform(tensor, spec)

    def stack(self, sequence: Any, element_type: Type) -> Any:
        raise CannotStageError("a kernel takes a whole sequence")

    def reduce(self, sequence: Any, zero: Any, op: Callable[[Any, Any], Any], spec: Type) -> Any:
        if contains(spec, SequenceType):
            raise CannotStageError("the state of a fold holds a sequence")

        @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
        def step(state: Sequence[Any], item: Any) -> tuple[Any, ...]:
            result = op(values.unflatten(state, spec), _represented(item, sequence.element))
            return tuple(values.flatten(result, spec))

        start = tuple(values.flatten(zero, spec))
        return values.unflatten(sequence.dataset.reduce(start, step) if start else (), spec)

    def map(self, sequence: Any, fn: Closure) -> Any:
        if fn.effect is not Effect.NONE:
            raise CannotStageError("a dataset would draw again each time that it is read")
        result = fn.node.type_signature.children()[-1]

        def step(item: Any) -> Any:
            mapped = fn(_represented(item, sequence.element))
            return datasets.in_containers(iter(values.flatten(mapped, result)), result)

        return _Sequence(datasets.mapped(sequence.dataset, step), result)

    def require(self, holds: Any, error: Callable[[], Exception]) -> None:
        raise CannotStageError("a graph cannot raise a Python error")
