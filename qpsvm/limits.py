"""Refuse work that cannot fit in memory, before starting it."""

from contextlib import suppress
from pathlib import Path

from formulations.errors import InputError

# Below this, asking the system would cost more than the work.
_ALWAYS_FITS = 64 << 20
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_MOST_FEATURES = 2**31 - 1
_BYTES_PER_FEATURE = 128  # a solve keeps several dense vectors of this length, and reports one


def usable_memory() -> int:
    """Bytes this process can still take: the least of free memory and any cap set on it."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    with suppress(OSError, ValueError):  # no container, or one whose limit reads "max"
        room.append(int(_CGROUP_LIMIT.read_text()) - used.rss)
    return max(0, int(min(room)))


def fits_in_memory(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= usable_memory()


def require_memory(size: float, what: str, instead: str) -> None:
    """Refuse `what` if its `size` in bytes cannot be had, and say what to use `instead`."""
    if not fits_in_memory(size):
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory and "
            f"{usable_memory() / 1e9:,.1f} GB is free: {instead}"
        )


def require_width(width: int, what: str) -> None:
    """Refuse a sparse matrix whose θ could not be held, however few its entries."""
    instead = "renumber the features that occur from 1, or hash them into fewer"
    if width > _MOST_FEATURES:
        raise InputError(
            f"{what} means a θ of {8 * width // 10**9:,} GB, and the limit is "
            f"{_MOST_FEATURES:,} features: {instead}"
        )
    require_memory(_BYTES_PER_FEATURE * width, what, instead)
