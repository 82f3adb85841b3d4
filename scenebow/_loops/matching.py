"""Correlating square fields under the eight symmetries of a square."""

import numpy as np

from .arrays import Array, Floats, Indices
from .jit import compiled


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
