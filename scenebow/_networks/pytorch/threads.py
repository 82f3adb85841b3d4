"""Thread-local limits on PyTorch's thread count, since ``torch.set_num_threads`` is global."""

import ctypes
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..._runtime.parallel import threads_for_this_batch
from ..._runtime.threads import openmp_threads
from ..libraries import library


def run_on_own_cores(function: Callable[[], Any]) -> Any:
    """Call `function` with PyTorch held to this batch's share of the cores."""
    count = threads_for_this_batch()
    limited = limited_threads(count)(function)
    return limited() if count == 1 else _pool_of(os.getpid()).submit(limited).result()


@cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    """Threads that were started in this process, and that keep their OpenMP teams between calls.

    GNU OpenMP has a team for each calling thread. After a fork, the main thread's team is gone, and
    it would wait for ever.
    """
    return ThreadPoolExecutor()


@contextmanager
def limited_threads(count: int = 1) -> Iterator[None]:
    """Let PyTorch use this many threads, in the calling thread only."""
    library("torch").get_num_threads()  # a thread's first call resets its limits
    limit_mkl = _mkl_limiter()
    before = limit_mkl(count)
    try:
        with openmp_threads(count):
            yield
    finally:
        limit_mkl(before)


@cache
def _mkl_limiter() -> Callable[[int], int]:
    """MKL's thread-local setter: after ``torch.set_num_threads``, MKL ignores OpenMP's limit."""
    compiled = ctypes.CDLL(library("torch")._C.__file__)
    return getattr(compiled, "MKL_Set_Num_Threads_Local", lambda count: count)  # Arm has no MKL
