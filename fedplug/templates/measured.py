"""A process whose rounds give a result and measurements."""

from typing import Any

import attrs

from fedplug.templates.iterative import IterativeProcess, signature
from fedplug.tracing import Computation
from fedplug.types import StructType


@attrs.frozen(eq=False)
class MeasuredProcessOutput:
    """The next state, what the round made for other code, and what it reports to people."""

    state: Any
    result: Any
    measurements: Any


class MeasuredProcess(IterativeProcess):
    """An iterative process whose `next` returns a `MeasuredProcessOutput`."""

    def __init__(
        self,
        initialize_fn: Computation,
        next_fn: Computation,
        next_is_multi_arg: bool | None = None,
    ) -> None:
        output = signature(next_fn, "next_fn").result
        if not (
            isinstance(output, StructType) and output.python_container is MeasuredProcessOutput
        ):
            raise TypeError(f"`next_fn` must return a MeasuredProcessOutput, but returns {output}.")
        super().__init__(initialize_fn, next_fn, next_is_multi_arg)
        self.state_type.check_assignable_from(output["state"], "the state that `next_fn` returns")
