"""From descriptors to points: an 8-bit projection, whitening, and appended coordinates."""

import numpy as np
from numpy import float32, int32

from .arrays import Array, Bytes, Floats, Indices, aligned, padded, round_up
from .byte_products import LANES, add_byte_dots
from .jit import compiled, compiled_with_gil
from .vectors import convert, load, repeat, store, total


def pack(weights: Array) -> Array:
    """Pack integer weights within ±64 for this CPU. The number of rows is a multiple of 4."""
    width, n_columns = len(weights), round_up(weights.shape[1], LANES)
    quads = padded(weights.astype(np.int8), (width, n_columns)).reshape(width // 4, 4, -1, LANES)
    return aligned(quads.transpose(2, 0, 3, 1)).view(int32)[..., 0]


@compiled
def multiply_bytes(
    descriptors: Bytes, tiles: Array, offsets: Floats, step: float, out: Floats
) -> None:
    """Write ``step × descriptors @ weights - offsets``, four descriptors at a time."""
    quads, (count, width) = descriptors.view(int32), out.shape
    n_tiles, n_quads = tiles.shape[:2]
    pitch, sums = n_tiles * LANES, np.empty(4 * n_tiles * LANES, int32)
    for first in range(0, count, 4):
        i, j = first, min(first + 1, count - 1)
        k, m = min(first + 2, count - 1), min(first + 3, count - 1)
        for tile in range(n_tiles):
            a = b = c = d = repeat(int32(0), LANES)
            for quad in range(n_quads):
                weights = load(tiles, (tile * n_quads + quad) * LANES, LANES)
                a = add_byte_dots(a, repeat(quads[np.uint64(i), quad], LANES), weights)
                b = add_byte_dots(b, repeat(quads[np.uint64(j), quad], LANES), weights)
                c = add_byte_dots(c, repeat(quads[np.uint64(k), quad], LANES), weights)
                d = add_byte_dots(d, repeat(quads[np.uint64(m), quad], LANES), weights)
            store(sums, tile * LANES, a)
            store(sums, tile * LANES + pitch, b)
            store(sums, tile * LANES + 2 * pitch, c)
            store(sums, tile * LANES + 3 * pitch, d)
        for row in range(min(4, count - first)):
            for at in range(0, width, 8):
                values = convert(load(sums, row * pitch + at, 8), float32) * step
                store(out, (first + row) * width + at, values - load(offsets, at, 8))


@compiled
def finish_points(
    points: Floats,
    whitening: Floats,
    values: Floats,
    offsets: Floats,
    factors: Floats,
    columns: Indices,
) -> None:
    """If `whitening` is not empty, multiply by it and L2-normalise. Then write the coordinates.

    Each of the `columns` gets ``(values[j] - offsets[j]) × factors[j]``.
    """
    width = len(whitening)
    for row in range(len(points)):
        squares = repeat(float32(1e-30), 8)
        for at in range(0, width, 8):
            scaled = load(points, row * width + at, 8) * load(whitening, at, 8)
            store(points, row * width + at, scaled)
            squares = squares + scaled * scaled
        shrink = float32(1) / np.sqrt(total(squares))
        for at in range(0, width, 8):
            store(points, row * width + at, load(points, row * width + at, 8) * shrink)
        for j in range(len(columns)):
            points[row, columns[j]] = (values[j, row] - offsets[j]) * factors[j]


@compiled_with_gil
def write_coordinates(positions: Floats, shape: tuple[int, int], cues: Array, out: Floats) -> None:
    """Write any positions, from -0.5 to 0.5 across the picture, and then any cues, as rows."""
    n_axes = positions.shape[1]
    for axis in range(n_axes):
        for index in range(len(positions)):
            out[axis, index] = (positions[index, axis] + float32(0.5)) / float32(shape[axis]) - 0.5
    for cue in range(cues.shape[1]):
        for index in range(len(cues)):
            out[n_axes + cue, index] = cues[index, cue]
