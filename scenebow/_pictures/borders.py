"""Trimming frames and letterbox bars, which say nothing about a scene."""

import numpy as np

from .._loops.arrays import Array
from .._loops.borders import count_bars
from .decoding import Picture
from .pixels import white_of

_TOLERANCE = 0.03  # of the picture's range, to allow for JPEG ringing
_MIN_KEPT = 0.25


def trimmed(picture: Picture) -> Picture:
    """The picture without bars of one plain colour on opposite sides."""
    pixels = np.atleast_3d(picture.pixels)
    height, width = pixels.shape[:2]
    first, last = pixels[0, 0].tolist(), pixels[-1, -1].tolist()
    if abs(first[0] - last[0]) > _TOLERANCE * white_of(pixels):  # the usual case, a fast path
        return picture
    sample = pixels[:: 1 + height // 16, :: 1 + width // 16]
    tolerance = _TOLERANCE * float(sample.max() - sample.min())
    for _ in range(2):  # bars may lie inside a frame
        before = pixels.shape
        pixels = _without_bars(_without_bars(pixels, tolerance).swapaxes(0, 1), tolerance)
        pixels = pixels.swapaxes(0, 1)
        if pixels.shape == before:
            break
    if pixels.shape[:2] == (height, width):
        return picture
    shape = np.round(np.multiply(pixels.shape[:2], picture.shape) / (height, width))
    kept = pixels if picture.pixels.ndim == 3 else pixels[..., 0]
    return Picture(kept, (int(shape[0]), int(shape[1])))


def _without_bars(lines: Array, tolerance: float) -> Array:
    # Always pass a read-only view, so that the loop is compiled for fewer types.
    first, last = count_bars(np.broadcast_to(lines, lines.shape), tolerance)
    # Require a bar on both sides, since a white sky is uniform too.
    is_pair = min(first, last) > 0 and max(first, last) <= 2 * min(first, last) + 1
    if is_pair and len(lines) - first - last >= _MIN_KEPT * len(lines):
        return lines[first : len(lines) - last]
    return lines
