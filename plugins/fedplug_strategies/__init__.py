"""The strategies that run on one machine."""

from fedplug_strategies.compiled import fusion, lifting
from fedplug_strategies.registration import pack

__all__ = ["fusion", "lifting", "pack"]

_FUSING = ["lower-intrinsics", "remove-lambdas-and-blocks", "fuse-client-stages", "lift-folds"]

pack.strategy("reference", "fedplug_strategies.reference:Reference", dry_run=True)
pack.strategy(
    "compiled", "fedplug_strategies.compiled.strategy:Compiled", passes=_FUSING, dry_run=True
)
pack.strategy("composing", "fedplug_strategies.composing:Composing", passes=_FUSING, dry_run=True)
