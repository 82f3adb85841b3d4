"""Thread-local limits on PyTorch's thread count, since ``torch.set_num_threads`` is global."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from .._runtime.extras import import_extra
from .._runtime.parallel import threads_for_this_batch
from .._runtime.threads import openmp_threads, usable_threads


@contextmanager
def limited_threads() -> Iterator[None]:
    """Let PyTorch use only this batch's share of the cores."""
    import_extra("torch", "network").get_num_threads()  # a thread's first call resets its limits
    count, limit_mkl = usable_threads(threads_for_this_batch()), _mkl_limiter()
    before = limit_mkl(count)
    try:
        with openmp_threads(count):
            yield
    finally:
        limit_mkl(before)


@cache
def _mkl_limiter() -> Callable[[int], int]:
    """MKL's thread-local setter: after ``torch.set_num_threads``, MKL ignores OpenMP's limit."""
    library = ctypes.CDLL(import_extra("torch", "network")._C.__file__)
    return getattr(library, "MKL_Set_Num_Threads_Local", lambda count: count)  # Arm has no MKL
