"""Dense SIFT as VLFeat defines it, streamed down the picture through two ring buffers.

A pixel or cell is one vector of 8 orientations. Each picture row is binned and filtered across,
only at the columns where cells lie; each row of cells is then filtered down, once.
"""

import numpy as np
from numpy import float32

from .arrays import Bytes, Floats, Indices
from .jit import helper
from .vectors import (
    absolute,
    convert,
    join,
    load,
    maximum,
    minimum,
    repeat,
    smallest,
    square_root,
    store,
    total,
)

_ORIENTATIONS = np.arange(8, dtype=float32)
_RUN = 16  # descriptors that are normalised together
_EPSILON = float32(np.finfo(float32).eps)


def grid_shape(shape: tuple[int, ...], step: int, bin_size: int) -> tuple[int, int]:
    """Rows and columns of descriptors in a picture."""
    rows, columns = (max(0, (side - 1 - 3 * bin_size) // step + 1) for side in shape)
    return rows, columns


@helper
def _window(bin_size: int, flat: bool) -> tuple[Floats, Floats]:
    """Filter taps for each of the four cells along an axis, and a weight for each value."""
    n_taps = 2 * bin_size - 1
    taps, weights, cells = np.empty((4, n_taps), float32), np.empty(128, float32), np.zeros(4)
    for cell in range(4):
        for tap in range(n_taps):
            offset = tap + 1 - bin_size
            gaussian = np.exp(-0.5 * ((offset + bin_size * (cell - 1.5)) / (2 * bin_size)) ** 2)
            taps[cell, tap] = (1 - abs(offset) / bin_size) * (1 if flat else gaussian)
            cells[cell] += gaussian / n_taps
    for at in range(128):
        weights[at] = cells[at // 32] * cells[at // 8 % 4] if flat else 1
    return taps, weights


@helper
def _columns(n_columns: int, step: int, bin_size: int, flat: bool) -> tuple[Indices, Indices]:
    """The columns to filter, in fours that share taps, and which results each descriptor reads.

    Under the flat window all cells have the same taps, so descriptors share the results too.
    """
    reads, count = np.empty(4 * n_columns, np.int64), n_columns
    places = np.zeros(step * (n_columns - 1) + 3 * bin_size + 1, np.int64)
    if flat:
        for at in range(len(reads)):
            places[step * (at // 4) + bin_size * (at % 4)] = 1
        count = 0
        for column in range(len(places)):
            places[column], count = count, count + places[column]
    pitch = count + -count % 4
    columns = np.zeros((1 if flat else 4, pitch), np.int64)
    for at in range(len(reads)):
        column = step * (at // 4) + bin_size * (at % 4)
        cell, place = (0, places[column]) if flat else (at % 4, at // 4)
        columns[cell, place], reads[at] = 8 * column, 8 * (cell * pitch + place)
    return columns, reads


@helper
def describe(
    image: Floats,
    grid: tuple[int, int, int],
    flat: bool,
    floor: float,
    out: Bytes,
    contrasts: Floats,
) -> None:
    """Describe a C-contiguous picture on a `grid` (step, bin size, columns) that is not empty.

    About `floor` per pixel is added to every orientation bin of each cell. `contrasts` gets each
    descriptor's norm before normalisation, scaled to be about the mean gradient.
    """
    step, bin_size, n_columns = grid
    taps, weights = _window(bin_size, flat)
    columns, reads = _columns(n_columns, step, bin_size, flat)
    height, width = image.shape
    radius, pitch = bin_size - 1, 8 * columns.size
    n_across, n_down = 5 * bin_size - 1, 3 * bin_size + 1
    gradients = np.empty(2 * width, float32)
    binned = np.empty(8 * (width + 2 * radius), float32)
    across = np.empty(n_across * pitch, float32)
    down = np.empty(n_down * pitch, float32)
    run, sums = np.empty(128 * _RUN, float32), np.zeros(2 * _RUN, float32)
    row_in_slot = np.empty(n_down, np.int64)
    starts = np.empty(taps.shape[1], np.int64)
    for slot in range(n_down):
        row_in_slot[slot] = -1

    # Thresholds are VLFeat's on a 0-255 picture, whatever part of its range this one uses.
    gain = float32(255 / max(np.float64(_brightest(image)), 1e-30))
    next_row, per_cell = 0, gain * float32(bin_size * bin_size)
    to_contrast = float32(2.5) / per_cell
    for grid_row in range(len(out) // n_columns):
        top = grid_row * step
        for row in range(max(next_row, top - radius), min(top + 4 * bin_size, height)):
            _gradients(image, row, gain, gradients[:width], gradients[width:])
            _bin_orientations(gradients, radius, binned)
            _filter_across(binned, taps, columns, across, row % n_across * pitch)
            next_row = row + 1
        for cell in range(4):
            row = top + cell * bin_size
            slot = row % n_down
            if not flat or row_in_slot[slot] != row:
                for tap in range(len(starts)):
                    starts[tap] = min(max(row + tap - radius, 0), height - 1) % n_across * pitch
                cells = down[slot * pitch : (slot + 1) * pitch]
                _filter_down(across, starts, taps[cell], float32(floor) * per_cell, cells)
                row_in_slot[slot] = row
        cell_rows = (
            top % n_down * pitch,
            (top + bin_size) % n_down * pitch,
            (top + 2 * bin_size) % n_down * pitch,
            (top + 3 * bin_size) % n_down * pitch,
        )
        for first in range(0, n_columns, _RUN):
            count = min(_RUN, n_columns - first)
            _gather(down, cell_rows, reads[4 * first : 4 * (first + count)], weights, run, sums)
            _quantise(run, sums, count, out, grid_row * n_columns + first)
            for index in range(count):
                at = np.uint64(grid_row * n_columns + first + index)
                contrasts[at] = sums[_RUN + index] * to_contrast


@helper
def _brightest(image: Floats) -> float:
    highest, whole = repeat(float32(0), 32), image.size - image.size % 32
    for at in range(0, whole, 32):
        highest = maximum(highest, load(image, at, 32))
    for at in range(whole, image.size):
        highest = maximum(highest, image.flat[at])
    return -smallest(highest * -1)


@helper
def _gradients(image: Floats, row: int, gain: float, sizes: Floats, angles: Floats) -> None:
    """Write one row's gradient magnitudes, and their angles in eighths of a turn."""
    height, width = image.shape
    upper, lower = max(row - 1, 0), min(row + 1, height - 1)
    above, here, below = image[upper], image[row], image[lower]
    for column in range(width - 2):
        sizes[column + 1] = (here[column + 2] - here[column]) * (gain * float32(0.5))
    sizes[0] = (here[1] - here[0]) * gain
    sizes[width - 1] = (here[width - 1] - here[width - 2]) * gain
    vertical_gain = gain / float32(lower - upper)
    for column in range(width):
        x, y = sizes[column], (below[column] - above[column]) * vertical_gain
        # VLFeat's cubic approximation of atan2.
        rise = abs(y) + _EPSILON
        ratio = (abs(x) - rise) / (abs(x) + rise)
        cubic = float32(0.1821 * 4 / np.pi) * ratio * ratio - float32(0.9675 * 4 / np.pi)
        angle = float32(1) + cubic * ratio
        angle = angle if x >= 0 else float32(4) - angle
        angles[column] = angle if y >= 0 else float32(8) - angle
        squared = x * x + y * y
        sizes[column] = np.sqrt(squared if squared >= float32(1e-8) else float32(0))


@helper
def _bin_orientations(gradients: Floats, radius: int, binned: Floats) -> None:
    """Split each magnitude between its two nearest orientations; repeat the edge pixels."""
    width = len(gradients) // 2
    orientations = load(_ORIENTATIONS, 0, 8)
    for column in range(width):
        gap = absolute(orientations - gradients[width + column])
        share = maximum(absolute(gap - 4) - 3, 0)  # 1 - gap, the short way round the circle
        store(binned, 8 * (radius + column), share * gradients[column])
    for column in range(radius):
        store(binned, 8 * column, load(binned, 8 * radius, 8))
        store(binned, 8 * (radius + width + column), load(binned, 8 * (radius + width - 1), 8))


@helper
def _filter_across(binned: Floats, taps: Floats, columns: Indices, out: Floats, start: int) -> None:
    for cell in range(len(columns)):
        at = columns[cell]
        for four in range(len(at) // 4):
            i, j, k, m = at[4 * four], at[4 * four + 1], at[4 * four + 2], at[4 * four + 3]
            cells = repeat(float32(0), 32)
            for tap in range(taps.shape[1]):
                cells = cells + _four_cells(binned, 8 * tap, (i, j, k, m)) * taps[cell, tap]
            store(out, start + 8 * cell * len(at) + 32 * four, cells)


@helper
def _filter_down(across: Floats, starts: Indices, taps: Floats, floor: float, out: Floats) -> None:
    for offset in range(0, len(out), 32):
        cells = repeat(floor, 32)
        for tap in range(len(taps)):
            cells = cells + load(across, starts[tap] + offset, 32) * taps[tap]
        store(out, offset, cells)


@helper
def _four_cells(cells: Floats, row: int, at: tuple[int, ...]) -> Floats:
    return join(
        load(cells, row + at[0], 8),
        load(cells, row + at[1], 8),
        load(cells, row + at[2], 8),
        load(cells, row + at[3], 8),
    )


@helper
def _gather(
    cells: Floats, rows: tuple[int, ...], reads: Indices, weights: Floats, run: Floats, sums: Floats
) -> None:
    """Assemble a run of descriptors, and the sum of each one's squares."""
    for index in range(len(reads) // 4):
        at = reads[4 * index], reads[4 * index + 1], reads[4 * index + 2], reads[4 * index + 3]
        squares = repeat(float32(0), 32)
        for row in range(4):
            values = _four_cells(cells, rows[row], at) * load(weights, 32 * row, 32)
            store(run, 128 * index + 32 * row, values)
            squares = squares + values * values
        sums[index] = total(squares)


@helper
def _quantise(run: Floats, sums: Floats, count: int, out: Bytes, first: int) -> None:
    """Clip, normalise and store a run, stage by stage to hide the square roots' latency."""
    store(sums, _RUN, square_root(load(sums, 0, _RUN)) * float32(0.2))
    for index in range(count):
        values = minimum(load(run, 128 * index, 128), sums[_RUN + index])
        sums[index] = total(values * values)
    for index in range(_RUN):
        sums[index] = float32(512) / (np.sqrt(sums[index]) + float32(1e-20))
    for index in range(count):
        values = minimum(load(run, 128 * index, 128), sums[_RUN + index]) * sums[index]
        whole = maximum(minimum(convert(values, np.int32), 255), 0)
        store(out, 128 * (first + index), convert(whole, np.uint8))


@helper
def to_root_sift(descriptors: Bytes) -> None:
    """Turn SIFT into RootSIFT in place: L1-normalise, take square roots, and scale by 512."""
    for row in range(len(descriptors)):
        values = convert(load(descriptors, 128 * row, 128), float32)
        roots = square_root(values * (float32(512 * 512) / (total(values) + float32(1e-6))))
        whole = maximum(minimum(convert(roots + float32(0.5), np.int32), 255), 0)
        store(descriptors, 128 * row, convert(whole, np.uint8))
