"""A process that brings the clients' values to the server."""

from typing import cast

from fedplug.templates.measured import MeasuredProcess
from fedplug.tracing import Computation
from fedplug.types import CLIENTS, SERVER, FederatedType, StructType, leaves


class AggregationProcess(MeasuredProcess):
    """A measured process whose `next` takes a state at the server, then values at the clients.

    Its state, result and measurements are each one value at the server.
    """

    def __init__(self, initialize_fn: Computation, next_fn: Computation) -> None:
        super().__init__(initialize_fn, next_fn, next_is_multi_arg=True)
        # The base classes have checked that both are structs.
        parameter, output = cast("tuple[StructType, ...]", next_fn.type_signature.children())
        if len(parameter) < 2:
            raise TypeError(f"`next_fn` must take a state and a value, but takes {parameter}.")
        for what, spec, placement in (
            ("The state", initialize_fn.type_signature.result, SERVER),
            ("The value that `next_fn` takes", parameter[1], CLIENTS),
            ("The `result` of `next_fn`", output["result"], SERVER),
            ("The `measurements` of `next_fn`", output["measurements"], SERVER),
        ):
            if not (isinstance(spec, FederatedType) and spec.placement is placement):
                raise TypeError(f"{what} must be one value at {placement}, but has type {spec}.")
        for leaf in leaves(parameter):
            if not isinstance(leaf, FederatedType):
                raise TypeError(f"Every argument of `next_fn` must be placed, but one is {leaf}.")
        self._is_weighted = len(parameter) == 3

    @property
    def is_weighted(self) -> bool:
        """Whether `next` takes a third argument, the weights."""
        return self._is_weighted
