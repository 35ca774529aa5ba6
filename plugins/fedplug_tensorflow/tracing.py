"""Traces a Python function into a TensorFlow payload."""

import functools
import pathlib
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.trackable.resource import ResourceTracker, resource_tracker_scope

from fedplug import (
    Computation,
    FunctionType,
    SequenceType,
    TensorType,
    Type,
    ir,
    to_type,
    values,
)
from fedplug.extend import Body, entering
from fedplug.types import leaves
from fedplug_tensorflow.data import datasets
from fedplug_tensorflow.graph_edits import make_constant
from fedplug_tensorflow.graphs import read_program
from fedplug_tensorflow.payloads import content_of
from fedplug_tensorflow.specs import tensor_spec, tf_dtype


def _user_lines(graph: Any) -> Iterator[tuple[str, str]]:
    libraries = (sysconfig.get_path("purelib"), str(pathlib.Path(__file__).parent), "<")
    for op in graph.get_operations():
        if op.inputs and op.type != "Identity":
            frames = (
                f for f in reversed(op.traceback or ()) if not f.filename.startswith(libraries)
            )
            if frame := next(frames, None):
                yield op.name, f"{frame.filename}:{frame.lineno}"


def trace(body: Body) -> Computation:
    """Runs `body` on symbolic tensors, and returns its graph as a computation."""
    parameter = body.parameter
    inputs = leaves(parameter) if parameter else []
    if not all(isinstance(leaf, TensorType | SequenceType) for leaf in inputs):
        raise TypeError(
            f"A TensorFlow computation takes tensors, structs and sequences, not {parameter}. "
            "Use `federated_map` to call it on a placed value."
        )
    result_types: list[Type] = []
    made = ResourceTracker()

    def flat_body(*tensors: Any) -> list[Any]:
        graph = tf.compat.v1.get_default_graph()
        graph.seed = None  # Draws follow the deployment's seed, and not `tf.random.set_seed`.
        creator = functools.partial(_local_variable, graph)
        with entering(_Context()), tf.variable_creator_scope(creator), resource_tracker_scope(made):
            result = body(parameter and _to_python(iter(tensors), parameter))
        result_types.append(_type_of(result, f"the result of {body.name}"))
        return _to_tensors(result, result_types[-1])

    traced = tf.function(flat_body, autograph=False).get_concrete_function(
        *map(tensor_spec, inputs)
    )
    graph, spec = traced.graph, FunctionType(parameter, result_types[-1])
    graph_def = _without_captures(graph, made.resources, body.name)
    lines = dict(_user_lines(graph))
    content = content_of(graph_def, spec, graph.inputs, graph.outputs, lines, traced)
    return Computation(ir.Compiled("tensorflow", content, spec, body.description))


def _local_variable(graph: Any, next_creator: Callable[..., Any], **options: Any) -> Any:
    """Keeps a variable in the payload's graph, where `tf.function` would lift it and share it."""
    value: Any = options.get("initial_value")
    options["experimental_enable_variable_lifting"] = False
    if tf.is_symbolic_tensor(value):
        options["initial_value"], graph = lambda: value, value.graph
    if graph is tf.compat.v1.get_default_graph():
        return next_creator(**options)
    with graph.as_default():  # A nested function may make one that outlives its own trace.
        return next_creator(**options)


def _without_captures(graph: Any, resources: list[Any], name: str) -> Any:
    graph_def = graph.as_graph_def()
    nodes = {node.name: node for node in graph_def.node}
    # A static table is filled in the graph, but TensorFlow makes it outside.
    tables = {
        id(r.resource_handle): r for r in resources if isinstance(r, tf.lookup.StaticHashTable)
    }
    for value, placeholder in graph.captures:
        node = nodes[placeholder.op.name]
        if (table := tables.get(id(value))) is not None:
            node.op = "HashTableV2"
            node.ClearField("attr")
            node.attr["key_dtype"].type = table.key_dtype.as_datatype_enum
            node.attr["value_dtype"].type = table.value_dtype.as_datatype_enum
            node.attr["use_node_name_sharing"].b = True
        elif value.dtype in (tf.resource, tf.variant) or tf.is_symbolic_tensor(value):
            raise TypeError(
                f"{name} uses a variable, table, dataset or symbolic tensor that was made outside "
                "it. Make it inside the computation, or pass its value as an argument. A Keras "
                "optimizer always makes its variables outside: use its `stateless_apply`."
            )
        else:
            make_constant(node, value.numpy())
    return graph_def


def _to_python(tensors: Iterable[Any], spec: Type) -> Any:
    return values.in_containers(map(_leaf_to_python, tensors, leaves(spec)), spec)


def _leaf_to_python(tensor: Any, spec: Type) -> Any:
    if isinstance(spec, SequenceType):
        return datasets.to_dataset(tensor, spec.element)
    tensor.set_shape(tensor_spec(spec).shape)
    return tensor


def _type_of(value: Any, what: str) -> Type:
    return values.infer_type(value, functools.partial(_leaf_type, what))


def _leaf_type(what: str, value: Any) -> Type:
    if isinstance(value, tf.data.Dataset):
        return SequenceType(datasets.element_type(to_type(value.element_spec)))
    try:
        tensor = tf.convert_to_tensor(value)
        return TensorType(tensor.dtype, tensor.shape)
    except (TypeError, ValueError):
        raise TypeError(
            f"Expected {what} to be made of tensors, datasets and containers, but got {value!r}."
        ) from None


def _to_tensors(value: Any, spec: Type) -> list[Any]:
    return [
        datasets.from_dataset(leaf, leaf_type.element)
        if isinstance(leaf_type, SequenceType)
        else tf.convert_to_tensor(leaf)
        for leaf, leaf_type in zip(datasets.leaves_of(value, spec), leaves(spec), strict=True)
    ]


class _Context:
    """The body of a TensorFlow computation, in which another one is inlined."""

    def invoke(self, computation: Computation, argument: Any) -> Any:
        node, spec = computation.ir, computation.type_signature
        if not (isinstance(node, ir.Compiled) and node.backend == "tensorflow"):
            raise ValueError(
                "Can only invoke TensorFlow in the body of a TensorFlow computation, "
                f"and this computation of type {spec} is not TensorFlow."
            )
        tensors = _arguments(argument, spec.parameter) if spec.parameter else []
        return _to_python(iter(read_program(node.content).inline(tensors)), spec.result)

    def infer_type(self, value: Any) -> Type:
        return _type_of(value, "an argument")


def _arguments(argument: Any, parameter: Type) -> list[Any]:
    tensors = []
    for value, spec in zip(datasets.leaves_of(argument, parameter), leaves(parameter), strict=True):
        if isinstance(spec, TensorType):
            value = tf.convert_to_tensor(value, dtype_hint=tf_dtype(spec))
        spec.check_assignable_from(_type_of(value, "an argument"), "an argument")
        tensors += _to_tensors(value, spec)
    return tensors
