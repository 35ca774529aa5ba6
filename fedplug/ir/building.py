"""Short ways to build nodes, and to take them apart."""

from collections.abc import Callable, Iterable, Sequence

from fedplug.ir.nodes import Block, Call, Intrinsic, Lambda, Node, Reference, Selection, Struct
from fedplug.ir.scopes import NameSupply
from fedplug.types import FederatedType, FunctionType, StructType, Type, contains


def let(locals: Iterable[tuple[str, Node]], result: Node) -> Node:
    """Returns a block, or with no locals just its result."""
    bound = list(locals)
    return Block(bound, result) if bound else result


def as_block(node: Node) -> Block:
    """Undoes `let`: returns `node` if it is a block, and otherwise one with no locals."""
    return node if isinstance(node, Block) else Block([], node)


def function(parameter: Type, body: Callable[[Reference], Node], *uses: Node) -> Lambda:
    """Returns `(arg -> body(arg))`. The parameter has another name if any of `uses` reads `arg`."""
    name = NameSupply(name for node in uses for name in node.free_variables).fresh("arg")
    return Lambda(name, parameter, body(Reference(name, parameter)))


def element(struct: Node, index: int) -> Node:
    """Returns one element of a node of struct type. The others are not evaluated."""
    if isinstance(struct, Struct):
        return struct.children[index]
    return Selection(struct, index=index)


def selection_root(node: Node) -> Node:
    """Returns what a chain of selections starts from; for any other node, itself."""
    while isinstance(node, Selection):
        node = node.source
    return node


def selects_from_placed(node: Node) -> bool:
    """Tells whether `node` picks an unplaced value out of a struct that also holds placed ones.

    It must stay outside a mapped function, which would otherwise capture every client's data.
    """
    whole = selection_root(node).type_signature
    return contains(whole, FederatedType) and not contains(node.type_signature, FederatedType)


def widen(node: Node, spec: Type) -> Node:
    """Returns `node` as a value of the type `spec`, which must be assignable from its own."""
    if node.type_signature == spec:
        return node
    spec.check_assignable_from(node.type_signature)
    return Block([("value", node)], Reference("value", spec))


def prune_locals(block: Block, required: Sequence[bool] | None = None) -> Node:
    """Drops the locals that nothing reads, except those whose flag in `required` is set."""
    live, kept = set(block.result.free_variables), []
    for position, (name, value) in reversed(list(enumerate(block.locals))):
        if name in live or (required and required[position]):
            kept.append((name, value))
            live.discard(name)
            live |= value.free_variables
    return block if kept and len(kept) == len(block.locals) else let(reversed(kept), block.result)


def called_uri(node: Node) -> str | None:
    """Returns the URI of the intrinsic that `node` calls, if it is such a call."""
    if isinstance(node, Call) and isinstance(node.function, Intrinsic):
        return node.function.uri
    return None


def is_work(node: Node) -> bool:
    """Tells whether `node` itself runs something: it is a call, or an intrinsic that is a value."""
    is_value = not isinstance(node.type_signature, FunctionType)
    return isinstance(node, Call) or (isinstance(node, Intrinsic) and is_value)


def does_work(node: Node) -> bool:
    """Tells whether evaluating `node` runs anything. A lambda's body does not run yet."""
    pending, seen = [node], set()
    while pending:
        if is_work(current := pending.pop()):
            return True
        if id(current) not in seen and not isinstance(current, Lambda):
            seen.add(id(current))
            pending += current.children
    return False


def side_by_side(folds: Sequence[Sequence[Node]], elements: Type) -> list[Node]:
    """Returns one `zero, accumulate, merge, report` that does the work of several such folds.

    Its state is the struct of their states, and it accumulates a struct of their `elements`.
    """
    zeros, accumulates, merges, reports = ([fold[part] for fold in folds] for part in range(4))
    states = StructType(accumulate.type_signature.children()[-1] for accumulate in accumulates)

    def each(functions: list[Node], parameter: Type, share: Callable[[Node, int], Node]) -> Node:
        def body(whole: Node) -> Node:
            return Struct(Call(fn, share(whole, index)) for index, fn in enumerate(functions))

        return function(parameter, body, *functions)

    def pair(both: Node, index: int) -> Node:
        return Struct(element(element(both, side), index) for side in (0, 1))

    return [
        Struct(zeros),
        each(accumulates, StructType([states, elements]), pair),
        each(merges, StructType([states, states]), pair),
        each(reports, states, element),
    ]
