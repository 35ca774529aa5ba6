"""Help with testing plugins. A check raises an AssertionError that names the broken law."""

from typing import TYPE_CHECKING

from fedplug.support.lazy import resolve
from fedplug.testing.installing import plugins

__all__ = ["check_intrinsic", "check_pass", "check_strategy", "plugins"]

# Every program imports this package, and few run a check.
_MODULES = {"check_intrinsic": "intrinsics", "check_pass": "passes", "check_strategy": "strategies"}

if TYPE_CHECKING:
    from fedplug.testing.intrinsics import check_intrinsic
    from fedplug.testing.passes import check_pass
    from fedplug.testing.strategies import check_strategy
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve(f"{__name__}.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
