"""The standard intrinsics, and the syntax that rests on them."""

from fedplug_intrinsics import api, syntax
from fedplug_intrinsics.registration import pack

__all__ = ["pack", "syntax"]

for _name in api.__all__:
    pack.export(_name, getattr(api, _name))
pack.export("samples", "fedplug_intrinsics.samples")
