"""The pass `fuse-client-stages`."""

import collections
from collections.abc import Mapping, Sequence

from fedplug import FederatedType, FunctionType, StructType, ir
from fedplug.extend import Effects
from fedplug_strategies.compiled.scheduling import Role, Step, is_fusable, schedule
from fedplug_strategies.compiled.stage import federated_stage, stage_result_type
from fedplug_strategies.registration import pack

_Locals = list[tuple[str, ir.Node]]


@pack.compiler_pass("fuse-client-stages", phase="fuse")
def fuse_client_stages(node: ir.Node) -> ir.Node:
    """Gathers the maps, zips and aggregates between two server steps into one stage."""
    if not any(map(is_fusable, ir.walk(node))):
        return node
    flat, effects = ir.inline(node), Effects()
    names = ir.NameSupply(ir.all_names(flat))

    def fuse(block: ir.Node) -> ir.Node:
        return _fuse_block(block, effects, names) if isinstance(block, ir.Block) else block

    fused = ir.transform_postorder(flat, fuse)
    return node if fused is flat else ir.inline(fused)


def _fuse_block(block: ir.Block, effects: Effects, names: ir.NameSupply) -> ir.Node:
    steps = schedule(block, effects)
    stages: dict[int, list[Step]] = collections.defaultdict(list)
    others: dict[int, list[Step]] = collections.defaultdict(list)
    for step in steps:
        (stages if step.role in (Role.MAP, Role.AGGREGATE) else others)[step.level].append(step)
    if not stages:
        return block
    views = {step.name: step for step in steps if step.role is Role.VIEW}
    positions = {step.name: position for position, step in enumerate(steps)}
    # Backwards, since what a stage must keep depends on what is read after it.
    live = set(block.result.free_variables)
    backwards: _Locals = []
    for level in sorted(stages.keys() | others.keys(), reverse=True):
        if level in stages:
            members = sorted(_with_views(stages[level], views), key=lambda s: positions[s.name])
            bound = _StageBuilder(names).build(members, live)
            backwards += reversed(bound)
            live |= bound[0][1].free_variables
        for step in reversed(others[level]):
            if step.role is Role.SERVER or step.name in live:
                backwards.append((step.name, step.node))
                live |= step.node.free_variables
    return ir.Block(reversed(backwards), block.result)


def _with_views(steps: list[Step], views: Mapping[str, Step]) -> list[Step]:
    """Returns `steps`, and every view that they read through."""
    found, seen = list(steps), set()
    for step in found:
        new = {name for name in step.read_at_clients if name in views and name not in seen}
        seen |= new
        found += (views[name] for name in new)
    return found


class _StageBuilder:
    """Turns operations on placed values into one client's work on their members."""

    def __init__(self, names: ir.NameSupply) -> None:
        self._names = names
        self._members: dict[str, ir.Node] = {}
        self._inputs: dict[ir.Node, ir.Reference] = {}

    def build(self, steps: Sequence[Step], live: set[str]) -> _Locals:
        """Returns the local that calls the stage, and those that name its results."""
        work: _Locals = []
        folds, updates, kept = [], [], []
        for step in steps:
            member = step.source and self._member(step.source)
            if step.role is Role.AGGREGATE:
                folds.append(step)
                updates.append(member)
                continue
            value = ir.Call(step.operands[0], member) if step.operands else member
            assert value is not None
            work.append((self._names.fresh(), value))
            self._members[step.name] = ir.Reference(work[-1][0], value.type_signature)
            if step.role is Role.MAP and step.name in live:
                kept.append(step.name)
        outputs = ir.Struct([ir.Struct(updates), ir.Struct(self._members[name] for name in kept)])

        def body(members: ir.Node) -> ir.Node:
            inputs = enumerate(self._inputs.values())
            unpacked = [(reference.name, ir.element(members, index)) for index, reference in inputs]
            return ir.Block(unpacked + work, outputs)

        member_types = StructType(reference.type_signature for reference in self._inputs.values())
        argument = ir.Struct(
            [
                ir.Struct(list(self._inputs)),
                ir.function(member_types, body, *(value for _, value in work)),
                *ir.side_by_side([fold.operands for fold in folds], outputs.type_signature[0]),
            ]
        )
        spec = FunctionType(argument.type_signature, stage_result_type(argument.type_signature))
        result = ir.Reference(self._names.fresh("stage"), spec.result)
        bound: _Locals = [(result.name, ir.Call(ir.Intrinsic(federated_stage.uri, spec), argument))]
        for part, outputs_names in enumerate(([fold.name for fold in folds], kept)):
            bound += [
                (n, ir.element(ir.element(result, part), i)) for i, n in enumerate(outputs_names)
            ]
        return bound

    def _member(self, placed: ir.Node) -> ir.Node:
        spec = placed.type_signature
        if isinstance(spec, StructType):
            return ir.Struct(self._member(ir.element(placed, index)) for index in range(len(spec)))
        if isinstance(placed, ir.Reference) and placed.name in self._members:
            return self._members[placed.name]
        if placed not in self._inputs:
            assert isinstance(spec, FederatedType)
            self._inputs[placed] = ir.Reference(self._names.fresh(), spec.member)
        return self._inputs[placed]
