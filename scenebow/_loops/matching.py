"""Measuring square thumbnails, and matching them under the eight symmetries of a square."""

import numpy as np

from .arrays import Array, Floats, Indices
from .jit import compiled, compiled_with_gil

_ROUNDING_ERROR = 1e-6


@compiled_with_gil
def measure_details(grey: Floats, out: Array) -> float:
    """Write the mixed second derivative, squashed into int8. Return the share that is about 0.

    Horizons, frames and lines of text have none, and squashing keeps one strong outline from
    outweighing all that is inside it. Different pictures share just those.
    """
    side = len(out)
    mixed, total, n_plain = np.empty((side, side), np.float32), 0.0, 0
    for row in range(side):
        above, below = grey[row], grey[row + 1]
        for column in range(side):
            value = (below[column + 1] - below[column]) - (above[column + 1] - above[column])
            mixed[row, column] = value if abs(value) > _ROUNDING_ERROR else 0
            total += abs(value)
    half = np.float32(total / (2 * side * side) + _ROUNDING_ERROR)
    for row in range(side):
        for column in range(side):
            value = mixed[row, column]
            out[row, column] = 126 * value / (abs(value) + half) + np.sign(value)
            n_plain += abs(out[row, column]) <= 2
    return n_plain / (side * side)


@compiled
def best_correlations(fields: Array, firsts: Indices, seconds: Indices, out: Floats) -> None:
    """Each pair's highest cosine, for int8 fields that change sign when they are mirrored."""
    side = fields.shape[1]
    turned = np.empty((4, side, side), np.int8)
    for pair in range(len(out)):
        first, second = fields[firsts[pair]], fields[seconds[pair]]
        for row in range(side):
            for column in range(side):
                value, across, down = second[row, column], side - 1 - column, side - 1 - row
                turned[0, row, column] = turned[1, column, row] = value
                turned[2, row, across] = turned[3, column, down] = -value
        own, other, best = first.ravel(), second.ravel(), 0
        for variant in range(4):
            values, forwards, backwards = turned[variant].ravel(), np.int32(0), np.int32(0)
            for at in range(len(own)):  # backwards is a half turn
                forwards = np.int32(forwards + np.int32(own[at]) * values[at])
                backwards = np.int32(backwards + np.int32(own[at]) * values[len(own) - 1 - at])
            best = max(best, int(forwards), int(backwards))
        own_size, other_size = 0.0, 0.0
        for at in range(len(own)):
            own_size += np.int32(own[at]) ** 2
            other_size += np.int32(other[at]) ** 2
        out[pair] = best / max(np.sqrt(own_size * other_size), 1.0)
