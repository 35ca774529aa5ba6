"""What passes rest on: their order, lowering and effects. The passes themselves are plugins."""

from fedplug.compiler.effects import Effects
from fedplug.compiler.lowering import lower
from fedplug.compiler.passes import run_passes

__all__ = ["Effects", "lower", "run_passes"]
