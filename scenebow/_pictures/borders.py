"""Trimming plain margins, such as frames, bars and backdrops, which say nothing about a scene."""

import numpy as np

from .._loops.arrays import Array
from .._loops.borders import find_content
from .decoding import Picture

_LEAST_SIDE = 8

type Box = tuple[slice, slice]


def content_box(pixels: Array) -> Box:
    """The rows and columns inside the margins. Each side's may have its own width and colour."""
    channels = pixels[..., None] if pixels.ndim == 2 else pixels.view()
    channels.flags.writeable = False  # so that the loop is compiled for fewer types
    top, bottom, left, right = find_content(channels)
    return _widened(top, bottom, len(pixels)), _widened(left, right, pixels.shape[1])


def _widened(start: int, stop: int, length: int) -> slice:
    size = min(max(stop - start, _LEAST_SIDE), length)
    start = min(max((start + stop - size) // 2, 0), length - size)
    return slice(start, start + size)


def cropped(picture: Picture, box: Box) -> Picture:
    """The part of the picture in this box of its pixels; or the same object, if that is all."""
    kept, size = picture.pixels[box], picture.pixels.shape[:2]
    if kept.shape[:2] == size:
        return picture
    height, width = np.round(np.multiply(kept.shape[:2], picture.shape) / size).astype(int).tolist()
    return Picture(kept, (height, width), picture.pixels)
