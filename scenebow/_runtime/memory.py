"""How much more memory this process can take."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_ALWAYS_FITS = 2**25  # bytes
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_room(n_rows: int, width: int, n_others: int = 0) -> None:
    """Refuse at once float32 rows that cannot fit in memory, beside some others of their length."""
    needed = 4 * (n_rows + n_others) * width
    if needed > _ALWAYS_FITS and needed > (free := memory_ceiling()):
        others = f", with {n_others:,} more for the model," * bool(n_others)
        raise MemoryError(
            f"{n_rows:,} rows of {width:,} features{others} need {needed / 1e9:.1f} GB, and at "
            f"most {free / 1e9:.1f} GB are free. That holds {free // (4 * width):,.0f} such rows, "
            f"or all of them at {free // (4 * (n_rows + n_others)):,.0f} features. Start a "
            "dask.distributed.Client() and pass dask.bag.from_sequence(paths), which keeps the "
            "rows on disk. Or use shorter rows: a smaller preset, vocab_size or pyramid."
        )


def free_memory() -> float:
    """The bytes that can be taken without swapping, for work that has a leaner alternative."""
    return max(min(psutil.virtual_memory().available, _group_limit() - _own_memory()), 0)


def memory_ceiling() -> float:
    """The bytes past which a job is sure to fail, even if all other processes end."""
    if sys.platform == "linux":  # other systems grow their swap as they need it
        with suppress(OSError, RuntimeError):
            memory = min(psutil.virtual_memory().total, _group_limit())
            return max(memory + psutil.swap_memory().total - _own_memory(), 0)
    return math.inf


def _own_memory() -> int:
    """Without mapped files, which the system can drop."""
    used = psutil.Process().memory_info()
    return used.rss - getattr(used, "shared", 0)


def _group_limit() -> float:
    """A container's or a batch job's limit, which psutil does not see."""
    limit = math.inf
    for file in _limit_files():
        with suppress(OSError, ValueError):  # there is none, or it is "max"
            limit = min(limit, int(file.read_bytes()))
    return limit


def _limit_files() -> Iterator[Path]:
    """Those of this process's control group and all above it, under cgroups v2 and v1."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                if not controllers:
                    yield _GROUPS / group / "memory.max"
                elif "memory" in controllers.split(","):
                    yield _GROUPS / "memory" / group / "memory.limit_in_bytes"
