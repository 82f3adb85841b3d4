"""Measuring square thumbnails, and matching them under the eight symmetries of a square."""

import numpy as np

from .arrays import Array, Floats, Indices
from .jit import compiled, compiled_with_gil, helper

_ROUNDING_ERROR = 1e-6
_WINDOW, _STRIDE = 5, 2
_LEAST_GAP, _USUAL_SHARE = 0.35, 0.02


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
def best_correlations(
    fields: Array, firsts: Indices, seconds: Indices, out: Floats, is_patched: Array
) -> None:
    """Each pair's highest cosine, for int8 fields that change sign when they are mirrored.

    `is_patched` tells whether the two then agree nearly everywhere, but in one place not at all.
    """
    side = fields.shape[1]
    turned = np.empty((4, side, side), np.int8)
    for pair in range(len(out)):
        first, second = fields[firsts[pair]], fields[seconds[pair]]
        for row in range(side):
            for column in range(side):
                value, across, down = second[row, column], side - 1 - column, side - 1 - row
                turned[0, row, column] = turned[1, column, row] = value
                turned[2, row, across] = turned[3, column, down] = -value
        own, other, best, chosen = first.ravel(), second.ravel(), 0, 0
        for variant in range(4):
            values, forwards, backwards = turned[variant].ravel(), np.int32(0), np.int32(0)
            for at in range(len(own)):  # backwards is a half turn
                forwards = np.int32(forwards + np.int32(own[at]) * values[at])
                backwards = np.int32(backwards + np.int32(own[at]) * values[len(own) - 1 - at])
            if max(int(forwards), int(backwards)) > best:
                best = max(int(forwards), int(backwards))
                chosen = 2 * variant + int(backwards > forwards)
        own_size, other_size = 0.0, 0.0
        for at in range(len(own)):
            own_size += np.int32(own[at]) ** 2
            other_size += np.int32(other[at]) ** 2
        out[pair] = best / max(np.sqrt(own_size * other_size), 1.0)
        is_patched[pair] = out[pair] > 0.4 and _is_patched(first, turned[chosen // 2], chosen % 2)


@helper
def _is_patched(first: Array, second: Array, is_half_turned: int) -> bool:
    """Whether the squared difference in some window is large, and far above most windows'."""
    side = len(first)
    count = max(0, (side - _WINDOW) // _STRIDE + 1)
    gaps, worst = np.zeros(count * count), 0.0
    for window in range(len(gaps)):
        top, left = _STRIDE * (window // count), _STRIDE * (window % count)
        for row in range(top, top + _WINDOW):
            for column in range(left, left + _WINDOW):
                other = second[-1 - row, -1 - column] if is_half_turned else second[row, column]
                gaps[window] += (float(first[row, column]) - other) ** 2 / (127 * _WINDOW) ** 2
        worst = max(worst, gaps[window])
    n_far_below = 0
    for gap in gaps:
        n_far_below += int(gap < _USUAL_SHARE * worst)
    return worst > _LEAST_GAP and 3 * n_far_below > len(gaps)
