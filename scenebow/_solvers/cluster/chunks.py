"""A worker's rows, rounded to 8 bits in each column's own range."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_array

from ..._loops.arrays import Array, Floats, Indices
from ..._loops.rounding import add_sums, expand

_WIDEST_EXACT = 512  # narrower rows are small anyway, and have few columns to average errors over
_MOST_ERROR = 0.03  # of a column's mean deviation. Normal values lose 0.008; outliers cost more.
_N_CHECKED = 32  # rows
_TILE_ROWS, _PANEL_WIDTH = 384, 1024


class Summary(NamedTuple):
    """What the client needs of some rows."""

    weight: float
    mean: Array
    scatter: float  # the weighted sum of squared distances from the mean
    lowest: Array  # of the rows of non-zero weight
    highest: Array
    digests: Array  # a row of bytes for each row

    @classmethod
    def joined(cls, parts: Sequence[Summary]) -> Summary:
        """That of consecutive parts together."""
        weights, means, scatters, lowest, highest, digests = zip(*parts, strict=True)
        total = sum(weights)
        mean = np.array(weights) @ means / (total or 1)
        scatter = sum(scatters) + np.array(weights) @ np.square(means - mean).sum(axis=1)
        ends = np.min(lowest, axis=0), np.max(highest, axis=0)
        return cls(total, mean, scatter, *ends, np.concatenate(digests))


class Chunk(NamedTuple):
    """Consecutive rows, as ``codes × steps + offsets``."""

    start: int  # the first row's index
    codes: Array  # int8, or else float32
    steps: Array
    offsets: Array


def round_rows(X: Array, start: int, weights: Array) -> tuple[Chunk, Summary]:
    """Check and round rows. Those that 8 bits would spoil keep 32."""
    X = check_array(X, dtype=[np.float64, np.float32], order="C", input_name="X")
    used = X if weights.all() else X[weights > 0]
    ends = used.min(axis=0, initial=np.inf), used.max(axis=0, initial=-np.inf)
    low, high = ends if used is X else (X.min(axis=0), X.max(axis=0))
    offsets, steps = low + (high - low) / 2, (high - low) / 254
    exact = X - offsets
    exact /= np.where(steps, steps, 1)
    exact = exact.astype(np.float32, copy=False)
    codes = np.rint(exact).clip(-127, 127).astype(np.int8)
    some = slice(None, None, 1 + len(X) // _N_CHECKED)
    deviations = abs(exact[some] - exact[some].mean(axis=0)).sum(axis=0)
    errors = abs(exact[some] - codes[some]).sum(axis=0) / deviations.clip(1e-9)
    is_spoilt = X.shape[1] <= _WIDEST_EXACT or errors[
        deviations > 0
    ].sum() > _MOST_ERROR * np.count_nonzero(deviations)
    total = weights.sum()
    shares = (weights / (total or 1)).astype(np.float32)
    centre = shares @ exact
    spreads = np.einsum("i,ij,ij->j", shares, exact, exact) - np.square(centre, dtype=np.float64)
    scatter = total * spreads.clip(0) @ np.square(steps, dtype=np.float64)
    digests = np.array([np.frombuffer(hashlib.sha256(row).digest(), np.uint8, 12) for row in X])
    summary = Summary(total, offsets + centre.astype(np.float64) * steps, scatter, *ends, digests)
    return Chunk(start, exact if is_spoilt else codes, steps, offsets), summary


class Tile(NamedTuple):
    """Some rows of one chunk. Products expand few columns at a time, which stay in the cache."""

    codes: Array
    rows: Indices
    steps: Floats
    offsets: Floats

    def dense(self) -> Floats:
        """The rows' values."""
        values = np.empty((len(self.rows), len(self.steps)), np.float32)
        expand(self.codes, self.rows, 0, self.steps, self.offsets, values)
        return values

    def scores(self, weights: Floats) -> Floats:
        """``weights @ rows.T``. The weights may have further columns."""
        (count, width), scaling = (len(self.rows), len(self.steps)), (self.steps, self.offsets)
        found, part = np.zeros((2, count, len(weights)), np.float32)
        buffer = np.empty(count * min(_PANEL_WIDTH, width), np.float32)
        for start in range(0, width, _PANEL_WIDTH):
            stop = min(start + _PANEL_WIDTH, width)
            values = buffer[: count * (stop - start)].reshape(count, -1)
            expand(self.codes, self.rows, start, *scaling, values)
            found += np.matmul(values, weights[:, start:stop].T, out=part)
        return found.T

    def add_sums(self, coefs: Floats, out: Floats) -> None:
        """Add ``coefs @ rows`` to the first columns of `out`. Zeros cost nothing."""
        add_sums(*self, np.ascontiguousarray(coefs.T), out)


type Tiles = Iterator[tuple[slice, Tile]]


def tiles_of(chunks: list[Chunk], samples: Indices, mean: Array, unit: float) -> Tiles:
    """Runs of the ascending `samples`, each with its ``(rows - mean) / unit``."""
    size = max(_TILE_ROWS, _TILE_ROWS * _PANEL_WIDTH // len(mean))
    for start, codes, steps, offsets in chunks:
        first, stop = np.searchsorted(samples, [start, start + len(codes)]).tolist()
        scaling = [(each / np.float64(unit)).astype(np.float32) for each in (steps, offsets - mean)]
        for at in range(first, stop, size):
            run = slice(at, min(at + size, stop))
            yield run, Tile(codes, samples[run] - start, *scaling)
