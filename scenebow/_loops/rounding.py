"""Rows that are stored as small codes."""

from numpy import float32

from .arrays import Array, Floats, Indices
from .jit import compiled


@compiled
def expand(codes: Array, rows: Indices, steps: Floats, offsets: Floats, out: Floats) -> None:
    """Write ``codes[rows] × steps + offsets``, with a step and an offset for each column."""
    for index in range(len(rows)):
        own, values = codes[rows[index]], out[index]
        for column in range(len(steps)):
            values[column] = float32(own[column]) * steps[column] + offsets[column]
