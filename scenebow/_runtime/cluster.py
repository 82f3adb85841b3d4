"""Work on Dask collections, where it stays on the workers. Dask is imported only if X is one."""

import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial, wraps
from itertools import chain
from typing import Any, Self
from uuid import uuid4

import numpy as np

from .._loops.arrays import Indices
from .threads import single_threaded_blas

type Lazy = Any  # a dask.delayed object
_BATCH_SIZE = 32  # items that are picked out
_FAN_IN = 4
_PART_ITEMS, _PART_BYTES = 512, 2**25
# In bytes. A larger gap would take chunks of rows too, and keep their memory once they spill.
_HEAP_ROOM, _HEAP_PIECE = 6 * 2**20, 2**16


def is_bag(X: Any) -> bool:
    """Whether X is a ``dask.bag.Bag``."""
    return isinstance(X, getattr(sys.modules.get("dask.bag"), "Bag", ()))


def is_dask_array(X: Any) -> bool:
    """Whether X is a ``dask.array.Array``."""
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def on_client(values: Any) -> Any:
    """Labels or weights, computed if they are a Dask collection."""
    return values.compute() if hasattr(values, "__dask_graph__") else values


def map_lazily(
    function: Callable[..., Any], *arguments: Iterable[Any], direction: int = 0
) -> list[Lazy]:
    """Like `map`. Each worker gets `function`, with all that is bound to it, only once.

    A `direction` of 1 asks for the first calls first, and -1 for the last.
    """
    import dask

    shared, calls = dask.delayed([function], traverse=False), list(zip(*arguments, strict=True))
    name = getattr(function, "func", function).__name__.strip("_")  # for Dask's dashboard
    parts = []
    for index, each in enumerate(calls):
        # Below 0, so that whatever uses a result, and so frees it, comes before them all.
        priority = -direction * index - len(calls)
        with dask.annotate(priority=priority) if direction else nullcontext():
            parts.append(dask.delayed(_call)(shared, *each, dask_key_name=f"{name}-{uuid4()}"))
    return parts


def _call(function: list[Callable[..., Any]], *arguments: Any) -> Any:
    with single_threaded_blas(), _heap_room():  # Dask has a thread for each core already
        return function[0](*arguments)


@contextmanager
def _heap_room() -> Iterator[None]:
    """Leave a gap in the heap, from which temporary arrays are taken again and again.

    Dask sets ``MALLOC_TRIM_THRESHOLD_``, under which glibc otherwise maps new pages for every
    array over 128 kB. That made encoding take half as long again.
    """
    fence = [np.empty(_HEAP_PIECE, np.uint8) for _ in range(_HEAP_ROOM // _HEAP_PIECE)][-1]
    yield
    del fence


def compute(parts: Sequence[Lazy]) -> list[Any]:
    """The parts' values."""
    import dask

    with _large_graphs():
        return list(dask.compute(*parts))


def persist(parts: Sequence[Lazy]) -> list[Lazy]:
    """Start computing the parts, and keep them on the workers."""
    import dask

    with _large_graphs():
        return list(dask.persist(*parts))


@contextmanager
def _large_graphs() -> Iterator[None]:
    """Models travel in the graph, and not by `scatter`, so that they outlive any worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def persisted(parts: Sequence[Lazy]) -> Iterator[list[Lazy]]:
    """Like `persist`. A traceback would keep the work going, so the end of the block stops it."""
    kept = persist(parts)
    try:
        yield kept
    finally:
        if distributed := sys.modules.get("distributed"):
            for future in distributed.futures_of(kept):
                future.release()


def total(parts: Sequence[Lazy]) -> Any:
    """The sum of tuples of arrays, added on the workers in a fixed order."""
    from dask import delayed

    while len(parts) > 1:
        groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
        parts = [delayed(_add)(*group) for group in groups]
    return compute(parts)[0]


def _add(*parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sum(others, first) for first, *others in zip(*parts, strict=True))


def as_matrix(X: Any) -> Any:
    """A Dask array of a known shape, in chunks of whole rows."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array; got a Dask array of shape {X.shape}.")
    if math.isnan(math.prod(X.shape)):
        X = X.copy().compute_chunk_sizes()
    if not X.size:
        raise ValueError(f"X is empty: it has shape {X.shape}.")
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


@contextmanager
def row_chunks(X: Any) -> Iterator[tuple[list[Lazy], list[int]]]:
    """A Dask matrix's chunks of whole rows, and their lengths. Empty ones are left out.

    Compute them inside the block: only `X` holds on to what they need on the workers.
    """
    X = as_matrix(X)
    filled = np.flatnonzero(X.chunks[0])
    yield X.to_delayed()[filled, 0].tolist(), np.take(X.chunks[0], filled).tolist()


def map_chunks(function: Callable[[Any], Any], X: Any) -> list[Any]:
    """``function(rows)`` for each of a Dask matrix's chunks."""
    with row_chunks(X) as (chunks, _):
        return compute(map_lazily(function, chunks))


def chunkwise[Method: Callable[..., Any]](method: Method) -> Method:
    """Make a method of X run on a Dask array's workers, and return one NumPy array."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_dask_array(X):
            return method(self, X)
        return np.concatenate(map_chunks(partial(wrapper, self), X))

    return wrapper  # type: ignore[return-value]


class Partitions:
    """A bag's items, counted and kept on the workers."""

    def __init__(self, parts: list[Lazy], starts: Indices) -> None:
        self._parts, self._starts = parts, starts

    @classmethod
    def of(
        cls,
        bag: Any,
        convert: Callable[[list[Any], int], Iterable[Any]],
        bytes_held: Callable[[Any], int],
    ) -> Self:
        """The items that ``convert(partition, index of its first item)`` gives, one for each.

        Small partitions are joined. Dask makes thousands, and each costs several tasks.
        """
        from dask import delayed

        parts = persist(bag.map_partitions(list).to_delayed())
        measure = delayed(_measure)
        lengths, sizes = np.array(compute([measure(part, bytes_held) for part in parts])).T
        if not len(filled := np.flatnonzero(lengths)):
            raise ValueError("X is empty: there must be at least one picture.")
        loads = (lengths / _PART_ITEMS + sizes / _PART_BYTES)[filled]
        firsts = np.unique((loads.cumsum() - loads) // 1, return_index=True)[1]
        # As arguments of their own: inside a list, Dask would let go of the persisted parts.
        join = delayed(_join)
        groups = [join(*(parts[at] for at in group)) for group in np.split(filled, firsts[1:])]
        starts = np.r_[0, np.add.reduceat(lengths[filled], firsts).cumsum()]
        return cls(map_lazily(partial(_converted, convert), groups, starts[:-1].tolist()), starts)

    def to_bag(self) -> Any:
        """The items as a bag."""
        import dask.bag

        return dask.bag.from_delayed(self._parts)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> Any:
        return compute([self._pick(np.array([index]))])[0][0][1]

    def map(self, function: Callable[[Any], list[Any]], indices: Iterable[int]) -> list[Any]:
        """A result for each index. `function` takes a batch of (index, item) pairs."""
        wanted, places = np.unique(list(indices), return_inverse=True)
        batches = np.array_split(wanted, math.ceil(len(wanted) / _BATCH_SIZE))
        results = list(chain(*compute(map_lazily(function, map(self._pick, batches)))))
        return [results[place] for place in places]

    def to_matrix(self, function: Callable[[Any], Any], size: int, width: int) -> Any:
        """A lazy float32 array, each of whose chunks `function` makes from (index, item) pairs."""
        import dask.array

        runs = np.split(np.arange(len(self)), range(size, len(self), size))
        chunks = zip(map_lazily(function, map(self._pick, runs)), runs, strict=True)
        return dask.array.concatenate(
            [dask.array.from_delayed(rows, (len(run), width), np.float32) for rows, run in chunks]
        )

    def _pick(self, indices: Indices) -> Lazy:
        from dask import delayed

        owners = np.searchsorted(self._starts, indices, side="right") - 1
        used, slots = np.unique(owners, return_inverse=True)
        places = np.array([indices, slots, indices - self._starts[owners]]).T
        return delayed(_picked)(places, *(self._parts[owner] for owner in used))


def _measure(part: list[Any], bytes_held: Callable[[Any], int]) -> tuple[int, int]:
    return len(part), sum(map(bytes_held, part))


def _join(*parts: list[Any]) -> list[Any]:
    return list(chain(*parts))


def _converted(convert: Callable[..., Iterable[Any]], part: list[Any], start: int) -> list[Any]:
    return list(convert(part, start))


def _picked(places: Indices, *parts: list[Any]) -> list[tuple[int, Any]]:
    return [(index, parts[slot][place]) for index, slot, place in places.tolist()]
