"""The standard passes, one to a file."""

from fedplug_passes import inline_calls, lower_intrinsics, remove_unused_locals
from fedplug_passes.registration import pack

__all__ = ["inline_calls", "lower_intrinsics", "pack", "remove_unused_locals"]
