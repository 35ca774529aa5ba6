"""A process whose state holds an estimate."""

from fedplug.templates.iterative import IterativeProcess, signature
from fedplug.tracing import Computation, federated_computation
from fedplug.types import FunctionType


class EstimationProcess(IterativeProcess):
    """An iterative process with a `report`, which reads an estimate off the state."""

    def __init__(
        self,
        initialize_fn: Computation,
        next_fn: Computation,
        report_fn: Computation,
        next_is_multi_arg: bool | None = None,
    ) -> None:
        super().__init__(initialize_fn, next_fn, next_is_multi_arg)
        report = signature(report_fn, "report_fn")
        FunctionType(self.state_type, report.result).check_assignable_from(report, "`report_fn`")
        self._report = report_fn
        self._next_is_multi_arg = next_is_multi_arg

    @property
    def report(self) -> Computation:
        """The computation from a state to the estimate."""
        return self._report

    def map(self, map_fn: Computation) -> "EstimationProcess":
        """Returns the same process, with `map_fn` called on each estimate."""
        signature(map_fn, "map_fn")
        report = federated_computation(lambda state: map_fn(self.report(state)), self.state_type)
        return EstimationProcess(self.initialize, self.next, report, self._next_is_multi_arg)
