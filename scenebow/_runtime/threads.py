"""Limits on the threads that BLAS and OpenMP start by themselves."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries(user_api: str) -> ThreadpoolController:
    """The loaded ``"blas"`` or ``"openmp"`` libraries; finding them takes milliseconds."""
    return ThreadpoolController().select(user_api=user_api)


def openmp_threads(count: int) -> AbstractContextManager[Any]:
    """Limit PyTorch's OpenMP. It must be imported first, as libraries are found only once."""
    return _libraries("openmp").limit(limits=count)


class _SharedLimit:
    """A reference-counted limit of one BLAS thread, since BLAS's limit is usually process-wide."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        blas = _libraries("blas")
        with self.lock:
            first = not self.holders
            if first:
                self.limit = blas.limit(limits=1)
                _release_ownership(blas)
            self.holders += 1
        try:
            with nullcontext() if first else blas.limit(limits=1):  # some limits are per thread
                yield
        finally:
            with self.lock:
                self.holders = max(self.holders - 1, 0)
                if not self.holders:
                    self.limit.restore_original_limits()
                    _release_ownership(blas)

    def reset_after_fork(self) -> None:
        """Drop the lock and the limit: a forked child has none of the threads that held them."""
        if self.holders:
            self.limit.restore_original_limits()
        self.lock, self.holders = threading.Lock(), 0


def _release_ownership(blas: ThreadpoolController) -> None:
    """Let other threads set limits: threadpoolctl ignores them until the owner exits a `with`."""
    with blas.limit():
        pass


# Serial work is limited too, so that sums round identically for every n_jobs.
single_threaded_blas = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded_blas.reset_after_fork)
