"""Mini-batch k-means, on the same word search that encodes pictures."""

import math

import numpy as np

from .._loops.arrays import Array, Floats, Indices, padded, round_up
from .._loops.assignment import add_residuals
from .._runtime.parallel import map_threads
from .._runtime.progress import with_progress
from .words import WordSearch, blocks

_PAIRS_A_TASK = 2**23  # of a row and a centre; less is not worth another thread


def fit_centres(
    sample: Array, count: int, seed: int, n_jobs: int | None, title: str | None
) -> Floats:
    """Cluster `sample` in a fixed number of steps, so that any thread count gives one result."""
    order = np.random.default_rng(seed).permutation(len(sample))
    batch_size = min(len(sample), max(count, min(4096, max(1024, 8 * count))))
    # Up to 16 passes while they are cheap; 1 for a sample that dwarfs the words; 3 for the largest.
    visits = min(16 * len(sample), 1200 * count, max(3 * len(sample), 200_000_000 // count))
    n_steps = math.ceil(max(visits, len(sample)) / batch_size)
    centres, counts = _distinct_rows(sample, order, count), np.zeros(count)
    first = WordSearch(centres.copy())
    for step in with_progress(range(n_steps), n_steps, title, " steps"):
        rows = order.take(np.arange(step * batch_size, (step + 1) * batch_size), mode="wrap")
        search = WordSearch(centres.round() if sample.dtype == np.uint8 else centres, like=first)
        batch = sample[rows]
        parts = [batch[part] for part in blocks(batch_size, 0, max(256, _PAIRS_A_TASK // count))]
        nearest = np.concatenate(list(map_threads(search, parts, n_jobs)))
        # Later batches weigh more, or the first, poor assignments would never be outgrown.
        weight = float(step + 1) ** 3
        counts += weight * np.bincount(nearest, minlength=count)
        rates = (weight / counts.clip(1)).astype(np.float32)
        centres += rates[:, None] * _summed_offsets(batch, nearest, centres)
    return centres


def _summed_offsets(batch: Array, nearest: Indices, centres: Floats) -> Floats:
    width, cells = centres.shape[1], np.zeros(len(batch), np.int64)
    if width % 8:
        batch, centres = (padded(a, (len(a), round_up(width, 8))) for a in (batch, centres))
    sums = np.zeros((1, len(centres), 1, centres.shape[1]), np.float32)
    add_residuals(batch.astype(np.float32, copy=False), nearest, centres, cells, sums)
    return sums[0, :, 0, :width]


def _distinct_rows(sample: Array, order: Array, count: int) -> Floats:
    """The first `count` different rows; they repeat only if there are too few."""
    firsts: dict[bytes, int] = {}
    for row in order[::-1]:  # from the end, so that the first batch is not the centres themselves
        firsts.setdefault(sample[row].tobytes(), row)
        if len(firsts) == count:
            break
    return sample[np.resize(list(firsts.values()), count)].astype(np.float32)
