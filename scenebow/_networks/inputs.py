"""From standard pixels to a network's input: a small square uint8 picture."""

import numpy as np
from PIL import Image

from .._loops.arrays import Array, Bytes
from .._pictures.pixels import to_bytes

_DIM = 63  # a picture with nothing brighter is stretched to white


def to_square(pixels: Array, size: int, interpolation: str) -> Bytes:
    """The whole picture, stretched to (size, size, 3). Nothing is cropped away."""
    pixels = to_bytes(pixels)
    if 0 < (brightest := pixels.max()) <= _DIM:
        pixels = (pixels * np.float32(255 / brightest)).round().astype(np.uint8)
    kind = getattr(Image.Resampling, interpolation.upper(), Image.Resampling.BICUBIC)
    image = Image.fromarray(pixels).resize((size, size), kind, reducing_gap=3)
    return np.asarray(image.convert("RGB"))


def canonical_orientation(square: Bytes) -> Bytes:
    """The canonical one of 8 rotations and flips: brightening upwards, and less so leftwards."""
    offsets = 2 * np.arange(len(square)) - (len(square) - 1)
    down, across = (square.sum(axis=axes, dtype=np.int64) @ offsets for axes in [(1, 2), (0, 2)])
    square = square[:: -1 if down > 0 else 1, :: -1 if across > 0 else 1]
    return square if abs(down) >= abs(across) else square.swapaxes(0, 1)
