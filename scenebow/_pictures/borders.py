"""Trimming plain margins, such as frames, bars and backdrops, which say nothing about a scene."""

import numpy as np

from .._loops.arrays import Array
from .._loops.borders import count_plain
from .decoding import Picture

_TOLERANCE = 0.025  # of the picture's range
_LAYERS = 2  # bars may lie inside a frame; with more, a smooth sky would go too
_LEAST_SIDE = 8

type Box = tuple[slice, slice]


def content_box(pixels: Array) -> Box:
    """The rows and columns inside the margins. Each side's may have its own width and colour."""
    pixels = np.atleast_3d(pixels)
    height, width = pixels.shape[:2]
    sample = pixels[:: 1 + height // 32, :: 1 + width // 32]
    tolerance = _TOLERANCE * float(sample.max() - sample.min())
    box = whole = slice(0, height), slice(0, width)
    for _ in range(_LAYERS):
        rows = _inside_margins(pixels[box], box[0], tolerance)
        columns = rows and _inside_margins(pixels[rows, box[1]].swapaxes(0, 1), box[1], tolerance)
        if rows is None or columns is None or (rows, columns) == whole:
            return whole
        box = rows, columns
    return _widened(box[0], height), _widened(box[1], width)


def _inside_margins(lines: Array, span: slice, tolerance: float) -> slice | None:
    """None if there is nothing but plain lines, as in a flag: those are then the subject."""
    lines = lines.view()
    lines.flags.writeable = False  # so that the loop is compiled for fewer types
    n_plain = count_plain(lines, tolerance, False)
    first = n_plain and count_plain(lines, tolerance, True)
    last = count_plain(lines[::-1], tolerance, True)
    is_plain = max(n_plain, first + last) >= len(lines)
    return None if is_plain else slice(span.start + first, span.stop - last)


def _widened(span: slice, length: int) -> slice:
    size = min(max(span.stop - span.start, _LEAST_SIDE), length)
    start = min(max((span.start + span.stop - size) // 2, 0), length - size)
    return slice(start, start + size)


def cropped(picture: Picture, box: Box) -> Picture:
    """The part of the picture in this box of its pixels; or the same object, if that is all."""
    kept, size = picture.pixels[box], picture.pixels.shape[:2]
    if kept.shape[:2] == size:
        return picture
    height, width = np.round(np.multiply(kept.shape[:2], picture.shape) / size).astype(int).tolist()
    return Picture(kept, (height, width), picture.pixels)
