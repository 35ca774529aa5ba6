"""Signatures: the rules that give a polymorphic function its type at each use."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs

from fedplug.support.naming import suggest
from fedplug.types.analysis import is_made_of, is_static
from fedplug.types.core import AbstractType, FunctionType, StructType, TensorType, Type, to_type
from fedplug.types.dtypes import FAMILIES
from fedplug.types.notation import parse_type

# The notation, or a function from the argument's type to the result's, or to the whole function's.
SignatureSpec: TypeAlias = str | Callable[[Any], Any]

_CONSTRAINTS: dict[str, Callable[[Type], bool]] = {
    **{family: functools.partial(is_made_of, family=family) for family in FAMILIES},
    "known shape": is_static,
    "scalar": lambda spec: isinstance(spec, TensorType) and spec.shape == (),
}


def _words(constraint: str) -> list[str]:
    return [word.strip() for word in constraint.split(",")]


def unify(pattern: Type, actual: Type) -> dict[str, Type]:
    """Returns a binding of the variables in `pattern` under which it accepts `actual`."""
    bindings: dict[str, Type] = {}
    collect_bindings(pattern, actual, bindings)
    if _variables(pattern) - bindings.keys():
        raise TypeError(f"Expected an argument of type {pattern}, but got {actual}.")
    substitute(pattern, bindings).check_assignable_from(actual, "the argument")
    return bindings


def collect_bindings(pattern: Type, actual: Type, bindings: dict[str, Type]) -> None:
    """Binds each variable in `pattern` to the widest type that it faces in `actual`."""
    if isinstance(pattern, AbstractType):
        bound = bindings.setdefault(pattern.label, actual)
        if not bound.is_assignable_from(actual) and actual.is_assignable_from(bound):
            bindings[pattern.label] = actual
    elif isinstance(actual, StructType if isinstance(pattern, StructType) else type(pattern)):
        for pattern_part, part in zip(pattern.children(), actual.children(), strict=False):
            collect_bindings(pattern_part, part, bindings)


def substitute(pattern: Type, bindings: Mapping[str, Type]) -> Type:
    """Returns `pattern` with each bound variable replaced by its binding."""
    if isinstance(pattern, AbstractType):
        return bindings.get(pattern.label, pattern)
    return pattern.with_children(substitute(child, bindings) for child in pattern.children())


def _variables(spec: Type) -> set[str]:
    if isinstance(spec, AbstractType):
        return {spec.label}
    return set[str]().union(*map(_variables, spec.children()))


@attrs.frozen(eq=False)
class Signature:
    """A type with variables and constraints on them, or a rule written in Python."""

    pattern: Type | None
    constraints: Mapping[str, str]
    rule: Callable[[Any], Any] | None

    @classmethod
    def of(cls, spec: SignatureSpec, **constraints: str) -> "Signature":
        """Reads a signature. A constraint limits a variable, as in `T="floating, known shape"`."""
        pattern = parse_type(spec) if isinstance(spec, str) else None
        variables = _variables(pattern) if pattern else set()
        for label, constraint in constraints.items():
            if label not in variables:
                raise ValueError(f"The signature {spec} has no variable {label} to constrain.")
            for word in set(_words(constraint)) - _CONSTRAINTS.keys():
                raise ValueError(f"Unknown constraint {word!r}.{suggest(word, _CONSTRAINTS)}")
        if isinstance(pattern, FunctionType):
            bound = _variables(pattern.parameter) if pattern.parameter else set()
            if unbound := sorted(variables - bound):
                raise ValueError(f"In {spec}, the parameter does not determine {unbound[0]}.")
        return cls(pattern, constraints, None if isinstance(spec, str) else spec)

    @property
    def is_function(self) -> bool:
        """False for the signature of a value, such as a zero."""
        return self.pattern is None or isinstance(self.pattern, FunctionType)

    @property
    def parameter(self) -> Type | None:
        """The parameter's type, with its variables, if the notation gives one."""
        return self.pattern.parameter if isinstance(self.pattern, FunctionType) else None

    @property
    def places(self) -> int:
        """The number of elements in the parameter, or 0 unless the notation makes it a struct."""
        return len(self.parameter) if isinstance(self.parameter, StructType) else 0

    def instantiate(self, argument: Type | None) -> FunctionType:
        """Returns the function's type when it is called on an `argument` of this type."""
        if self.rule is not None:
            given = to_type(self.rule(argument))
            return given if isinstance(given, FunctionType) else FunctionType(argument, given)
        if not isinstance(self.pattern, FunctionType):
            raise TypeError(f"A value of type {self.pattern} cannot be called.")
        if self.parameter is None or argument is None:
            if self.parameter is not argument:
                expected = self.parameter or "no argument"
                raise TypeError(f"Expected {expected}, but got {argument or 'no argument'}.")
            return self.pattern
        bindings = unify(self.parameter, argument)
        self._check_constraints(bindings)
        return FunctionType(*(substitute(part, bindings) for part in self.pattern.children()))

    def check_value(self, spec: Type) -> None:
        """Raises TypeError unless a value with this signature may be used as one of type `spec`."""
        if self.pattern is None:
            raise TypeError("A signature that is a rule is that of a function.")
        bindings: dict[str, Type] = {}
        collect_bindings(self.pattern, spec, bindings)
        spec.check_assignable_from(substitute(self.pattern, bindings), "the value")
        self._check_constraints(bindings)

    def _check_constraints(self, bindings: Mapping[str, Type]) -> None:
        for label, constraint in self.constraints.items():
            if not all(_CONSTRAINTS[word](bindings[label]) for word in _words(constraint)):
                raise TypeError(f"Expected tensors ({constraint}), but got {bindings[label]}.")

    def __str__(self) -> str:
        if self.pattern is None:
            return "(typed by a rule)"
        limits = " and ".join(f"{label}: {words}" for label, words in self.constraints.items())
        return f"{self.pattern} with {limits}" if limits else str(self.pattern)
