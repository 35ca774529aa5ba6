"""Pairs of computations that make a stateful process, with their types checked."""

from fedplug.templates.aggregation import AggregationProcess
from fedplug.templates.composition import chain_measured_processes, concatenate_measured_processes
from fedplug.templates.estimation import EstimationProcess
from fedplug.templates.iterative import IterativeProcess
from fedplug.templates.measured import MeasuredProcess, MeasuredProcessOutput

__all__ = [
    "AggregationProcess",
    "EstimationProcess",
    "IterativeProcess",
    "MeasuredProcess",
    "MeasuredProcessOutput",
    "chain_measured_processes",
    "concatenate_measured_processes",
]
