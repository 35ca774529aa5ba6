"""Reads the notation that types print in."""

import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

from fedplug.types.core import (
    AbstractType,
    FederatedType,
    FunctionType,
    PlacementType,
    SequenceType,
    StructType,
    TensorType,
    Type,
)
from fedplug.types.dtypes import DTYPE_NAMES
from fedplug.types.placements import PlacementLiteral

T = TypeVar("T")

_DTYPE = "|".join(sorted([*DTYPE_NAMES, "str"], key=len, reverse=True))
_MOST_NESTING = 100
_MOST_QUOTED = 300


def parse_type(text: str) -> Type:
    """Returns the type that prints as `text`, such as "{<x=float32[?,2],y=int32>*}@CLIENTS".

    A capitalised word is a type variable. The parentheses of a whole function may be left out.
    """
    if not isinstance(text, str):
        raise TypeError(f"Expected a type's notation, but got {text!r}. `to_type` takes others.")
    parser = _Parser(text)
    spec = parser.function_or_type()
    parser.expect(r"$", "the end")
    return spec


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._depth = 0

    def accept(self, pattern: str) -> re.Match[str] | None:
        match = re.compile(rf"\s*(?:{pattern})").match(self._text, self._position)
        if match:
            self._position = match.end()
        return match

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        return self.accept(pattern) or self.fail(what)

    def fail(self, what: str) -> NoReturn:
        text = self._text if len(self._text) <= _MOST_QUOTED else f"{self._text[:_MOST_QUOTED]}..."
        raise ValueError(
            f"Cannot read the type {text!r}: expected {what} at column {self._position + 1}."
        )

    def function_or_type(self) -> Type:
        if self.accept("->"):
            return FunctionType(None, self.type())
        spec = self.type()
        return FunctionType(spec, self.type()) if self.accept("->") else spec

    def type(self) -> Type:
        self._depth += 1
        if self._depth > _MOST_NESTING:
            self.fail(f"at most {_MOST_NESTING} levels of nesting")
        spec = self.primary()
        while suffix := self.accept(r"([*@])"):
            starred = suffix[1] == "*"
            spec = SequenceType(spec) if starred else FederatedType(spec, self.placement(), True)
        self._depth -= 1
        return spec

    def primary(self) -> Type:
        if self.accept("<"):
            return StructType(self.listed(self.element, ">"))
        if self.accept(r"\("):
            spec = self.function_or_type()
            self.expect(r"\)", "')'")
            return spec
        if self.accept(r"\{"):
            member = self.type()
            self.expect(r"\}\s*@", "'}@'")
            return FederatedType(member, self.placement(), False)
        if match := self.accept(rf"'({_DTYPE})'\(shape=None\)"):
            return TensorType(match[1], None)
        if match := self.accept(rf"({_DTYPE})\b"):
            return TensorType(match[1], self.listed(self.size, "]") if self.accept(r"\[") else ())
        if self.accept(r"placement\b"):
            return PlacementType()
        return AbstractType(self.expect(r"([A-Z]\w*)", "a type, such as int32,")[1])

    def listed(self, item: Callable[[], T], close: str) -> list[T]:
        items: list[T] = []
        while not self.accept(re.escape(close)):
            if items:
                self.expect(",", f"',' or '{close}'")
            items.append(item())
        return items

    def element(self) -> tuple[str | None, Type]:
        name = self.accept(r"([^\s<>{}()\[\],=*@']+)\s*=")
        return name[1] if name else None, self.type()

    def size(self) -> int | None:
        size = self.expect(r"([0-9]{1,19}\b|\?)", "a size or '?'")[1]
        return None if size == "?" else int(size)

    def placement(self) -> PlacementLiteral:
        return PlacementLiteral[self.expect(r"(CLIENTS|SERVER)\b", "CLIENTS or SERVER")[1]]
