"""How estimators stored in format 2 prepare pixels, since their models have learned from it."""

import numpy as np

from .._loops.arrays import Array, Bytes
from .borders import Box
from .pixels import white_of

_TOLERANCE = 0.03  # of the picture's range, to allow for JPEG ringing
_MIN_KEPT = 0.25


def format2_bytes(pixels: Array) -> Bytes:
    """A network's pixels. Only dim ones are stretched, and from zero."""
    brightest, white = float(pixels.max()), white_of(pixels)
    return (
        (pixels * (255 / (brightest if 0 < brightest <= white / 4 else white)))
        .round()
        .astype(np.uint8)
    )


def format2_content_box(pixels: Array) -> Box:
    """Only bars of one colour and about one width, on opposite sides, are margins."""
    pixels = np.atleast_3d(pixels)
    rows, columns = (slice(0, side) for side in pixels.shape[:2])
    if abs(float(pixels[0, 0, 0]) - float(pixels[-1, -1, 0])) <= _TOLERANCE * white_of(pixels):
        sample = pixels[:: 1 + rows.stop // 16, :: 1 + columns.stop // 16]
        tolerance = _TOLERANCE * float(sample.max() - sample.min())
        for _ in range(2):  # bars may lie inside a frame
            rows = _inside_bars(pixels[rows, columns], rows, tolerance)
            columns = _inside_bars(pixels[rows, columns].swapaxes(0, 1), columns, tolerance)
    return rows, columns


def _inside_bars(lines: Array, span: slice, tolerance: float) -> slice:
    first, last = (_count_like(lines[0, 0], ends, tolerance) for ends in (lines, lines[::-1]))
    is_pair = min(first, last) > 0 and max(first, last) <= 2 * min(first, last) + 1
    if is_pair and len(lines) - first - last >= _MIN_KEPT * len(lines):
        return slice(span.start + first, span.stop - last)
    return span


def _count_like(color: Array, lines: Array, tolerance: float) -> int:
    differs = (abs(line - color.astype(float)).max() > tolerance for line in lines)
    return next((index for index, found in enumerate(differs) if found), len(lines))
