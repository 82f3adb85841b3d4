"""Candidate Gaussians for each point, from approximate costs in 16-bit integer products.

A Gaussian's cost, the negative log of weight × density, is linear in the terms ``[x, x²]``. In a
folded mixture each Gaussian has a mirror image. Their costs differ only in the sign of the leading
terms, which are odd under mirroring, so the lower of the two takes no extra products.
The quantisation error is bounded, so no candidate is missed.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int16, int32

from .arrays import Array, Floats, aligned, padded, round_up
from .byte_products import RUN, TILE, multiply_short_pairs
from .jit import helper
from .vectors import (
    absolute,
    convert,
    first_lane,
    lanes_up_to,
    load,
    maximum,
    minimum,
    repeat,
    rint,
    smallest,
    store,
    total,
)

_LARGEST_TERM, _LARGEST_WEIGHT = 2**14, 2**15 - 1
_LARGEST_WEIGHT_SUM = 2**16  # half of what 32-bit sums could hold, which leaves room for rounding


class PackedCosts(NamedTuple):
    """A mixture's cost weights as 16-bit integers, packed for this CPU."""

    tiles: Array  # (tile, pair of terms, Gaussian): the odd terms' weights, and then the others'
    bias: Floats
    n_odd: int
    units: Floats  # scale each dimension to about 1
    steps: Floats  # the quantisation step of each Gaussian's weights


def pack(weights: Array, bias: Array, units: Array, n_odd: int) -> PackedCosts:
    """Quantise each Gaussian's weights for the terms of ``x * units``."""
    sizes = abs(weights)
    steps = np.maximum(sizes.max(axis=1) / _LARGEST_WEIGHT, sizes.sum(axis=1) / _LARGEST_WEIGHT_SUM)
    ints, is_odd = (weights / steps[:, None]).round(), np.arange(weights.shape[1]) < n_odd
    odd, even = (ints * is_odd)[:, : round_up(n_odd, 2)], (ints * ~is_odd)[:, n_odd // 2 * 2 :]
    shape = round_up(len(ints), TILE), odd.shape[1] + even.shape[1]
    pairs = padded(np.hstack([odd, even]).astype(int16), shape).view(int32)
    return PackedCosts(
        aligned(pairs.reshape(-1, TILE, pairs.shape[1]).swapaxes(1, 2)),
        padded(bias.astype(float32), shape[:1], np.inf),
        n_odd,
        units.astype(float32),
        padded(steps.astype(float32), shape[:1]),
    )


@helper
def quantise_terms(
    points: Floats, point: int, packed: PackedCosts, terms: Array, row: int
) -> tuple[float32, float32]:
    """Write a point's terms as integers; return their step, and an error bound for a sum."""
    width = len(packed.units)
    largest = size = repeat(float32(0), 8)
    for at in range(0, width, 8):
        values = absolute(load(points, point * width + at, 8) * load(packed.units, at, 8))
        largest, size = maximum(largest, values), size + values + values * values
    step = (smallest(largest * -1) ** 2 + float32(1)) / float32(_LARGEST_TERM)
    for at in range(0, width, 8):
        values = load(points, point * width + at, 8) * load(packed.units, at, 8)
        steps = values * (float32(1) / step)
        for order, term in enumerate((steps, steps * values)):
            ints = convert(convert(rint(term), int32), int16)
            store(terms, (2 * row + order) * width + at, ints)
    return step, float32(0.51) * (total(size) + step * float32(_LARGEST_WEIGHT_SUM))


@helper
def write_sums(pairs: Array, count: int, packed: PackedCosts, sums: Array) -> None:
    """Write each point's dot product with every Gaussian, or with its mirror if that is lower."""
    tiles, pitch, n_pairs = packed.tiles, len(packed.bias), len(packed.units)
    n_odd, first_even = (packed.n_odd + 1) // 2, packed.n_odd // 2
    for tile in range(len(tiles)):
        top = tile * tiles.shape[1]
        for row in range(0, count, RUN):
            start, at = row * n_pairs, row * pitch + tile * TILE
            odd = multiply_short_pairs(pairs, start, n_pairs, tiles, top, n_odd)
            for i in range(RUN):
                store(sums, at + i * pitch, minimum(odd[i], odd[i] * -1))
            even = multiply_short_pairs(
                pairs, start + first_even, n_pairs, tiles, top + n_odd, n_pairs - first_even
            )
            for i in range(RUN):
                store(sums, at + i * pitch, even[i] + load(sums, at + i * pitch, TILE))


@helper
def list_candidates(
    sums: Array, row: int, scaling: Floats, packed: PackedCosts, cutoff: float, work: Array
) -> np.int64:
    """List the Gaussians whose cost may be within `cutoff` of a point's minimum, and count them."""
    lower_bounds, chosen = work
    n_costs, step, error = len(lower_bounds), scaling[row, 0], scaling[row, 1]
    upper = repeat(float32(np.inf), TILE)
    for at in range(0, n_costs, TILE):
        steps, ints = load(packed.steps, at, TILE), load(sums, row * n_costs + at, TILE)
        lower = (convert(ints, float32) * step - error) * steps + load(packed.bias, at, TILE)
        store(lower_bounds, at, lower)
        upper = minimum(upper, steps * (error + error) + lower)
    limit, count = smallest(upper) + cutoff, np.uint64(0)
    for first in range(0, n_costs, 64):
        bits = 0
        for at in range(first, min(first + 64, n_costs), TILE):
            bits |= lanes_up_to(load(lower_bounds, at, TILE), limit) << (at - first)
        while bits:
            chosen[count], count = first + first_lane(bits), count + np.uint64(1)
            bits &= bits - 1
    return np.int64(count)
