"""Detection of uniform borders around a picture."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .arrays import Array
from .jit import compiled, helper

_RUN, _RUNS_A_SPECK = 8, 24
_TOLERANCE = 0.025  # of the picture's range
_LAYERS = 2  # bars may lie inside a frame; with more, a smooth sky would go too


@compiled
def find_content(pixels: Array) -> tuple[int, int, int, int]:
    """The top, bottom, left and right of what is inside the margins of (h, w, channel) pixels.

    If there is nothing but plain lines, as in a flag, those are the subject.
    """
    height, width, _ = pixels.shape
    tolerance, box = _TOLERANCE * _sampled_range(pixels), np.zeros(4, np.int64)
    box[1], box[3] = height, width
    counts = np.zeros(3, np.int64)  # of plain first lines, like first lines and like last lines
    for turn in range(2 * _LAYERS):
        lines, axis = pixels[box[0] : box[1], box[2] : box[3]], turn % 2
        if axis:  # Numba's own transpose takes seconds to compile
            (rows, columns, channels), (down, across, along) = lines.shape, lines.strides
            lines = as_strided(lines, (columns, rows, channels), (across, down, along))
        for kind in range(3):
            counts[kind] = _count_plain(lines[:: -1 if kind == 2 else 1], tolerance, kind > 0)
        first, last = counts[1] if counts[0] else 0, counts[2]
        if max(counts[0], first + last) >= len(lines):
            return 0, height, 0, width
        box[2 * axis] += first
        box[2 * axis + 1] -= last
        if axis and (box[1] - box[0], box[3] - box[2]) == (height, width):
            break
    return box[0], box[1], box[2], box[3]


@helper
def _sampled_range(pixels: Array) -> float:
    low = high = pixels[0, 0, 0]
    for row in range(0, len(pixels), 1 + len(pixels) // 32):
        for column in range(0, pixels.shape[1], 1 + pixels.shape[1] // 32):
            for channel in range(pixels.shape[2]):
                value = pixels[row, column, channel]
                low, high = min(low, value), max(high, value)
    return float(high - low)


@helper
def _count_plain(lines: Array, tolerance: float, alike: bool) -> int:
    """Count the leading lines that are of one colour; if `alike`, of the first line's."""
    n_lines, length, n_channels = lines.shape
    color = np.zeros(n_channels)
    for line in range(n_lines):
        if not (line and alike):
            for channel in range(n_channels):
                color[channel] = 0
                for at in range(length):
                    color[channel] += lines[line, at, channel]
                color[channel] /= length
        if not _is_plain(lines[line], color, tolerance):
            return line
    return n_lines


@helper
def _is_plain(line: Array, color: Array, tolerance: float) -> bool:
    """Runs of pixels are averaged, for grain and JPEG's ringing, and a few may be dust."""
    n_specks = len(line) // (_RUN * _RUNS_A_SPECK)
    for start in range(0, len(line), _RUN):
        first = max(min(start, len(line) - _RUN), 0)
        count = min(_RUN, len(line))
        for channel in range(len(color)):
            total, spread = 0.0, 0.0
            for at in range(first, first + count):
                offset = line[at, channel] - color[channel]
                total, spread = total + offset, spread + abs(offset)
            if max(abs(total), spread / 2) > count * tolerance:
                n_specks -= 1
                break
        if n_specks < 0:
            return False
    return True
