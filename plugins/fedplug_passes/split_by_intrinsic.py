"""The pass `split-by-intrinsic`."""

from collections.abc import Collection, Iterable

from fedplug import StructType, ir
from fedplug.extend import Effect, Effects
from fedplug_passes.registration import pack


@pack.compiler_pass("split-by-intrinsic", phase="optimize", changes_type=True)
def split_by_intrinsic(node: ir.Node, uris: str | Iterable[str] = ()) -> ir.Node:
    """Cuts a lambda at its calls of the intrinsics `uris`, and returns `<before=…,after=…>`.

    `before` maps the parameter to the calls' arguments, and `after` maps `<parameter,results>` to
    the lambda's result. Several calls' arguments and results are structs, in program order.
    """
    if not isinstance(node, ir.Lambda):
        raise TypeError(f"Only a lambda can be split, not {type(node).__name__}.")
    ir.check_has_unique_names(node)
    flat = ir.inline(node)
    assert isinstance(flat, ir.Lambda)
    body = ir.as_block(flat.result)
    cuts = _cuts(body, {uris} if isinstance(uris, str) else set(uris))
    arguments = _together([_argument(call) for call in cuts.values()])
    early, late = _sides(body, cuts, arguments)

    given = StructType([]) if flat.parameter_type is None else flat.parameter_type
    spec = StructType([given, _together(list(cuts.values())).type_signature])
    both = ir.Reference(ir.NameSupply(ir.all_names(flat)).fresh("arg"), spec)
    results = ir.element(both, 1)
    inputs = [(flat.parameter_name, ir.element(both, 0))] if flat.parameter_name else []
    for index, name in enumerate(cuts):
        inputs.append((name, ir.element(results, index) if len(cuts) > 1 else results))
    before = ir.Lambda(flat.parameter_name, flat.parameter_type, ir.let(early, arguments))
    after = ir.Lambda(both.name, spec, ir.Block(inputs + late, body.result))
    return ir.uniquify_names(ir.Struct([("before", before), ("after", after)]))


def _together(nodes: list[ir.Node]) -> ir.Node:
    return nodes[0] if len(nodes) == 1 else ir.Struct(nodes)


def _argument(call: ir.Node) -> ir.Node:
    function, *argument = call.children
    if not argument:
        return ir.Struct([])
    return ir.widen(argument[0], function.type_signature.children()[0])


def _cuts(body: ir.Block, uris: Collection[str]) -> dict[str, ir.Node]:
    """Returns the locals that call `uris`, after checking that they can all run at one point."""
    cuts: dict[str, ir.Node] = {}
    waits_for: dict[str, str | None] = {}
    for name, value in body.locals:
        earlier = sorted(filter(None, map(waits_for.get, value.free_variables)))
        waits_for[name] = earlier[0] if earlier else None
        if (uri := ir.called_uri(value)) in uris:
            if earlier:
                raise ValueError(
                    f"A call of {uri} depends on one of {earlier[0]}, so they cannot share a cut."
                )
            cuts[name], waits_for[name] = value, uri
    cut_calls = set(map(id, cuts.values()))
    for part in ir.walk(body):
        if (uri := ir.called_uri(part)) in uris and id(part) not in cut_calls:
            raise ValueError(f"A call of {uri} is inside a function that is passed on or returned.")
    if not cuts:
        raise ValueError(f"The lambda has no call of any of `uris`, which are {sorted(uris)}.")
    return cuts


def _sides(
    body: ir.Block, cuts: Collection[str], arguments: ir.Node
) -> tuple[list[tuple[str, ir.Node]], list[tuple[str, ir.Node]]]:
    """Returns the other locals that run before the cut, and after it. Pure ones may be in both."""
    names = [name for name, _ in body.locals]
    effects = dict(zip(names, Effects().of_locals(body), strict=True))
    others = [local for local in body.locals if local[0] not in cuts]
    ordered = [name for name in names if effects[name] is Effect.UNKNOWN]

    def needed(result: ir.Node, required: Collection[str]) -> dict[str, ir.Node]:
        flags = [name in required for name, _ in others]
        pruned = ir.prune_locals(ir.Block(others, result), flags)
        return {} if pruned is result or not isinstance(pruned, ir.Block) else dict(pruned.locals)

    # I/O runs even if nothing reads its result: late, unless I/O that follows it must be early.
    feeding = {*needed(arguments, ()), *cuts}
    pinned = max((index for index, name in enumerate(ordered) if name in feeding), default=0)
    early = needed(arguments, set(ordered[:pinned]))
    late = needed(body.result, set(ordered) - early.keys())
    for name in early:
        if name in late and effects[name] is not Effect.NONE:
            raise ValueError(
                f"Both sides of the cut need {name}, which may draw or do I/O, so cannot run twice."
            )
    stages = [0 if name in early else 1 if name in cuts else 2 for name in ordered]
    reads_cut = any(name in cuts for value in early.values() for name in value.free_variables)
    if reads_cut or stages != sorted(stages):
        raise ValueError("The cut would change the order of calls that may do I/O.")
    return list(early.items()), list(late.items())
