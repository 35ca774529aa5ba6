"""The functions that this plugin adds to the `fedplug` module."""

from fedplug_intrinsics.aggregation import federated_aggregate
from fedplug_intrinsics.extremes import federated_max, federated_min
from fedplug_intrinsics.generic import generic_divide, generic_multiply, generic_plus, generic_zero
from fedplug_intrinsics.mapping import federated_apply, federated_map, federated_map_all_equal
from fedplug_intrinsics.placing import (
    federated_broadcast,
    federated_collect,
    federated_eval,
    federated_value,
)
from fedplug_intrinsics.secure import (
    federated_secure_modular_sum,
    federated_secure_sum,
    federated_secure_sum_bitwidth,
)
from fedplug_intrinsics.selecting import federated_secure_select, federated_select
from fedplug_intrinsics.sequences import sequence_map, sequence_reduce, sequence_sum
from fedplug_intrinsics.sums import federated_mean, federated_sum
from fedplug_intrinsics.zipping import federated_zip

__all__ = [
    "federated_aggregate",
    "federated_apply",
    "federated_broadcast",
    "federated_collect",
    "federated_eval",
    "federated_map",
    "federated_map_all_equal",
    "federated_max",
    "federated_mean",
    "federated_min",
    "federated_secure_modular_sum",
    "federated_secure_select",
    "federated_secure_sum",
    "federated_secure_sum_bitwidth",
    "federated_select",
    "federated_sum",
    "federated_value",
    "federated_zip",
    "generic_divide",
    "generic_multiply",
    "generic_plus",
    "generic_zero",
    "sequence_map",
    "sequence_reduce",
    "sequence_sum",
]
