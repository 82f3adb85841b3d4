"""Nearest-word assignment from a matrix of costs, and sums of residuals.

The cost of word k for row i is ``costs[i, k] + bias[k]``. Words and dimensions are padded to
multiples of 8; a padding word has an infinite bias.
"""

import numpy as np

from .arrays import Array, Floats, Indices
from .jit import compiled, helper
from .vectors import first_lane, lanes_up_to, load, minimum, smallest, store


@compiled
def subtract(rows: Array, origin: Array, out: Array) -> None:
    """Write ``rows - origin``, cast to the type of `out`."""
    for row in range(len(rows)):
        for column in range(len(origin)):
            out[row, column] = rows[row, column] - origin[column]


@compiled
def are_bytes(values: Floats) -> bool:
    """Whether every value is an integer from 0 to 255."""
    others = 0
    for index in range(len(values)):
        value = values[index]
        others += (value < 0) | (value > 255) | (value != np.floor(value))
    return others == 0


@helper
def _min_cost(costs: Array, row: int, bias: Array) -> float:
    start = row * len(bias)
    least = load(costs, start, 8) + load(bias, 0, 8)
    for word in range(8, len(bias), 8):
        least = minimum(least, load(costs, start + word, 8) + load(bias, word, 8))
    return smallest(least)


@helper
def _mask_within(costs: Array, row: int, bias: Array, first: int, limit: float) -> int:
    """A bit mask of the 64 words from `first` on, set for those that cost at most `limit`."""
    bits = 0
    for word in range(first, min(first + 64, len(bias)), 8):
        cost = load(costs, row * len(bias) + word, 8) + load(bias, word, 8)
        bits |= lanes_up_to(cost, limit) << (word - first)
    return bits


@compiled
def row_argmin(costs: Array, bias: Array, out: Indices) -> None:
    """Write each row's argmin of cost; ties go to the lowest word."""
    for row in range(len(out)):
        least = _min_cost(costs, row, bias)
        out[row] = 0
        for first in range(0, len(bias), 64):
            bits = _mask_within(costs, row, bias, first, least)
            if bits:
                out[row] = first + first_lane(bits)
                break


@compiled
def add_residuals(
    points: Floats, words: Indices, centres: Floats, cells: Indices, sums: Floats
) -> None:
    """Add each point's residual from its word to ``sums[cell, word]``."""
    n_words, width = centres.shape
    for row in range(len(points)):
        start = (cells[row] * n_words + words[row]) * width
        for at in range(0, width, 8):
            residual = load(points, row * width + at, 8) - load(centres, words[row] * width + at, 8)
            store(sums, start + at, load(sums, start + at, 8) + residual)
