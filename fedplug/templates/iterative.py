"""The process that all others build on."""

from fedplug.tracing import Computation
from fedplug.types import FunctionType, StructType, Type, TypeNotAssignableError


class IterativeProcess:
    """A state that `initialize` makes, and that each call of `next` takes and returns anew.

    The state is all of `next`'s parameter or its first element, and likewise of its result.
    `next_is_multi_arg` settles which for the parameter, where both would fit.
    """

    def __init__(
        self,
        initialize_fn: Computation,
        next_fn: Computation,
        next_is_multi_arg: bool | None = None,
    ) -> None:
        start, step = signature(initialize_fn, "initialize_fn"), signature(next_fn, "next_fn")
        if start.parameter is not None:
            raise TypeError(f"`initialize_fn` must take no argument, but takes {start.parameter}.")
        if step.parameter is None:
            raise TypeError(f"`next_fn` must take the state, {start.result}, but takes nothing.")
        if next_is_multi_arg and not _first(step.parameter):
            raise TypeError(
                f"`next_fn` must take the state and further arguments, but takes {step.parameter}."
            )
        whole = [] if next_is_multi_arg else [step.parameter]
        first = [] if next_is_multi_arg is False else _first(step.parameter)
        self._state_type, _ = _fitting(
            [(state, start.result) for state in whole + first],
            "`next_fn` must take, as its first argument, the state that `initialize_fn` returns.",
        )
        _fitting(
            [(self._state_type, state) for state in [step.result, *_first(step.result)]],
            "`next_fn` must return, as its first result, a state that it can take again.",
        )
        self._initialize = initialize_fn
        self._next = next_fn

    @property
    def initialize(self) -> Computation:
        """The computation of no argument that returns the first state."""
        return self._initialize

    @property
    def next(self) -> Computation:
        """The computation of one round."""
        return self._next

    @property
    def state_type(self) -> Type:
        """The type of the state, as `next` takes it."""
        return self._state_type


def signature(function: object, name: str) -> FunctionType:
    """Returns the type of the argument `name`, which must be a computation."""
    if not isinstance(function, Computation):
        raise TypeError(
            f"`{name}` must be a Computation, not {type(function).__name__}. "
            "Decorate it, and give its parameter types."
        )
    return function.type_signature


def _first(spec: Type) -> list[Type]:
    return list(spec)[:1] if isinstance(spec, StructType) else []


def _fitting(readings: list[tuple[Type, Type]], rule: str) -> tuple[Type, Type]:
    """Returns the first pair whose first type is assignable from its second."""
    problems = []
    for target, source in readings:
        try:
            target.check_assignable_from(source, "the state")
            return target, source
        except TypeNotAssignableError as error:
            problems.append(str(error))
    raise TypeNotAssignableError(f"{rule} {' Or, taking the first element: '.join(problems)}")
