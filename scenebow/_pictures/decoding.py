"""From a source to upright, opaque pixels."""

import io
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from .._loops.arrays import Array
from .deep_files import as_deep_file, as_unopened_deep_file
from .limits import LeastShape, check_file_size
from .pillow_images import (
    INPUT_ERRORS,
    decoder_errors,
    image_to_array,
    open_image,
    orientation_of,
    swaps_axes,
    upright,
)
from .pixels import Shape, standard_pixels
from .sources import FileContents, Source

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Picture(NamedTuple):
    """Standard pixels, and the original shape, which is larger if a JPEG was decoded downscaled."""

    pixels: Array
    shape: Shape
    untrimmed: Array | None = None  # the pixels with their margins, if any were cut off


def decode(source: Source, least_shape: LeastShape) -> Picture:
    """Decode a picture. `least_shape` may be called with the shape before EXIF rotation."""
    if isinstance(source, np.ndarray):
        if source.ndim in (2, 3) and source.size:
            least_shape(source.shape[:2])
        return _full_size(standard_pixels(source))
    if isinstance(source, Image.Image):
        least_shape((source.height, source.width))
        return _full_size(standard_pixels(image_to_array(source)))
    with decoder_errors(passing=INPUT_ERRORS):
        if isinstance(source, FileContents):
            return _decode_file(io.BytesIO(source.data), source.frame, least_shape)
        with open(source, "rb") as file:
            return _decode_file(file, 0, least_shape)


def _full_size(pixels: Array) -> Picture:
    return Picture(pixels, (pixels.shape[0], pixels.shape[1]))


def _decode_file(file: IO[bytes], frame: int, least_shape: LeastShape) -> Picture:
    head = file.read(32)
    if head[:4] in _TIFF_MAGIC:
        from .tiff import read_tiff  # slow to import

        file.seek(0)
        pixels = read_tiff(file, frame, least_shape)
        if pixels is not None:
            return _full_size(pixels)
    try:
        image = open_image(file, head)
    except OSError:
        with decoder_errors():
            unopened = as_unopened_deep_file(file)
        if unopened is None:
            raise
        deep, shape, orientation = unopened
        check_file_size(shape)
        least_shape(shape)
        with decoder_errors():
            array = upright(deep.read(file), orientation)
        return _full_size(standard_pixels(array))
    if frame:
        image.seek(frame)
    return _decode_opened(image, file, least_shape)


def _decode_opened(image: Image.Image, file: IO[bytes], least_shape: LeastShape) -> Picture:
    shape = image.height, image.width
    height, width = least_shape(shape)
    # For other formats, `draft` may select an embedded thumbnail.
    if image.format in ("JPEG", "MPO") and 2 * height <= shape[0] and 2 * width <= shape[1]:
        image.draft(None, (width, height))
    is_reduced, deep = image.height < shape[0], as_deep_file(image, file)
    with decoder_errors():
        if deep is None:
            array = image_to_array(image)
        else:
            array = upright(deep.read(file), orientation_of(image))
    pixels = standard_pixels(array)
    if not is_reduced:
        return _full_size(pixels)
    return Picture(pixels, shape[::-1] if swaps_axes(orientation_of(image)) else shape)
