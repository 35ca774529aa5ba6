"""Decides which stage each client operation of a flat block belongs to.

Stages are numbered from 0. A server step at level n runs just before stage n.
"""

import enum
from collections.abc import Iterable, Mapping

import attrs

from fedplug import ir
from fedplug.extend import Effect, Effects, Implementation, registry


class Role(enum.Enum):
    SERVER = enum.auto()  # Anything that cannot be part of a stage.
    MAP = enum.auto()
    AGGREGATE = enum.auto()
    # It only regroups other values, so each stage does it again, and its result is never stored.
    VIEW = enum.auto()


_ROLES = {
    "federated_map": Role.MAP,
    "federated_eval_at_clients": Role.MAP,
    "federated_aggregate": Role.AGGREGATE,
    "federated_zip_at_clients": Role.VIEW,
}


@attrs.define(eq=False)
class Step:
    """One local of the block."""

    name: str
    node: ir.Node
    role: Role = Role.SERVER
    # The operand whose members a client operation reads, and its other operands.
    source: ir.Node | None = None
    operands: tuple[ir.Node, ...] = ()
    has_effect: bool = False
    # Whether it reads the result of a map, directly or through views.
    follows_map: bool = False
    level: int = 0

    @property
    def read_at_clients(self) -> frozenset[str]:
        return self.source.free_variables if self.source else frozenset()

    @property
    def read_at_server(self) -> Iterable[str]:
        nodes = (self.node,) if self.role is Role.SERVER else self.operands
        return (name for node in nodes for name in node.free_variables)


def is_fusable(node: ir.Node) -> bool:
    """Tells whether `node` is a client intrinsic that no other plugin has reimplemented."""
    plugins = registry()
    if not (
        isinstance(node, ir.Intrinsic) and node.uri in _ROLES and node.uri in plugins.intrinsics
    ):
        return False
    native = plugins.find(node.uri)
    return isinstance(native, Implementation) and plugins.is_default(
        plugins.implementations.owner(native.name), native
    )


def _read(name: str, node: ir.Node, earlier: Mapping[str, Step], effects: Effects) -> Step:
    step = Step(name, node, has_effect=effects.of_evaluating(node) is Effect.UNKNOWN)
    match node:
        case ir.Call(function=ir.Intrinsic(uri=uri) as function, argument=ir.Node() as argument):
            if not is_fusable(function):
                return step
        case _:
            return step
    step.role = _ROLES[uri]
    if step.role is Role.VIEW:
        step.source = argument
    elif step.role is Role.AGGREGATE:
        step.source, step.operands = (
            ir.element(argument, 0),
            tuple(ir.element(argument, i) for i in range(1, 5)),
        )
    elif uri == "federated_map":
        step.source, step.operands = ir.element(argument, 1), (ir.element(argument, 0),)
    else:
        step.operands = (argument,)
    sources = [earlier[source] for source in step.read_at_clients if source in earlier]
    step.follows_map = any(
        source.role is Role.MAP or (source.role is Role.VIEW and source.follows_map)
        for source in sources
    )
    if step.role is Role.MAP and not step.follows_map and _only_regroups(step.operands[0]):
        step.role = Role.VIEW
    return step


def _only_regroups(function: ir.Node) -> bool:
    return (
        isinstance(function, ir.Lambda)
        and not function.free_variables
        and not any(isinstance(part, ir.Call) for part in ir.walk(function))
    )


def schedule(block: ir.Block, effects: Effects) -> list[Step]:
    """Returns the block's locals, in their order, each with its level. Names must be unique."""
    steps: dict[str, Step] = {}
    for name, node in block.locals:
        steps[name] = _read(name, node, steps, effects)
    ordered = list(steps.values())
    _place_early(ordered)
    # A map that depends on no other waits for its first reader, so that its result is not stored.
    latest = _latest_levels(ordered, block.result)
    for step in ordered:
        waits = step.role is Role.MAP and not step.follows_map
        step.level = latest[step.name] if waits else 0
    _place_early(ordered)
    return ordered


def _place_early(steps: list[Step]) -> None:
    """Raises each step's level to the first at which all that it reads is there."""
    at_clients: dict[str, int] = {}
    at_server: dict[str, int] = {}
    after_last_effect = 0
    for step in steps:
        step.level = max(
            step.level,
            after_last_effect if step.has_effect else 0,
            *(at_clients.get(name, 0) for name in step.read_at_clients),
            *(at_server.get(name, 0) for name in step.read_at_server),
        )
        at_clients[step.name] = step.level + (step.role is Role.AGGREGATE)
        at_server[step.name] = step.level + (step.role is not Role.SERVER)
        if step.role is Role.VIEW:
            step.level = max([0, *(at_server.get(name, 0) for name in step.read_at_clients)])
            at_server[step.name] = step.level
        if step.has_effect:
            after_last_effect = at_server[step.name]


def _latest_levels(steps: list[Step], result: ir.Node) -> dict[str, int]:
    """Returns the last stage in which each map could run without delaying anything else."""
    latest: dict[str, int] = {}

    def needed(names: Iterable[str], level: int) -> None:
        for name in names:
            latest[name] = min(level, latest.get(name, level))

    needed(result.free_variables, 0)
    for step in reversed(steps):
        if step.role is Role.VIEW:
            needed(step.read_at_clients, latest.get(step.name, 0))
            continue
        movable = step.role is Role.MAP and not step.has_effect
        latest[step.name] = max(step.level, latest.get(step.name, 0)) if movable else step.level
        needed(step.read_at_clients, latest[step.name])
        needed(step.read_at_server, step.level - 1)
    return latest
