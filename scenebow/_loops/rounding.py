"""Rows that are stored as small codes."""

import numpy as np
from numpy import float32

from .arrays import Array, Floats, Indices
from .jit import compiled, helper

_PANEL_WIDTH = 1024


@compiled
def expand(
    codes: Array, rows: Indices, start: int, steps: Floats, offsets: Floats, out: Floats
) -> None:
    """Write ``codes[rows] × steps + offsets``, for as many columns from `start` as `out` has."""
    for index in range(len(rows)):
        _expand_row(codes[rows[index], start:], steps[start:], offsets[start:], out[index])


@compiled
def add_sums(
    codes: Array, rows: Indices, steps: Floats, offsets: Floats, coefs: Floats, out: Floats
) -> None:
    """Add ``coefs.T @`` the expanded rows to `out`. Nearly all (row, class) coefs are 0."""
    starts, classes, count = np.zeros(len(rows) + 1, np.int64), np.empty(coefs.size, np.int64), 0
    for index in range(len(rows)):
        for target in range(coefs.shape[1]):
            classes[count] = target
            count += coefs[index, target] != 0
        starts[index + 1] = count
    panel = np.empty((_PANEL_WIDTH), float32)
    for start in range(0, len(steps), _PANEL_WIDTH):
        values = panel[: len(steps) - start]
        for index in range(len(rows)):
            if starts[index] < starts[index + 1]:
                _expand_row(codes[rows[index], start:], steps[start:], offsets[start:], values)
            for target in classes[starts[index] : starts[index + 1]]:
                sums, coef = out[target, start:], coefs[index, target]
                for column in range(len(values)):
                    sums[column] += coef * values[column]


@helper
def _expand_row(codes: Array, steps: Floats, offsets: Floats, out: Floats) -> None:
    for column in range(len(out)):
        out[column] = float32(codes[column]) * steps[column] + offsets[column]
