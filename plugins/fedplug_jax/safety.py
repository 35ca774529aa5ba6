"""Reads off a StableHLO module whether it does anything besides computing its result."""

import re
from typing import Any

import attrs
from jax.extend.mlir import ir as mlir

from fedplug.extend import Effect

_DIALECTS = frozenset(["builtin", "chlo", "func", "sdy", "shape", "stablehlo"])
_HOST_OPS = frozenset(f"stablehlo.{name}" for name in ("infeed", "outfeed", "recv", "send"))
# The targets that JAX's export keeps stable, less those that carry code of their own (Pallas
# kernels and TensorFlow functions), and the markers that StableHLO's own passes leave.
_PLAIN_TARGETS = re.compile(
    r"""
    lapack_[sdcz][a-z]+_ffi | (cu|hip)solver_[a-z]+_ffi | cusparse_gtsv2_ffi
    | (cu|hip)_(threefry2x32_ffi|lu_pivots_to_permutation)
    | Sharding | SPMDFullToShardShape | SPMDShardToFullShape | annotate_device_placement
    | Eigh | Qr | ProductOfElementaryHouseholderReflectors | LuDecomposition | ApproxTopK | TopK
    | AllocateBuffer | shape_assertion | mhlo\.(erf|tan|topk)
    | stablehlo\.dynamic_(approx_top_k|reduce_window|rng_bit_generator|top_k)
    """,
    re.VERBOSE,
)


@attrs.frozen
class Findings:
    """What could do I/O or call Python, and the effect of a call."""

    unsafe_ops: tuple[str, ...]
    effect: Effect


def examine(module: Any) -> Findings:
    """Looks at every op of a module, in all its functions and regions."""
    unsafe, stateful, pending = set(), False, [module.operation]
    while pending:
        op = pending.pop()
        pending += [inner.operation for region in op.regions for block in region for inner in block]
        if op.name == "stablehlo.custom_call":
            target = mlir.StringAttr(op.attributes["call_target_name"]).value
            if not _PLAIN_TARGETS.fullmatch(target):
                unsafe.add(target)
        elif op.name in _HOST_OPS or op.name.partition(".")[0] not in _DIALECTS:
            unsafe.add(op.name)
        # Unlike `jax.random`, this op draws from a state that XLA keeps.
        stateful |= op.name == "stablehlo.rng"
    return Findings(tuple(sorted(unsafe)), Effect.UNKNOWN if unsafe or stateful else Effect.NONE)
