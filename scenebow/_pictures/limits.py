"""Limits on a picture's size, and the smallest size at which it may be decoded."""

import math
from collections.abc import Callable

from PIL import Image

from .pixels import Shape

MAX_PIXELS = 150_000_000
_BYTES_A_PIXEL = 8  # four bands of 16 bits
# Called with a picture's shape before decoding: returns the smallest shape needed, or raises.
type LeastShape = Callable[[Shape], Shape]
RAISE_THE_GUARD = (
    "If you trust the file, raise PIL.Image.MAX_IMAGE_PIXELS and shrink it with max_side=."
)


def check_size(shape: Shape) -> None:
    """Raise ValueError if the shape has more than `MAX_PIXELS`."""
    if shape[0] * shape[1] > MAX_PIXELS:
        raise ValueError(
            f"{shape[0]} × {shape[1]} pixels are more than the limit of {MAX_PIXELS:,}. "
            "Shrink large pictures with the extractor's max_side=."
        )


def check_file_size(shape: Shape, n_bytes: int = 0) -> None:
    """Apply Pillow's decompression bomb limit to a file that Pillow does not open.

    `n_bytes` is what decoding would take, with every band, slice and tile's padding.
    """
    most = 2 * (Image.MAX_IMAGE_PIXELS or math.inf)
    if shape[0] * shape[1] > most:
        raise ValueError(
            f"{shape[0]} × {shape[1]} pixels are past Pillow's limit. {RAISE_THE_GUARD}"
        )
    if n_bytes > _BYTES_A_PIXEL * most:
        raise ValueError(
            f"decoding it would take {n_bytes / 1e9:,.1f} GB, which is past the limit of "
            f"{_BYTES_A_PIXEL * most / 1e9:.1f} GB. {RAISE_THE_GUARD}"
        )


def in_full(shape: Shape) -> Shape:
    """A `LeastShape` that asks for full resolution."""
    check_size(shape)
    return shape


def down_to(side: int, shape: Shape) -> Shape:
    """With `side` bound, a `LeastShape` that allows downscaling to `side` × `side`."""
    check_size(shape)
    return side, side
