"""Spatial pooling: assigning positions to cells, and normalising each cell's residual sums."""

import numpy as np
from numpy import float32

from .arrays import Array, Floats, Indices
from .jit import compiled, helper


@compiled
def locate(positions: Floats, row_edges: Array, column_edges: Array, out: Indices) -> None:
    """Write each position's row-major cell index, given the grid's inner edges."""
    for index in range(len(positions)):
        row = column = 0
        for edge in range(len(row_edges)):
            row += positions[index, 0] >= row_edges[edge]
        for edge in range(len(column_edges)):
            column += positions[index, 1] >= column_edges[edge]
        out[index] = row * (len(column_edges) + 1) + column


@compiled
def normalise_blocks(
    sums: Floats,
    counts: Floats,
    units: Floats,
    powers: tuple[float, float],
    is_l2: bool,
    out: Floats,
) -> None:
    """Scale, power-normalise, and intra-normalise: divide each word's block by a power of its norm.

    `sums` is (region, word, order, padded width), and is divided by the regions' `counts` and the
    (word, order) `units`. `out` is (region, order, word, width). With `is_l2`, its regions and
    then its whole get unit length.
    """
    power, block_power = powers
    n_regions, n_orders, n_words, width = out.shape
    for region in range(n_regions):
        for word in range(n_words):
            squares = float32(0)
            for order in range(n_orders):
                raw, block = sums[region, word, order], out[region, order, word]
                scale = float32(1) / (max(counts[region], float32(1)) * units[word, order])
                if power == 0.5:
                    for at in range(width):
                        block[at] = np.copysign(np.sqrt(abs(raw[at] * scale)), raw[at])
                elif power == 1:
                    for at in range(width):
                        block[at] = raw[at] * scale
                else:
                    for at in range(width):
                        block[at] = np.copysign(abs(raw[at] * scale) ** power, raw[at])
                for at in range(width):
                    squares += block[at] * block[at]
            if block_power and squares > 0:
                shrink = float32(squares ** (-block_power / 2))
                for order in range(n_orders):
                    for at in range(width):
                        out[region, order, word, at] *= shrink
    for part in range(is_l2 * (1 + n_regions * (n_regions > 1)), 0, -1):
        _to_unit_length(out[part - 2].ravel() if part > 1 else out.ravel())


@helper
def _to_unit_length(values: Floats) -> None:
    squares = 0.0
    for at in range(len(values)):
        squares += values[at] * values[at]
    shrink = float32(1 / np.sqrt(squares) if squares > 0 else 1)
    for at in range(len(values)):
        values[at] *= shrink


@compiled
def remove_directions(rows: Floats, start: int, directions: Floats) -> None:
    """Project orthonormal directions out of each row's columns from `start` on, in place."""
    for number in range(len(rows)):
        row = rows[number, start : start + directions.shape[1]]
        for index in range(len(directions)):
            direction, projection = directions[index], float32(0)
            for at in range(len(row)):
                projection += direction[at] * row[at]
            for at in range(len(row)):
                row[at] -= projection * direction[at]
