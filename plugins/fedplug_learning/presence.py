"""The intrinsic that drops the clients that are left out from a collection of their values."""

from typing import Any

from fedplug.extend import CallContext, Effect
from fedplug_learning.registration import pack

# A `tf.data` filter would do the same, but it costs more for each client than training does.
sequence_present = pack.declare(
    "sequence_present",
    "<float32*,T*> -> T*",
    effect=Effect.NONE,
    doc="Keeps the values whose flag of absence is 0, or all of them if there are none.",
)


@pack.implementation(sequence_present)
def _present(context: CallContext, flags: Any, sequence: Any) -> list[Any]:
    rows = list(sequence)
    # With nobody present, everybody's zeros stay, since a median of nothing is an error.
    return [row for absent, row in zip(flags, rows, strict=True) if not absent] or rows
