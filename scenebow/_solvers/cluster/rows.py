"""The training matrix on the workers, in blocks that Dask may spill to disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..._loops.arrays import Array, Floats, Indices
from ..._runtime.cluster import Lazy, compute, map_lazily, persisted, row_chunks, total
from ..._runtime.progress import with_progress
from .chunks import Chunk, Summary, Tiles, round_rows, tiles_of

# A block is the unit of spilling, and sends back one gradient, which must be smaller than it is.
_BLOCK_VALUES, _ROWS_A_CLASS, _LEAST_BLOCKS = 2**26, 8, 8
_LEAST_VALUES = 2**20


class ClusterRows:
    """Functions get the rows centred, and divided by `unit` so that their variance is 1."""

    def __init__(self, blocks: list[Lazy], bounds: Indices, summary: Summary, dtype: Any) -> None:
        self._blocks, self._bounds, self.dtype = blocks, bounds, dtype
        self._direction = 1
        self.width = len(summary.mean)
        self.has_varied, self.digests = summary.highest > summary.lowest, summary.digests
        self.mean = np.where(self.has_varied, summary.mean, summary.lowest)
        self.unit = float(np.sqrt(summary.scatter / summary.weight)) if self.has_varied.any() else 1

    def total(self, function: Callable[..., Any], samples: Indices, *values: Array) -> Any:
        """The sum over blocks of ``function(tiles, *values)``, which returns a tuple of arrays.

        `samples` ascend, and `values` have an item for each.
        """
        return total(self._by_block(function, samples, *values))

    def map(self, function: Callable[[Floats], Array], samples: Indices) -> Array:
        """``function(rows)`` for these samples, in their order."""
        wanted, places = np.unique(samples, return_inverse=True)
        parts = compute(self._by_block(partial(_map_tiles, function), wanted))
        return np.concatenate(parts)[places]

    def gather(self, function: Callable[[Floats], Any], samples: Indices) -> Any:
        """``function(rows)`` of a few samples together, on one worker."""
        parts = self._by_block(partial(_map_tiles, np.array), samples)
        return compute(map_lazily(partial(_on_joined, function), [parts]))[0]

    def _by_block(
        self, function: Callable[..., Any], samples: Indices, *values: Array
    ) -> list[Lazy]:
        cuts = np.searchsorted(samples, self._bounds)
        used = np.flatnonzero(np.diff(cuts))
        split = ([each[cuts[i] : cuts[i + 1]] for i in used] for each in (samples, *values))
        # Back and forth, so that a pass starts with the blocks that are still in memory.
        self._direction *= -1
        call = partial(_on_block, function, self.mean, self.unit)
        blocks = [self._blocks[index] for index in used]
        return map_lazily(call, blocks, *split, direction=self._direction)


@contextmanager
def stored_rows(X: Any, weights: Array, n_classes: int, title: str | None) -> Iterator[ClusterRows]:
    """Compute a Dask array once, and keep it on the workers until the end of the block."""
    with row_chunks(X) as (chunks, lengths):
        size = max(_BLOCK_VALUES // X.shape[1], _ROWS_A_CLASS * n_classes)
        size = max(1, min(size, sum(lengths) // _LEAST_BLOCKS), _LEAST_VALUES // X.shape[1])
        blocks, bounds = _blocks_of(chunks, lengths, weights, size)
        # Summaries are asked for together with their blocks, so as to be taken before those spill.
        with persisted([*blocks, *map_lazily(_summary, blocks)]) as kept:
            shown = with_progress(kept[len(blocks) :], len(blocks), title, " blocks")
            summaries = (compute([each])[0] for each in shown)
            summary = reduce(lambda *two: Summary.joined(two), summaries)
            dtype = np.float32 if X.dtype == np.float32 else np.float64
            yield ClusterRows(kept[: len(blocks)], bounds, summary, dtype)


def _blocks_of(
    chunks: list[Lazy], lengths: list[int], weights: Array, size: int
) -> tuple[list[Lazy], Indices]:
    """The chunks, rounded and joined into blocks of about `size` rows, and the blocks' bounds."""
    starts = list(accumulate(lengths, initial=0))
    rounded = map_lazily(round_rows, chunks, starts[:-1], np.split(weights, starts[1:-1]))
    cuts = [*np.unique(np.array(starts[:-1]) // size, return_index=True)[1].tolist(), len(chunks)]
    groups = [rounded[first:stop] for first, stop in pairwise(cuts)]
    return map_lazily(_block, groups), np.take(starts, cuts)


def _block(rounded: list[tuple[Chunk, Summary]]) -> tuple[list[Chunk], Summary]:
    return [chunk for chunk, _ in rounded], Summary.joined([summary for _, summary in rounded])


def _summary(block: tuple[list[Chunk], Summary]) -> Summary:
    return block[1]


def _on_block(
    function: Callable[..., Any],
    mean: Array,
    unit: float,
    block: Any,
    samples: Indices,
    *values: Array,
) -> Any:
    return function(tiles_of(block[0], samples, mean, unit), *values)


def _map_tiles(function: Callable[[Floats], Array], tiles: Tiles) -> Array:
    return np.concatenate([function(tile.dense()) for _, tile in tiles])


def _on_joined(function: Callable[[Floats], Any], parts: list[Floats]) -> Any:
    return function(np.concatenate(parts))
