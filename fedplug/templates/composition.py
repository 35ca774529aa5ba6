"""Makes one measured process out of several."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from fedplug.templates.measured import MeasuredProcess, MeasuredProcessOutput
from fedplug.tracing import Value, federated_computation, to_value
from fedplug.types import (
    SERVER,
    FederatedType,
    StructType,
    Type,
    leaves,
    to_type,
    without_placements,
)


def chain_measured_processes(measured_processes: Mapping[str, MeasuredProcess]) -> MeasuredProcess:
    """Returns the process that gives each one's result to the next, and returns the last result."""
    parts = _Parts(measured_processes)

    def chained(state: Value, values: Value) -> MeasuredProcessOutput:
        outputs = []
        for name, process in measured_processes.items():
            parts.value_types[name].check_assignable_from(
                values.type_signature, f"the value for {name!r}"
            )
            outputs.append(process.next(state[name], values))
            values = outputs[-1].result
        return parts.output(outputs, values)

    first, *_ = parts.value_types.values()
    return MeasuredProcess(
        parts.initialize, federated_computation(chained, parts.state_type, first)
    )


def concatenate_measured_processes(
    measured_processes: Mapping[str, MeasuredProcess],
) -> MeasuredProcess:
    """Returns the process that runs each one on the value of its name, and returns every result."""
    parts = _Parts(measured_processes)

    def concatenated(state: Value, values: Value) -> MeasuredProcessOutput:
        outputs = [p.next(state[name], values[name]) for name, p in measured_processes.items()]
        return parts.output(outputs, parts.named(output.result for output in outputs))

    step = federated_computation(concatenated, parts.state_type, parts.value_types)
    return MeasuredProcess(parts.initialize, step)


class _Parts:
    """Named processes, whose states and measurements are each kept as one struct at the server."""

    def __init__(self, processes: Mapping[str, MeasuredProcess]) -> None:
        if not processes:
            raise ValueError("Give at least one process.")
        self._names = list(processes)
        self.value_types = self.named(_value_type(*pair) for pair in processes.items())
        self.state_type = _zipped_type(
            to_type(self.named(p.state_type for p in processes.values()))
        )
        self.initialize = federated_computation(
            lambda: self._zipped(process.initialize() for process in processes.values())
        )

    def named(self, items: Iterable[Any]) -> dict[str, Any]:
        return collections.OrderedDict(zip(self._names, items, strict=True))

    def _zipped(self, values: Iterable[Value]) -> Value:
        struct = to_value(self.named(values))
        return to_value(struct, _zipped_type(struct.type_signature))

    def output(self, outputs: list[Value], result: Any) -> MeasuredProcessOutput:
        state = self._zipped(output.state for output in outputs)
        measurements = self._zipped(output.measurements for output in outputs)
        return MeasuredProcessOutput(state, result, measurements)


def _value_type(name: str, process: object) -> Type:
    if not isinstance(process, MeasuredProcess):
        raise TypeError(f"{name!r} must be a MeasuredProcess, not {type(process).__name__}.")
    parameter = process.next.type_signature.parameter
    if not isinstance(parameter, StructType) or len(parameter) != 2:
        raise TypeError(f"{name!r} must take a state and one value, but takes {parameter}.")
    return parameter[1]


def _zipped_type(spec: Type) -> Type:
    if any(getattr(leaf, "placement", None) is not SERVER for leaf in leaves(spec)):
        raise TypeError(f"States and measurements must all be at SERVER, but these are {spec}.")
    return FederatedType(without_placements(spec), SERVER)
