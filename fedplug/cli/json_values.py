"""Values as JSON. Only the type tells what a piece of JSON means: "inf" may be text."""

import collections
import json
import math
from typing import Any

import numpy as np

from fedplug.ir.limits import MOST_DEPTH
from fedplug.types import FederatedType, SequenceType, StructType, TensorType, Type, containers
from fedplug.types.dtypes import dtype_kind, storage_dtype
from fedplug.types.shapes import check_declared_shape
from fedplug.values import from_python

_MOST_PRINTED = 100_000_000
_NON_FINITE = ("nan", "inf", "-inf")
# Up to here, a float holds every integer exactly.
_EXACT = 2**53
# Bytes that are not UTF-8 are written as lone surrogates, and so can be read back.
_ERRORS = "surrogateescape"


def read_argument(content: bytes, parameter: Type | None, source: str) -> list[Any]:
    """Returns the arguments of a call, or raises a ValueError or TypeError that names `source`."""
    try:
        data = json.loads(content, object_pairs_hook=_object, parse_float=_float)
    except OverflowError as error:
        raise ValueError(f"Cannot read the argument in {source}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source} is not valid JSON: {error}.") from None
    if parameter is None:
        if data is not None:
            raise ValueError(f"The program takes no argument, but {source} holds one.")
        return []
    try:
        _check_depth(data)
        value = from_json(data, parameter)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read the argument in {source}: {error}") from None
    from_python(value, parameter, source)  # The call would refuse it too, but not name the file.
    return [value]


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(MOST_DEPTH):
        groups = (each for each in level if type(each) in (list, dict))
        level = [
            part for each in groups for part in (each if type(each) is list else each.values())
        ]
    if level:
        raise ValueError(f"It is nested too deeply: the limit is {MOST_DEPTH} levels.")


def _float(text: str) -> float:
    if math.isinf(number := float(text)):
        raise OverflowError(f'{text:.40} is out of range. Write an infinity as "inf".')
    return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r} twice")
    return found


def from_json(data: Any, spec: Type) -> Any:
    """Returns a Python value for `spec`. What does not fit is left for the call to refuse."""
    match spec, data:
        case TensorType(), {"shape": [*shape]} if len(data) == 1 and _is_empty(shape):
            check_declared_shape(tuple(shape))
            return np.empty(shape, spec.dtype)
        case TensorType(), _:
            return _elements_from_json(data, dtype_kind(spec.dtype))
        case FederatedType(all_equal=True, member=member), _:
            return from_json(data, member)
        case ((FederatedType(member=part) | SequenceType(element=part)), list()):
            return [from_json(item, part) for item in data]
        case StructType(), list() if len(data) == len(spec):
            return list(map(from_json, data, spec))
        case StructType(), dict():
            parts = dict(zip(spec.names, spec, strict=True))
            return {k: from_json(v, parts[k]) if k in parts else v for k, v in data.items()}
    return data


def _is_empty(shape: list[Any]) -> bool:
    return 0 in shape and all(type(size) is int and size >= 0 for size in shape)


def _elements_from_json(data: Any, kind: str) -> Any:
    match data:
        case list():
            return [_elements_from_json(item, kind) for item in data]
        case float() if kind == "i" and data.is_integer() and abs(data) < _EXACT:
            return int(data)
        case str() if kind == "s":
            return data.encode(errors=_ERRORS)
        case str() if kind in "fc" and data in _NON_FINITE:
            return float(data)
        case {"re": real, "im": imaginary} if kind == "c" and len(data) == 2:
            parts = _elements_from_json([real, imaginary], "f")
            if all(isinstance(part, int | float) for part in parts):
                return complex(*parts)
    return data


def check_printable(spec: Type) -> None:
    """Raises ValueError if a result's type declares more numbers than JSON is fit for."""
    if (count := _declared_elements(spec)) > _MOST_PRINTED:
        raise ValueError(
            f"The result has {count:,} elements, and the limit for JSON is {_MOST_PRINTED:,}. "
            "Call the program from Python."
        )


def _declared_elements(spec: Type) -> int:
    if isinstance(spec, TensorType):
        return math.prod(1 if size is None else size for size in spec.shape or ())
    return sum(map(_declared_elements, spec.children()))


def to_json(value: Any, spec: Type) -> Any:
    """Returns a call's result as JSON data. A struct is an object if every element is named."""
    match spec:
        case TensorType():
            return _tensor_to_json(np.asarray(value, storage_dtype(spec.dtype)))
        case FederatedType(all_equal=True, member=member):
            return to_json(value, member)
        case FederatedType(member=part) | SequenceType(element=part):
            return [to_json(item, part) for item in value]
        case StructType():
            elements = list(map(to_json, containers.bind(value, spec.names), spec))
            named = bool(elements) and all(spec.names)
            return dict(zip(spec.names, elements, strict=True)) if named else elements
    raise TypeError(f"A result of type {spec} cannot be written as JSON.")


def _tensor_to_json(array: Any) -> Any:
    if array.size == 0 and array.ndim > 1:
        return {"shape": list(array.shape)}
    if array.dtype.kind in "biu":
        return array.tolist()
    if array.ndim == 0:
        return _element(array[()])
    return list(map(_element if array.ndim == 1 else _tensor_to_json, array))


def _element(element: Any) -> Any:
    if isinstance(element, bytes):
        return element.decode(errors=_ERRORS)
    if isinstance(element, np.complexfloating):
        return {"re": _element(element.real), "im": _element(element.imag)}
    # NumPy's text is the shortest that reads back the same: 0.1, and not 0.10000000149011612.
    number = float(str(element))
    return number if math.isfinite(number) else str(number)
