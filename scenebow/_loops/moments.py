"""A Gaussian mixture's responsibilities and sufficient statistics, in blocks that fit in cache."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from .arrays import Array, Floats, Indices
from .byte_products import RUN
from .jit import compiled, compiled_with_gil, helper
from .shortlist import PackedCosts, list_candidates, quantise_terms, write_sums
from .vectors import load, repeat, store, total

_BLOCK = 4 * RUN


class Gaussians(NamedTuple):
    """A diagonal Gaussian mixture, packed for the loops. Widths are padded to a multiple of 8."""

    packed: PackedCosts
    min_costs: Floats  # the negative log of weight × density, at each mean
    means: Floats
    inverse_deviations: Floats
    signs: Floats  # a row of ones and, in a folded mixture, the signs that mirror a point
    cutoff: float  # skip Gaussians whose cost exceeds the minimum by more than this


@compiled_with_gil
def zeros(n_cells: int, n_words: int, width: int) -> tuple[Floats, Floats]:
    """Counts and sums for `add_moments`. Numba aligns them for whole vectors, as NumPy does not."""
    return np.zeros((n_cells, n_words), float32), np.zeros((n_cells, n_words, 2, width), float32)


@helper
def _standardised(
    points: Floats, point: int, gaussians: Gaussians, gaussian: int, side: int, at: int
) -> Floats:
    """Eight z-scores of a point under one Gaussian; the point is mirrored if `side` is 1."""
    width = points.shape[1]
    values = load(points, point * width + at, 8) * load(gaussians.signs, side * width + at, 8)
    offsets = values - load(gaussians.means, gaussian * width + at, 8)
    return offsets * load(gaussians.inverse_deviations, gaussian * width + at, 8)


@helper
def _evaluate(
    points: Floats,
    point: int,
    gaussians: Gaussians,
    shortlist: Array,
    n_listed: int,
    chosen: Array,
    densities: Floats,
) -> tuple[np.int64, float32]:
    """Write ``2 × Gaussian + side`` and the relative density of the candidates within `cutoff`.

    Return their number, and the minimum cost.
    """
    n_costs, least = np.uint64(0), float32(np.inf)
    for index in range(n_listed):
        gaussian = min(int(shortlist[index]), len(gaussians.means) - 1)
        for side in range(len(gaussians.signs)):
            squares = repeat(float32(0), 8)
            for at in range(0, points.shape[1], 8):
                z = _standardised(points, point, gaussians, gaussian, side, at)
                squares = squares + z * z
            cost = gaussians.min_costs[np.uint64(gaussian)] + float32(0.5) * total(squares)
            chosen[n_costs], densities[n_costs] = 2 * gaussian + side, cost
            n_costs, least = n_costs + np.uint64(1), min(least, cost)
    count = np.uint64(0)
    for index in range(n_costs):
        excess = densities[index] - least
        chosen[count], densities[count] = chosen[index], excess
        count += np.uint64(excess <= gaussians.cutoff)
    for index in range(count):
        densities[index] = np.exp(-densities[index])
    return np.int64(count), least


@helper
def _workspace(n_costs: int, width: int) -> tuple[Any, ...]:
    pairs, products = np.zeros(_BLOCK * width, np.int32), np.empty(_BLOCK * n_costs, np.int32)
    work = np.empty(n_costs, float32), np.empty(n_costs, np.uint32)
    chosen, densities = np.empty(2 * n_costs, np.uint32), np.empty(2 * n_costs, float32)
    return pairs, products, np.empty((_BLOCK, 2), float32), work, chosen, densities


@helper
def _approximate_costs(
    points: Floats, first: int, packed: PackedCosts, pairs: Array, scaling: Floats, products: Array
) -> int:
    """Write the quantised costs of a block of points, and return the block's length."""
    count, terms = min(_BLOCK, len(points) - first), pairs.view(np.int16)
    for row in range(count):
        scaling[row, 0], scaling[row, 1] = quantise_terms(points, first + row, packed, terms, row)
    write_sums(pairs, count, packed, products)
    return count


@compiled
def find_likeliest(points: Floats, gaussians: Gaussians, words: Indices, costs: Floats) -> None:
    """Write each point's likeliest Gaussian and its cost, or its mirror's. `cutoff` must be 0."""
    packed = gaussians.packed
    pairs, products, scaling, work, chosen, densities = _workspace(
        len(packed.bias), points.shape[1]
    )
    for first in range(0, len(points), _BLOCK):
        for row in range(_approximate_costs(points, first, packed, pairs, scaling, products)):
            point = first + row
            n_listed = list_candidates(products, row, scaling, packed, gaussians.cutoff, work)
            _, costs[point] = _evaluate(
                points, point, gaussians, work[1], n_listed, chosen, densities
            )
            words[point] = chosen[0] >> 1


@compiled
def add_moments(
    points: Floats,
    gaussians: Gaussians,
    cells: tuple[Indices, Indices],
    counts: Floats,
    sums: Floats,
    totals: Array,
) -> None:
    """Accumulate the sufficient statistics of a Fisher vector or an EM step.

    With p the responsibility of Gaussian k and z the point's z-scores, ``counts[cell, k]`` gains
    p, and ``sums[cell, k]`` gains ``p z`` and ``p (z² - 1)``. For a mirrored Gaussian, the mirrored
    point is added to the original, in ``cells[1]``. If `totals` is not empty, `sums` is only read:
    each point's total gains the dot product of `sums` with what the point would have added.
    """
    packed, (n_words, width) = gaussians.packed, gaussians.means.shape
    pairs, products, scaling, work, chosen, densities = _workspace(len(packed.bias), width)
    for first in range(0, len(points), _BLOCK):
        for row in range(_approximate_costs(points, first, packed, pairs, scaling, products)):
            point = first + row
            n_listed = list_candidates(products, row, scaling, packed, gaussians.cutoff, work)
            n_chosen, _ = _evaluate(points, point, gaussians, work[1], n_listed, chosen, densities)
            density_sum = float32(0)
            for index in range(n_chosen):
                density_sum += densities[index]
            for index in range(n_chosen):
                gaussian, side = np.int64(chosen[index]) >> 1, np.int64(chosen[index]) & 1
                cell, resp = cells[side][point], densities[index] / density_sum
                counts[cell, gaussian] += resp
                start = 2 * (cell * n_words + gaussian) * width
                for at in range(0, width, 8):
                    z = _standardised(points, point, gaussians, gaussian, side, at)
                    weighted, second = z * resp, start + width + at
                    second_order = weighted * z - resp
                    firsts, seconds = load(sums, start + at, 8), load(sums, second, 8)
                    if len(totals):
                        totals[point] += total(firsts * weighted + seconds * second_order)
                    else:
                        store(sums, start + at, firsts + weighted)
                        store(sums, second, seconds + second_order)
