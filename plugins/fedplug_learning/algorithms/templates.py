"""`fedplug.learning.templates`: the process that every algorithm returns."""

from typing import Any, NamedTuple

import fedplug as fp
from fedplug_learning.missing import explaining

__all__ = ["LearningAlgorithmState", "LearningProcess", "LearningProcessOutput"]
__getattr__ = explaining("learning.templates")


class LearningProcessOutput(NamedTuple):
    """What a round returns."""

    state: Any
    metrics: Any


class LearningAlgorithmState(NamedTuple):
    """The model, and the state of each part of a round."""

    global_model_weights: Any
    distributor: Any
    client_work: Any
    aggregator: Any
    finalizer: Any


class LearningProcess(fp.templates.IterativeProcess):
    """A process whose `next` takes the state and the clients' data, and whose state has a model.

    The computations that get and set parts of the state take it without its placement.
    """

    def __init__(
        self,
        initialize_fn: fp.Computation,
        next_fn: fp.Computation,
        get_model_weights: fp.Computation,
        set_model_weights: fp.Computation,
        *,
        get_hparams_fn: fp.Computation | None = None,
        set_hparams_fn: fp.Computation | None = None,
    ) -> None:
        super().__init__(initialize_fn, next_fn, next_is_multi_arg=True)
        state = _state_of_round(next_fn.type_signature)
        _check_accessors(state, get_model_weights, set_model_weights, "model_weights")
        get_hparams_fn = get_hparams_fn or fp.federated_computation(lambda _: {}, state)
        set_hparams_fn = set_hparams_fn or fp.federated_computation(lambda s, _: s, state, {})
        _check_accessors(state, get_hparams_fn, set_hparams_fn, "hparams_fn")
        self.get_model_weights, self.set_model_weights = get_model_weights, set_model_weights
        self.get_hparams, self.set_hparams = get_hparams_fn, set_hparams_fn


def _state_of_round(spec: fp.FunctionType) -> fp.Type:
    assert isinstance(spec.parameter, fp.StructType)
    match list(spec.parameter):
        case [
            fp.FederatedType(placement=fp.SERVER) as state,
            fp.FederatedType(placement=fp.CLIENTS),
        ]:
            if isinstance(spec.result, fp.StructType) and spec.result.names == ("state", "metrics"):
                return state.member
    raise TypeError(
        "`next_fn` must take the state at the server and data at the clients, and return a "
        f"`LearningProcessOutput`, but its type is {spec}."
    )


def _check_accessors(state: fp.Type, getter: object, setter: object, name: str) -> None:
    if not (isinstance(getter, fp.Computation) and isinstance(setter, fp.Computation)):
        raise TypeError(f"`get_{name}` and `set_{name}` must be computations.")
    part = getter.type_signature.result
    fp.FunctionType(state, part).check_assignable_from(getter.type_signature, f"`get_{name}`")
    expected = fp.FunctionType(fp.StructType([state, part]), state)
    expected.check_assignable_from(setter.type_signature, f"`set_{name}`")
