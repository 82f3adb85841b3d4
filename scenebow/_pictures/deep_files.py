"""Deep files (over 8 bits a channel) other than TIFF, of which Pillow would keep only 8 bits."""

import io
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NamedTuple

import imagecodecs
import netpbmfile
import numpy as np
from PIL import Image

from .._loops.arrays import Array
from .pixels import Shape, grey_alpha_to_rgba, rescaled

_HEADER_SIZE = 2**16
_ORIENTATION, _BOTTOM_UP = 274, 4  # EXIF's tag, and one of its values
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA)


class DeepFile(NamedTuple):
    """A decoder that keeps the full bit depth, and the value of white in its output."""

    decode: Callable[[IO[bytes]], Array]
    white: int | None = None

    def read(self, file: IO[bytes]) -> Array:
        """The picture as it is stored: grey, RGB or RGBA."""
        file.seek(0)
        return grey_alpha_to_rgba(rescaled(self.decode(file), self.white))


def as_deep_file(image: Image.Image, file: IO[bytes]) -> DeepFile | None:
    """The `DeepFile` for a file that Pillow has opened, or None if Pillow reads it losslessly."""
    inspect = _INSPECTORS.get(image.format or "")
    if inspect is None:
        return None
    position = file.tell()
    try:
        file.seek(0)
        return inspect(image, file)
    finally:
        file.seek(position)


def _png(image: Image.Image, file: IO[bytes]) -> DeepFile | None:
    if file.read(25)[24] <= 8:
        return None
    return DeepFile(lambda file: imagecodecs.png_decode(file.read()))


def _jpeg_2000(image: Image.Image, file: IO[bytes]) -> DeepFile | None:
    head = file.read(_HEADER_SIZE)
    box = head.find(b"ihdr")  # a bare code stream has no boxes
    bits = (head[box + 14 if head[:2] != b"\xff\x4f" else 42] & 0x7F) + 1
    if not 8 < bits <= 32:
        return None
    return DeepFile(lambda file: imagecodecs.jpeg2k_decode(file.read()), 2**bits - 1)


def _avif(image: Image.Image, file: IO[bytes]) -> DeepFile | None:
    flags = file.read(_HEADER_SIZE).partition(b"av1C")[2][2:3]
    if not flags or not flags[0] & 0x40:
        return None
    white = 4095 if flags[0] & 0x20 else 1023
    return DeepFile(lambda file: imagecodecs.avif_decode(file.read(), 0, numthreads=1), white)


def _heic(image: Image.Image, file: IO[bytes]) -> DeepFile | None:
    return DeepFile(_decode_heic) if image.info.get("bit_depth", 8) > 8 else None


def _decode_heic(file: IO[bytes]) -> Array:
    import pillow_heif

    opened = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    return np.array(opened)  # a copy, since the pixels are freed with it


def _netpbm(image: Image.Image, file: IO[bytes]) -> DeepFile | None:
    head = file.read(_HEADER_SIZE)
    with suppress(ValueError):  # Pillow allows more kinds of comment
        white = netpbmfile.NetpbmFile(io.BytesIO(head)).maxval
        if image.mode == "RGB" and white > 255:
            return DeepFile(_first_netpbm_frame, white)
    return None


def _first_netpbm_frame(file: IO[bytes]) -> Array:
    frames = netpbmfile.imread(io.BytesIO(file.read()))
    return frames.reshape(-1, *frames.shape[-3:])[0]


def _raise_if_deep(image: Image.Image, file: IO[bytes]) -> None:
    if image.mode[0] in "IF" if image.format == "FITS" else file.read(4)[3] > 1:
        raise OSError(
            f"it is a {image.format} file of more than 8 bits, which Pillow misreads. Save it as "
            "TIFF or PNG, or pass its array."
        )


_INSPECTORS: dict[str, Callable[[Image.Image, IO[bytes]], Any]] = {
    "PNG": _png,
    "JPEG2000": _jpeg_2000,
    "AVIF": _avif,
    "HEIF": _heic,
    "PPM": _netpbm,
    "SGI": _raise_if_deep,
    "FITS": _raise_if_deep,
}


def _decode_jpeg(file: IO[bytes]) -> Array:
    data = file.read()
    if data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # the decoder would make up the rest
        raise OSError("its last scan has no end")
    return imagecodecs.jpeg8_decode(data)


def as_unopened_deep_file(file: IO[bytes]) -> tuple[DeepFile, Shape, Any] | None:
    """The decoder, shape and orientation of a colour PFM or deep JPEG, which Pillow cannot open."""
    file.seek(0)
    magic, exif = file.read(2), Image.Exif()
    if magic == b"PF":
        header = netpbmfile.NetpbmFile(io.BytesIO(magic + file.read(_HEADER_SIZE)))
        return DeepFile(_first_netpbm_frame), (header.height, header.width), _BOTTOM_UP
    while magic == b"\xff\xd8" and len(start := file.read(4)) == 4:
        _, marker, length = struct.unpack(">BBH", start)
        segment = file.read(max(length - 2, 0))
        if segment.startswith(b"Exif\0\0"):
            with suppress(Exception):  # damaged EXIF must not block a readable picture
                exif.load(segment)
        if marker in _JPEG_FRAMES:
            bits, height, width = struct.unpack_from(">BHH", segment)
            deep, orientation = DeepFile(_decode_jpeg, 2**bits - 1), exif.get(_ORIENTATION)
            return (deep, (height, width), orientation) if 8 < bits <= 16 else None
    return None
