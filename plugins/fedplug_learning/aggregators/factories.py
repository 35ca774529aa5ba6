"""The two kinds of aggregation factory."""

import abc

import fedplug as fp
from fedplug.templates import AggregationProcess


class _Factory:
    @property
    def is_private(self) -> bool:
        """Whether everything that its processes return is differentially private."""
        return False


class UnweightedAggregationFactory(_Factory, abc.ABC):
    """Makes an aggregation of the clients' values, for a given type of value."""

    @abc.abstractmethod
    def create(self, value_type: fp.Type) -> AggregationProcess:
        """Returns a process whose `next` takes a state and values of the unplaced `value_type`."""


class WeightedAggregationFactory(_Factory, abc.ABC):
    """Makes an aggregation in which each client's value has a weight."""

    @abc.abstractmethod
    def create(self, value_type: fp.Type, weight_type: fp.Type) -> AggregationProcess:
        """Returns a process whose `next` takes a state, values and scalar weights."""


AggregationFactory = UnweightedAggregationFactory | WeightedAggregationFactory


def check_unweighted(factory: object, name: str) -> UnweightedAggregationFactory:
    """Returns the argument `name`, which must take no weights."""
    if not isinstance(factory, UnweightedAggregationFactory):
        raise TypeError(
            f"`{name}` must be an UnweightedAggregationFactory, not {type(factory).__name__}."
        )
    return factory
