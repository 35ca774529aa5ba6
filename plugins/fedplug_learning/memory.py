"""Refuses sizes that cannot fit, since the system would kill the process with no explanation."""

import os


def check_fits_in_memory(size: int, what: str, remedy: str) -> None:
    """Raises if `size` bytes are more than this machine has, where that is known."""
    if not hasattr(os, "sysconf"):
        return
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > installed:
        raise ValueError(
            f"{what} would need about {size >> 30:,} GiB of memory, "
            f"and this machine has {installed >> 30:,} GiB. {remedy}"
        )
