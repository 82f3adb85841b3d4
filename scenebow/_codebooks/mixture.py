"""Gaussian mixtures with diagonal covariances: their statistics, and EM built on those."""

from functools import partial
from typing import Any

import numpy as np

from .._loops import moments, shortlist
from .._loops.arrays import Array, Floats, Indices, aligned, padded, round_up
from .._runtime.parallel import map_threads
from .._runtime.progress import with_progress

# No variance falls below this share of the whole sample's, or repeated descriptors (blank
# regions give many) would collapse a Gaussian.
_VARIANCE_FLOOR = 1e-2
_EM_STEPS = 6
_CHUNK = 8192  # fixed, so that sums round alike for any number of threads


class Mixture:
    """A mixture laid out for points whose width is padded to a multiple of 8.

    With `n_odd`, it is folded: each Gaussian has a twin whose first `n_odd` means are negated.
    """

    def __init__(
        self, weights: Floats, means: Floats, variances: Floats, n_odd: int, min_posterior: float
    ) -> None:
        self._arguments = weights, means, variances, n_odd, min_posterior
        shape = len(means), round_up(means.shape[1], 8)
        min_costs = np.log(2 * np.pi * variances).sum(axis=1) / 2 - np.log(weights)
        self._means, inverse = (aligned(padded(a, shape)) for a in (means, variances**-0.5))
        units = padded((weights @ (variances + means * means)) ** -0.5, shape[1:], 1)
        distances, slopes = self._means * inverse.astype(float), inverse / units
        linear = np.hstack([-distances * slopes, slopes * slopes / 2])
        packed = shortlist.pack(linear, min_costs + (distances**2).sum(axis=1) / 2, units, n_odd)
        signs = np.ones((2 if n_odd else 1, shape[1]), np.float32)
        signs[-1, :n_odd] = -1
        cutoff: Any = np.float32(-np.log(min_posterior))
        self._gaussians = moments.Gaussians(packed, min_costs, self._means, inverse, signs, cutoff)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, self._arguments  # another CPU packs them differently

    def zeros(self, n_cells: int) -> tuple[Floats, Floats]:
        """Zeroed soft counts (cell, Gaussian) and sums (cell, Gaussian, order, padded width)."""
        return moments.zeros(n_cells, *self._means.shape)

    def add(
        self, points: Floats, cells: tuple[Indices, Indices], counts: Floats, sums: Floats
    ) -> None:
        """Add a block of points, each with its cell and its mirror image's, to the statistics."""
        moments.add_moments(points, self._gaussians, cells, counts, sums, np.empty(0))

    def dot(self, points: Floats, cells: tuple[Indices, Indices], coefficients: Floats) -> Array:
        """For each point, the dot product of its statistics with `coefficients`."""
        counts, totals = np.zeros(coefficients.shape[:2], np.float32), np.zeros(len(points))
        moments.add_moments(points, self._gaussians, cells, counts, coefficients, totals)
        return totals

    def likeliest(self, points: Floats) -> tuple[Indices, Floats]:
        """Each point's likeliest Gaussian, and the negative log of its weight × density there."""
        found = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
        no_cutoff: Any = np.float32(0)
        moments.find_likeliest(points, self._gaussians._replace(cutoff=no_cutoff), *found)
        return found


def fit_mixture(
    points: Floats,
    centres: Floats,
    n_odd: int,
    min_posterior: float,
    n_jobs: int | None,
    title: str | None,
) -> tuple[Floats, Floats, Floats]:
    """Weights, means and variances after some steps of EM from `centres`."""
    count, width = centres.shape
    spread = points.var(axis=0)[:width]
    spread = np.maximum(spread, 1e-2 * spread.mean()) if spread.any() else spread + 1
    weights, means = np.full(count, 1 / count), centres.astype(np.float64)
    # Narrow, equal Gaussians: the first step then assigns much as k-means did.
    variances = np.full(centres.shape, spread.mean() / 8, np.float64)
    chunks = [points[start : start + _CHUNK] for start in range(0, len(points), _CHUNK)]
    for _ in with_progress(range(_EM_STEPS), _EM_STEPS, title, " steps"):
        single = [part.astype(np.float32) for part in (weights, means, variances)]
        mixture = Mixture(single[0], single[1], single[2], n_odd, min_posterior)
        counts, sums = np.full(count, 1e-3), np.zeros((count, 2, width))
        for more_counts, more_sums in map_threads(partial(_e_step, mixture), chunks, n_jobs):
            counts += more_counts[0]
            sums += more_sums[0, ..., :width]
        shift, stretch = (sums / counts[:, None, None]).swapaxes(0, 1)
        weights, means = counts / counts.sum(), means + shift * np.sqrt(variances)
        variances = np.maximum(variances * (1 + stretch - shift**2), _VARIANCE_FLOOR * spread)
    return weights.astype(np.float32), means.astype(np.float32), variances.astype(np.float32)


def shrink_mixture(
    weights: Floats, means: Floats, variances: Floats, n_odd: int, share: float
) -> tuple[Floats, Array, Array]:
    """Move each Gaussian's mean and variance this `share` of the way to the whole mixture's."""
    mean = weights @ means
    mean[:n_odd] = 0  # twins cancel
    variance = weights @ (variances + (means - mean) ** 2)
    return weights, means + share * (mean - means), variances + share * (variance - variances)


def _e_step(mixture: Mixture, points: Floats) -> tuple[Floats, Floats]:
    counts, sums = mixture.zeros(1)
    cells = np.zeros(len(points), np.int64)
    mixture.add(points, (cells, cells), counts, sums)
    return counts, sums
