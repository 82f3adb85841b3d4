"""Grey levels and anti-aliased resizing, in float32 so that faint pictures keep their detail."""

import numpy as np
from numpy import float32

from .arrays import Array, Floats, Indices
from .jit import compiled, helper
from .transposing import transpose_block
from .vectors import load, repeat, store


@compiled
def luma(rgb: Array, white: float, out: Floats) -> None:
    """ITU-R 601 grey levels of flat RGB values. Equal channels give exactly their value."""
    for pixel in range(len(out)):
        red, green, blue = rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]
        r, g, b = float32(red) / white, float32(green) / white, float32(blue) / white
        grey = g + float32(0.299) * (r - g) + float32(0.114) * (b - g)
        out[pixel] = g if (red == green) & (blue == green) else grey


@compiled
def divide(values: Array, white: float, out: Floats) -> None:
    """The grey levels of flat grey values."""
    for pixel in range(len(out)):
        out[pixel] = float32(values[pixel]) / white


def resize(image: Floats, shape: tuple[int, int]) -> Floats:
    """Resample with a triangle filter, widened when shrinking: Pillow's ``BILINEAR``."""
    if image.shape == shape:
        return image
    out = np.empty(shape, float32)
    _resize(image, out)
    return out


@helper
def _triangle_weights(n_in: int, n_out: int) -> tuple[Indices, Floats]:
    """For each output pixel, the index of its first input pixel and the filter's weights."""
    ratio = n_in / n_out
    radius = max(ratio, 1.0)
    n_taps = min(int(np.ceil(2 * radius)), n_in)
    firsts, weights = np.empty(n_out, np.int64), np.empty(n_out * n_taps, float32)
    for index in range(n_out):
        centre = (index + 0.5) * ratio - 0.5
        firsts[index] = first = max(0, min(int(np.floor(centre - radius)) + 1, n_in - n_taps))
        taps, weight_sum = weights[index * n_taps : (index + 1) * n_taps], 0.0
        for tap in range(n_taps):
            taps[tap] = max(0.0, radius - abs(first + tap - centre))
            weight_sum += taps[tap]
        for tap in range(n_taps):
            taps[tap] /= weight_sum
    return firsts, weights


@compiled
def _resize(image: Floats, out: Floats) -> None:
    resize_into(image, out)


@helper
def resize_into(image: Floats, out: Floats) -> None:
    """Filter down, then across eight rows at a time.

    Sums are of differences from the first tap, so that rounding adds no texture to flat regions.
    """
    width, (n_rows, n_columns) = image.shape[1], out.shape
    first_rows, down = _triangle_weights(len(image), n_rows)
    first_columns, across = _triangle_weights(width, n_columns)
    n_down, n_across = len(down) // n_rows, len(across) // n_columns
    pitch, whole = width + -width % 8, n_columns - n_columns % 8
    lines, band = np.zeros((8, pitch), float32), np.empty(8 * pitch, float32)
    resized = np.empty(8 * n_columns, float32)
    for top in range(0, n_rows, 8):
        for lane in range(8):
            row = min(top + lane, n_rows - 1)
            _mix_rows(image, first_rows[row], down[row * n_down : (row + 1) * n_down], lines[lane])
        for at in range(0, width, 8):
            transpose_block(lines, at, pitch, band, 8 * at, 8)
        for column in range(n_columns):
            start = 8 * first_columns[column]
            first, change = load(band, start, 8), repeat(float32(0), 8)
            for tap in range(1, n_across):
                weight = across[np.uint64(column * n_across + tap)]
                change = change + (load(band, start + 8 * tap, 8) - first) * weight
            store(resized, 8 * column, first + change)
        in_blocks = whole if top + 8 <= n_rows else 0
        for at in range(0, in_blocks, 8):
            transpose_block(resized, 8 * at, 8, out, top * n_columns + at, n_columns)
        for lane in range(min(8, n_rows - top)):
            for column in range(in_blocks, n_columns):
                out[top + lane, column] = resized[8 * column + lane]


@helper
def _mix_rows(image: Floats, first: int, weights: Floats, line: Floats) -> None:
    width = image.shape[1]
    whole = width - width % 32
    for at in range(0, whole, 32):
        mixed = base = load(image, first * width + at, 32)
        for tap in range(1, len(weights)):
            mixed = mixed + (load(image, (first + tap) * width + at, 32) - base) * weights[tap]
        store(line, at, mixed)
    for column in range(whole, width):
        line[column] = own = image[first, column]
        for tap in range(1, len(weights)):
            line[column] += (image[first + tap, column] - own) * weights[tap]
