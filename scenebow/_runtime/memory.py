"""How much more memory this process can take."""

from contextlib import suppress
from pathlib import Path

import psutil

# A container's limit, under cgroups v2 and v1. psutil sees only the host's memory.
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory() -> int:
    """The available bytes. Swap counts, since work that fits there is slow but does finish."""
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    for limit in _LIMITS:
        with suppress(OSError, ValueError):  # there is none, or it is "max"
            free = min(free, int(Path(limit).read_bytes()) - psutil.Process().memory_info().rss)
    return max(free, 0)
