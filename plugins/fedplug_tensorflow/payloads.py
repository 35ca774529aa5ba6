"""Writes a graph as a payload's content."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fedplug import FunctionType, SequenceType, StructType, Type
from fedplug.serialization import computation_pb2 as pb


class _Content(bytes):
    """A payload's bytes, with what is known only in the process that traced it."""

    # A `tf.py_function` works only while its traced function lives.
    traced: Any
    # The user's line that made each node.
    lines: Mapping[str, str]

    def __reduce__(self) -> tuple[Any, ...]:
        if self.traced is not None:
            raise TypeError("A computation with a `tf.py_function` runs only in its own process.")
        return _Content, (bytes(self),), vars(self)


def content_of(
    graph_def: Any,
    spec: FunctionType,
    inputs: Iterable[Any],
    outputs: Iterable[Any],
    lines: Mapping[str, str],
    traced: Any = None,
) -> bytes:
    """Returns the content whose parameter and result have these tensors for their leaves."""
    # TensorFlow lists them in an order that changes from process to process.
    graph_def.library.function.sort(key=lambda function: function.signature.name)
    message = pb.TensorFlow()
    message.graph_def.Pack(graph_def, deterministic=True)
    if spec.parameter is not None:
        _bind(message.parameter, spec.parameter, iter(inputs))
    _bind(message.result, spec.result, iter(outputs))
    content = _Content(message.SerializeToString(deterministic=True))
    content.traced = traced if content.count(b"PyFunc") else None
    content.lines = lines
    return content


def _bind(binding: pb.TensorFlow.Binding, spec: Type, tensors: Iterator[Any]) -> None:
    if isinstance(spec, StructType):
        binding.struct.SetInParent()
        for element in spec:
            _bind(binding.struct.element.add(), element, tensors)
    elif isinstance(spec, SequenceType):
        binding.sequence.variant_tensor_name = next(tensors).name
    else:
        binding.tensor.tensor_name = next(tensors).name


def lines_of(content: object) -> Mapping[str, str]:
    """Returns the user's line for each node of which it is known."""
    return getattr(content, "lines", {})


def source_line(content: object, error: Any) -> str | None:
    """Returns the user's line that made the op which failed, if that is known."""
    lines = lines_of(content)
    failed = re.findall(r"\{\{node payload/(\S+?)\}\}", error.message)
    return next((lines[name] for name in failed if name in lines), None)
