"""What can be known of a stage from its code alone."""

import functools
from collections.abc import Callable, Sequence, Set
from typing import Any, TypeAlias

import attrs

from fedplug import SequenceType, StructType, Type, ir
from fedplug.extend import (
    Closure,
    Effect,
    Effects,
    Engine,
    Implementation,
    Kernel,
    LocalExecutor,
    Registry,
    lower,
)
from fedplug.types import contains
from fedplug_strategies.compiled.stage import Stage, StageTypes

# Ways into a nested struct. An empty one stands for all of it.
Paths: TypeAlias = Set[tuple[int, ...]]


def paths_within(paths: Paths, index: int) -> Paths:
    """Returns the ways on from one element."""
    return {path[1:] for path in paths if path[:1] in ((), (index,))}


@attrs.frozen(eq=False, slots=False)
class StageCode:
    """A stage's `work`, `accumulate` and `merge`, apart from any values."""

    plugins: Registry
    functions: tuple[ir.Node, ...]
    per_client: tuple[bool, ...]
    types: StageTypes
    # For each function, the names and types of what it captures.
    captures: tuple[dict[str, Type], ...]
    effect: Effect
    backends: frozenset[str]
    # The intrinsics that a client runs and that can only be run on real values.
    untraceable: frozenset[str]
    # Whether all three functions are made of element-wise kernels.
    elementwise: bool
    # The paths into `column_type` that `work` reads. Nothing else needs to be packed.
    read_paths: Paths
    # Whether a payload takes a sequence, and so might read only the start of an endless one.
    hands_over_sequences: bool
    # Whether a kernel takes a whole sequence.
    stacks_sequences: bool
    # How many calls of payloads a client's code holds. Compiling takes time in proportion.
    payload_calls: int

    @functools.cached_property
    def column_type(self) -> StructType:
        """The type of the inputs that differ between clients."""
        pairs = zip(self.types.inputs, self.per_client, strict=True)
        return StructType(spec for spec, differs in pairs if differs)

    @functools.cached_property
    def shared_type(self) -> StructType:
        """The type of what all clients share: the other inputs, then each function's captures."""
        pairs = zip(self.types.inputs, self.per_client, strict=True)
        inputs = StructType(spec for spec, differs in pairs if not differs)
        return StructType([inputs, *(StructType(types.values()) for types in self.captures)])

    def shared(self, stage: Stage) -> tuple[Any, ...]:
        """Returns the value of `shared_type` in one call."""
        pairs = zip(stage.inputs, self.per_client, strict=True)
        closures = zip((stage.work, stage.accumulate, stage.merge), self.captures, strict=True)
        captured = [tuple(fn.captured[name] for name in names) for fn, names in closures]
        return tuple(value for value, differs in pairs if not differs), *captured

    def on(self, engine: Engine, shared: Sequence[Any]) -> "BoundStage":
        """Returns the stage's functions, to be run on `engine` with its own `shared` values."""
        executor = LocalExecutor(engine, self.plugins)
        work, accumulate, merge = (
            executor.closure(node, dict(zip(names, captured, strict=True)))
            for node, names, captured in zip(self.functions, self.captures, shared[1:], strict=True)
        )
        return BoundStage(self.per_client, shared[0], work, accumulate, merge)


@attrs.frozen
class BoundStage:
    """A stage's functions, ready to call."""

    per_client: tuple[bool, ...]
    shared_inputs: Sequence[Any]
    work: Callable[..., Any]
    accumulate: Callable[..., Any]
    merge: Callable[..., Any]

    def step(self, total: Any, own_inputs: Sequence[Any]) -> tuple[Any, Any]:
        """Does one client's work and folds its update. Returns the total and the kept values."""
        own, shared = iter(own_inputs), iter(self.shared_inputs)
        update, kept = self.work(
            tuple(next(own if differs else shared) for differs in self.per_client)
        )
        return self.accumulate(total, update), kept


def analyse(stage: Stage) -> StageCode:
    """Returns the code of a stage. Each call of the same stage gets the same object."""
    closures: tuple[Closure, ...] = (stage.work, stage.accumulate, stage.merge)
    functions = tuple(closure.node for closure in closures)
    names = tuple(map(ir.payload_names, functions))
    # A function that has travelled comes with only the plugins that it needs itself.
    plugins = Registry.joined(*(closure.executor.plugins for closure in closures))
    return _analyse(plugins, functions, stage.per_client, names)


@functools.lru_cache(maxsize=128)
def _analyse(
    plugins: Registry, functions: tuple[ir.Node, ...], per_client: tuple[bool, ...], names: object
) -> StageCode:
    with plugins.activate():
        work, accumulate, merge = lowered = [lower(function) for function in functions]
        effect = max(map(Effects().of_calling, lowered))
    at_client = [*ir.walk(work), *ir.walk(accumulate)]
    payloads = [node for node in at_client if isinstance(node, ir.Compiled)]
    untraceable = set()
    for node in at_client:
        if isinstance(node, ir.Intrinsic):
            how = plugins.find(node.uri)
            if isinstance(how, Implementation) and not how.traceable:
                untraceable.add(node.uri)

    def kernel(node: ir.Node) -> Kernel | None:
        how = plugins.find(node.uri) if isinstance(node, ir.Intrinsic) else None
        return how if isinstance(how, Kernel) else None

    leaves = [n for n in (*at_client, *ir.walk(merge)) if isinstance(n, ir.Intrinsic | ir.Compiled)]
    return StageCode(
        plugins,
        functions,
        per_client,
        StageTypes.of(work.type_signature, accumulate.type_signature),
        tuple(map(ir.check_references, functions)),
        effect,
        frozenset(payload.backend for payload in payloads),
        frozenset(untraceable),
        all(how and how.elementwise for how in map(kernel, leaves)),
        _read_paths(work, per_client),
        any(contains(payload.type_signature, SequenceType) for payload in payloads),
        any(kernel(node) and contains(node.type_signature, SequenceType) for node in at_client),
        sum(isinstance(n, ir.Call) and isinstance(n.function, ir.Compiled) for n in at_client),
    )


def _read_paths(work: ir.Node, per_client: tuple[bool, ...]) -> Paths:
    if not isinstance(work, ir.Lambda):
        return frozenset([()])
    columns = {index: sum(per_client[:index]) for index, own in enumerate(per_client) if own}
    paths: set[tuple[int, ...]] = set()
    for parent in ir.walk(work):
        for child in () if isinstance(parent, ir.Selection) else parent.children:
            path: list[int] = []
            while isinstance(child, ir.Selection):
                path.insert(0, child.index)
                child = child.source
            if isinstance(child, ir.Reference) and child.name == work.parameter_name:
                if not path:
                    return frozenset([()])
                if path[0] in columns:
                    paths.add((columns[path[0]], *path[1:]))
    return frozenset(paths)
