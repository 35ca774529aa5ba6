"""The pass `lift-folds`."""

import functools
import logging

from fedplug import SequenceType, ir
from fedplug.extend import Effect, Effects, registry
from fedplug.types import contains
from fedplug_strategies.compiled.stage import federated_stage
from fedplug_strategies.registration import pack

logger = logging.getLogger("fedplug.lifting")


@pack.compiler_pass("lift-folds", phase="fuse", after="fuse-client-stages")
def lift_folds(node: ir.Node) -> ir.Node:
    """In a stage, turns a payload's own loop over a sequence into a `sequence_reduce`."""
    split = functools.cache(_split)

    def lifted(part: ir.Node) -> ir.Node:
        takes_sequence = isinstance(part, ir.Compiled) and contains(
            part.type_signature, SequenceType
        )
        return split(part, ir.payload_names(part)) if takes_sequence else part

    def in_stage(call: ir.Node) -> ir.Node:
        if ir.called_uri(call) != federated_stage.uri or not _may_be_fused(call):
            return call
        return ir.transform_postorder(call, lifted)

    result = ir.transform_postorder(node, in_stage)
    return node if result is node else ir.inline(result)


def _may_be_fused(stage: ir.Node) -> bool:
    """An interpreter would call a payload for each element, which is slower than one for all."""
    payloads, effects = [n for n in ir.walk(stage) if isinstance(n, ir.Compiled)], Effects()
    return (
        len({payload.backend for payload in payloads}) == 1
        and not any(contains(payload.type_signature.result, SequenceType) for payload in payloads)
        and Effect.UNKNOWN not in map(effects.of_calling, payloads)
    )


def _split(payload: ir.Compiled, names: object) -> ir.Node:
    backend = registry().backends[payload.backend].backend
    if not hasattr(backend, "split_fold"):
        return payload
    try:
        function: ir.Node = backend.split_fold(payload)
    except Exception as error:  # Whatever a backend cannot take apart, it can run whole.
        logger.debug("The computation %s keeps its own loop: %s.", payload.name, error)
        return payload
    return function
