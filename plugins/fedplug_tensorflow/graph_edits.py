"""Small questions about a GraphDef, and small changes to one."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import tensorflow as tf

# A variable of this name is made anew each time that its op runs.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
# tf.data keeps a function with this attribute on one device. On the CPU it means nothing else.
ONE_DEVICE = "experimental_ints_on_device"


@functools.lru_cache(maxsize=2048)
def op_def(op: str) -> Any:
    """Returns the definition of an op, or None if TensorFlow has no such op."""
    try:
        return tf.Graph().op_def_for_type(op)
    except RuntimeError:
        return None


def node_name(tensor_name: str) -> str:
    """Returns the node that an input, such as "^a" or "a:1", refers to."""
    return tensor_name.lstrip("^").partition(":")[0]


def bodies(graph_def: Any) -> Iterator[Any]:
    """Yields the list of a graph's nodes, and that of each function in its library."""
    yield graph_def.node
    yield from (function.node_def for function in graph_def.library.function)


def all_nodes(graph_def: Any) -> Iterator[Any]:
    """Yields the nodes of a graph and of its function library."""
    return (node for body in bodies(graph_def) for node in body)


def called_functions(node: Any) -> Iterator[tuple[str, Any]]:
    """Yields each attribute's name with each function that it refers to, in a fixed order."""
    for name, value in sorted(node.attr.items()):
        for function in (value.func,) if value.HasField("func") else value.list.func:
            yield name, function
            yield from called_functions(function)


def callee_names(node: Any) -> list[str]:
    """Returns the names that may be functions which a node calls. Its op is the first."""
    return [node.op, *(function.name for _, function in called_functions(node))]


def wants_xla(node: Any) -> bool:
    """Tells whether a call is of a function with `jit_compile=True`."""
    return "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b


def input_positions(node: Any) -> dict[str, range]:
    """Returns, for each argument of a node's op, the inputs that it spans."""
    return _positions(node, getattr(op_def(node.op), "input_arg", ()))


def output_positions(node: Any, functions: Mapping[str, Any]) -> dict[str, range]:
    """Returns, for each result of a node's op or function, the outputs that it spans."""
    return _positions(node, (op_def(node.op) or functions[node.op].signature).output_arg)


def output_index(tensor_name: str, node: Any, functions: Mapping[str, Any]) -> int:
    """Returns which output of `node` is "a", "a:1" or, within a function, "a:result:1"."""
    *result, index = tensor_name.split(":")[1:] or ["0"]
    return output_positions(node, functions)[result[0]][int(index)] if result else int(index)


def argument_shape(function: Any, index: int) -> Any:
    """Returns the shape that a function was traced with for one of its arguments."""
    known = function.arg_attr.get(index)
    shapes = known.attr.get("_output_shapes") if known else None
    return tf.TensorShape(shapes.list.shape[0] if shapes else None)


def _positions(node: Any, arguments: Iterable[Any]) -> dict[str, range]:
    positions, start = {}, 0
    for argument in arguments:
        count = 1
        if argument.number_attr:
            count = node.attr[argument.number_attr].i
        elif argument.type_list_attr:
            count = len(node.attr[argument.type_list_attr].list.type)
        positions[argument.name] = range(start, start + count)
        start += count
    return positions


def ancestors(nodes: Mapping[str, Any], names: Iterable[str]) -> set[str]:
    """Returns the names of the nodes that these tensors or nodes need, with their own."""
    found: set[str] = set()
    pending = list(names)
    while pending:
        if (name := node_name(pending.pop())) not in found:
            if name not in nodes:
                raise ValueError(f"A TensorFlow payload is damaged: it has no node {name!r}.")
            found.add(name)
            pending += nodes[name].input
    return found


def called_library(nodes: Iterable[Any], functions: Mapping[str, Any]) -> list[Any]:
    """Returns those of the `functions` that the nodes may call, at any depth."""
    found: dict[str, Any] = {}
    pending = list(nodes)
    for node in pending:
        for name in callee_names(node):
            if name in functions and name not in found:
                found[name] = functions[name]
                pending += functions[name].node_def
    return list(found.values())


def functions_of(library: Any) -> dict[str, Any]:
    """Returns a library's functions by name."""
    return {function.signature.name: function for function in library.function}


def copy_of(graph_def: Any) -> Any:
    """Returns a graph that can be changed."""
    result = tf.compat.v1.GraphDef()
    result.CopyFrom(graph_def)
    return result


def make_constant(node: Any, value: Any) -> None:
    """Turns a placeholder, or a new node, into a constant."""
    tensor = tf.make_tensor_proto(value)
    node.op = "Const"
    node.ClearField("attr")
    node.attr["dtype"].type = tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)


def digest(content: bytes) -> str:
    """Returns a short name for some bytes."""
    return hashlib.sha256(content).hexdigest()[:12]


def mark_functions(graph_def: Any, origin: bytes) -> None:
    """Names come from a counter in the process that traced them, so two payloads' can clash."""
    suffix = digest(origin)
    rename_functions(graph_def, lambda _, name: f"{name}_{suffix}")


def rename_functions(graph_def: Any, new_name: Callable[[int, str], str]) -> None:
    """Names each function in the library after its position there, and its old name."""
    library = graph_def.library
    renamed = {name: new_name(i, name) for i, name in enumerate(functions_of(library))}
    for node in all_nodes(graph_def) if renamed else ():
        node.op = renamed.get(node.op, node.op)
        for _, function in called_functions(node):
            function.name = renamed.get(function.name, function.name)
    for function in library.function:
        function.signature.name = renamed[function.signature.name]
    for gradient in library.gradient:
        gradient.function_name = renamed.get(gradient.function_name, gradient.function_name)
        gradient.gradient_func = renamed.get(gradient.gradient_func, gradient.gradient_func)
