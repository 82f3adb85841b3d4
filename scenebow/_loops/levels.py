"""Dense SIFT at all of a picture's scales in one call, so that the GIL is let go only once."""

import numpy as np
from numpy import float32

from .arrays import Array, Bytes, Floats, Indices
from .cues import N_CUES, accumulate_columns, measure_cues
from .jit import compiled, helper
from .pixels import resize_into
from .sift import describe, to_root_sift

# A level is the picture at one scale. The last five say where its patches lie in the original.
LEVEL = np.dtype(
    [(name, np.int64) for name in ("height", "width", "step", "bin_size", "n_rows", "n_columns")]
    + [(name, np.float64) for name in ("top", "row_step", "left", "column_step", "size")]
)


@compiled
def describe_levels(
    grey: Floats,
    levels: Array,
    shape: tuple[int, int],
    count: int,
    flat: bool,
    contrast_floor: float,
    root: bool,
    has_cues: bool,
) -> tuple[Bytes, Floats, Floats, Indices, Floats]:
    """The `count` descriptors of all levels, with their positions, sizes, levels and any cues.

    Positions and sizes refer to the original picture, of this `shape`.
    """
    needs_sums = has_cues or contrast_floor > 0
    sums = np.empty((needs_sums * (len(grey) + 1), grey.shape[1]), float32)
    mean, deviation = accumulate_columns(grey, sums) if needs_sums else (0.0, 0.0)
    descriptors, positions = np.empty((count, 128), np.uint8), np.empty((count, 2), float32)
    contrasts, sizes = np.empty(count, float32), np.empty(count, float32)
    indices, stop = np.empty(count, np.int64), 0
    for index in range(len(levels)):
        level = levels[index]
        start, stop = stop, stop + level.n_rows * level.n_columns
        if start == stop:
            continue
        image, own = grey, descriptors[start:stop]
        if grey.shape != (level.height, level.width):
            image = np.empty((level.height, level.width), float32)
            resize_into(grey, image)
        grid = level.step, level.bin_size, level.n_columns
        describe(image, grid, flat, contrast_floor * deviation, own, contrasts[start:stop])
        if root:
            to_root_sift(own)
        _place(level, positions[start:stop])
        for at in range(start, stop):
            sizes[at], indices[at] = level.size, index
    cues = np.empty((N_CUES, has_cues * count), float32)
    if has_cues:
        measure_cues(sums, mean, deviation, shape, positions, sizes, contrasts, cues)
    return descriptors, positions, sizes, indices, cues


@helper
def _place(level: Array, positions: Floats) -> None:
    for row in range(level["n_rows"]):
        for column in range(level["n_columns"]):
            at = row * level["n_columns"] + column
            positions[at, 0] = level["top"] + row * level["row_step"]
            positions[at, 1] = level["left"] + column * level["column_step"]
