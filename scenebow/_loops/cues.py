"""Cues that normalisation removes from a descriptor: its patch's size, contrast and brightness."""

import math

import numpy as np
from numpy import float32

from .arrays import Floats
from .jit import helper
from .vectors import load, repeat, store, total

N_CUES = 3
_CONTRAST_FLOOR = float32(0.02)  # relative to the picture's standard deviation


@helper
def accumulate_columns(image: Floats, sums: Floats) -> tuple[float, float]:
    """Write the cumulative sums down each column, and return the mean and the standard deviation.

    Sums and mean are of differences from the first pixel, so that a flat picture gives exactly 0.
    """
    (height, width), origin, squares = image.shape, image[0, 0], 0.0
    whole = width - width % 16
    for column in range(width):
        sums[0, column] = 0
    for row in range(height):
        start, by_lane = row * width, repeat(float32(0), 16)
        for at in range(start, start + whole, 16):
            values = load(image, at, 16) - origin
            store(sums, at + width, load(sums, at, 16) + values)
            by_lane = by_lane + values * values
        squares += total(by_lane)
        for column in range(whole, width):
            value = image[row, column] - origin
            sums[row + 1, column] = sums[row, column] + value
            squares += value * value
    mean = 0.0
    for column in range(width):
        mean += sums[height, column] / image.size
    return mean, math.sqrt(max(squares / image.size - mean * mean, 0.0))


@helper
def measure_cues(
    sums: Floats,
    mean: float,
    deviation: float,
    shape: tuple[int, int],
    positions: Floats,
    sizes: Floats,
    contrasts: Floats,
    out: Floats,
) -> None:
    """Write the logs of size and contrast, and the brightness of each patch's middle half.

    `positions` and `sizes` refer to a picture of `shape`; `sums` may come from a downscaled copy.
    """
    height, width = sums.shape[0] - 1, sums.shape[1]
    down, across, unit = height / shape[0], width / shape[1], deviation or 1.0
    side = math.sqrt(shape[0] * shape[1])
    strip, strip_rows, size, log_size = np.zeros(width + 1), (0, 0), float32(0), 0.0
    for index in range(len(sizes)):
        row, column, radius = positions[index, 0] + 0.5, positions[index, 1] + 0.5, sizes[index] / 4
        top, bottom = _span(row * down, radius * down, height)
        left, right = _span(column * across, radius * across, width)
        if (top, bottom) != strip_rows:  # a grid's row shares these
            strip_rows = top, bottom
            for at in range(width):
                strip[at + 1] = strip[at] + (sums[bottom, at] - sums[top, at])
        if sizes[index] != size:
            size, log_size = sizes[index], math.log(sizes[index] / side)
        out[0, index] = log_size
        out[1, index] = np.log(contrasts[index] / float32(unit) + _CONTRAST_FLOOR)
        out[2, index] = (
            (strip[right] - strip[left]) / ((bottom - top) * (right - left)) - mean
        ) / unit
    _centre_runs(out[1], sizes)


@helper
def _centre_runs(values: Floats, sizes: Floats) -> None:
    """Subtract the mean of each run of equal patch size: blur and sharpening mostly shift that."""
    start, run_sum = 0, 0.0
    for stop in range(1, len(sizes) + 1):
        run_sum += values[stop - 1]
        if stop == len(sizes) or sizes[stop] != sizes[start]:
            for index in range(start, stop):
                values[index] -= run_sum / (stop - start)
            start, run_sum = stop, 0.0


@helper
def _span(middle: float, radius: float, length: int) -> tuple[int, int]:
    start = min(max(int(middle - radius + 0.5), 0), length - 1)
    return start, min(max(int(middle + radius + 0.5), start + 1), length)
