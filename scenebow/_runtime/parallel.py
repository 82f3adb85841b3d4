"""Parallel maps: over batches on any joblib backend, and over shared arrays on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from itertools import chain, islice
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from .threads import single_threaded_blas

_LARGEST_BATCH, _LEAST_SHRUNK_BATCH = 32, 4
_BATCHES_PER_ROUND = 16
_SINGLE_ITEM_JOBS: ContextVar[int | None] = ContextVar("n_jobs of a lone item", default=1)


def count_workers(n_jobs: int | None) -> int:
    """The effective number of workers for `n_jobs`, under any ``joblib.parallel_config``."""
    # joblib itself drops a configured n_jobs when a call prefers threads.
    n_jobs = n_jobs or get_active_backend()[1] or get_active_backend()[0].default_n_jobs
    return get_active_backend(prefer="threads")[0].effective_n_jobs(n_jobs)


def map_in_batches(
    function: Callable[[Sequence[Any]], list[Any]], items: Sequence[Any], n_jobs: int | None
) -> Iterator[Any]:
    """Yield the items of each ``function(batch)`` in order. Processes get `function` each time."""
    if len(items) == 1:
        return iter(_run_single(function, items, n_jobs))
    n_workers = count_workers(n_jobs)
    batches, run = _batches(items, n_workers), partial(_run_batch, function)
    return chain.from_iterable(
        map(run, batches) if n_workers == 1 else _in_pool(run, batches, n_workers)
    )


def _batches(items: Sequence[Any], n_workers: int) -> Iterator[Sequence[Any]]:
    """Runs of the items. For several workers the last ones shrink, so that all finish together."""
    start, size = 0, max(1, min(_LARGEST_BATCH, len(items) // (4 * n_workers)))
    while start < len(items):
        if n_workers > 1:
            size = min(size, max(_LEAST_SHRUNK_BATCH, (len(items) - start) // (2 * n_workers)))
        yield items[start : start + size]
        start += size


def threads_for_this_batch() -> int:
    """The threads that this batch may use: 1, or all of `n_jobs` if the call has a single item."""
    n_jobs = _SINGLE_ITEM_JOBS.get()
    return 1 if n_jobs == 1 else min(count_workers(n_jobs), joblib.cpu_count())


def _run_single(function: Callable[[Any], Any], batch: Sequence[Any], n_jobs: int | None) -> Any:
    token = _SINGLE_ITEM_JOBS.set(n_jobs)
    try:
        return _run_batch(function, batch)
    finally:
        _SINGLE_ITEM_JOBS.reset(token)


def _in_pool(run: Callable[[Any], Any], batches: Iterable[Any], n_workers: int) -> Iterator[Any]:
    streams = get_active_backend(prefer="threads")[0].supports_return_generator
    pool = joblib.Parallel(
        n_workers, prefer="threads", batch_size=1, return_as="generator" if streams else "list"
    )
    with single_threaded_blas():  # here too, as only the caller may be allowed to change it
        calls = (joblib.delayed(run)(batch) for batch in batches)
        if streams:
            yield from pool(calls)
        while some := list(islice(calls, _BATCHES_PER_ROUND * n_workers)):  # to bound memory
            yield from pool(some)


def _run_batch(function: Callable[[Any], Any], batch: Sequence[Any]) -> list[Any]:
    with single_threaded_blas():
        return function(batch)


def map_threads(
    function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int | None
) -> Iterator[Any]:
    """Yield ``function(item)`` in order, from threads of this process whatever the backend."""
    n_workers = min(count_workers(n_jobs), len(items), joblib.cpu_count()) if items[1:] else 1
    if n_workers == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_workers)  # joblib polls for results, which costs 10 ms a call
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
