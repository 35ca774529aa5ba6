"""The standard passes, one to a file."""

from fedplug_passes import (
    dedupe_calls,
    fuse_federated_maps,
    inline_locals,
    lower_intrinsics,
    merge_aggregations,
    remove_lambdas_and_blocks,
    remove_unused_locals,
    split_by_intrinsic,
    strip_placement,
    uniquify_names,
)
from fedplug_passes.registration import pack

__all__ = [
    "dedupe_calls",
    "fuse_federated_maps",
    "inline_locals",
    "lower_intrinsics",
    "merge_aggregations",
    "pack",
    "remove_lambdas_and_blocks",
    "remove_unused_locals",
    "split_by_intrinsic",
    "strip_placement",
    "uniquify_names",
]
