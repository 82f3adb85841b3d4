"""Rows that are stored as small codes."""

from numpy import float32

from .arrays import Array, Floats, Indices
from .jit import compiled


@compiled
def expand(
    codes: Array, rows: Indices, start: int, steps: Floats, offsets: Floats, out: Floats
) -> None:
    """Write ``codes[rows] × steps + offsets``, for as many columns from `start` as `out` has."""
    steps, offsets = steps[start:], offsets[start:]
    for index in range(len(rows)):
        own, values = codes[rows[index], start:], out[index]
        for column in range(len(values)):
            values[column] = float32(own[column]) * steps[column] + offsets[column]
