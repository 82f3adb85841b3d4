"""Opening files with Pillow, and taking upright arrays from its images."""

import importlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from .._loops.arrays import Array
from .._runtime.extras import is_installed
from .limits import RAISE_THE_GUARD
from .pixels import grey_alpha_to_rgba, over_white

Image.preinit()  # Pillow tries formats in the order it loaded them, so load the common ones first

INPUT_ERRORS = (OSError, ValueError, TypeError)
# Pillow draws EPS by running Ghostscript, and IPTC can hold EPS. Windows plays WMF like a script.
_UNSAFE_FORMATS = ("EPS", "IPTC", "WMF")


class PillowSettings(NamedTuple):
    """Pillow's global switches in the calling process, which its workers must follow."""

    process: int
    load_truncated: bool
    max_pixels: int | None

    @classmethod
    def here(cls) -> PillowSettings:
        """The current process's settings."""
        return cls(
            _process_token(os.getpid()), ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS
        )

    def follow(self) -> None:
        """Apply the settings to this process, unless they came from it."""
        if self.process != _process_token(os.getpid()):
            ImageFile.LOAD_TRUNCATED_IMAGES = self.load_truncated
            Image.MAX_IMAGE_PIXELS = self.max_pixels


@cache
def _process_token(pid: int) -> int:
    """A unique id for this process, since processes on two machines can share a pid."""
    return uuid.uuid4().int


def open_image(file: IO[bytes], head: bytes) -> Image.Image:
    """Open a file lazily: only its header is read."""
    if head[4:8] == b"ftyp" and is_installed("pillow_heif") and "HEIF" not in Image.OPEN:
        importlib.import_module("pillow_heif").register_heif_opener()
    try:
        with decoder_errors(passing=(UnidentifiedImageError,)):
            image = Image.open(file)
    except UnidentifiedImageError:
        raise OSError(_why_unknown(head)) from None
    check_safe_format(image)
    return image


def _why_unknown(head: bytes) -> str:
    if head.startswith((b"version https://git-lfs", b"/annex/objects/")):
        return "it is a pointer of Git LFS or git-annex. Fetch the picture, as with git lfs pull."
    if head[4:8] == b"ftyp" and head[8:11] in (b"hei", b"hev", b"mif"):
        cause = "it is damaged" if is_installed("pillow_heif") else "needs pillow-heif installed"
        return f"it is a HEIC file, and {cause}."
    if head.strip() and b"".join(head.split()).decode(errors="ignore").isprintable():
        return (
            "it is not a picture but text, such as a web page or a path. Bytes are always a "
            "file's contents, so give a path as str."
        )
    return "it is empty, not a picture, or in a format that scenebow cannot read."


def check_safe_format(image: Image.Image) -> None:
    """Raise OSError for an image that is not yet loaded, if loading could start a program."""
    if image.format in _UNSAFE_FORMATS and getattr(image, "fp", None):
        raise OSError(
            f"it is in the format {image.format}, which can start another program. If you trust "
            "it, convert it to PNG first."
        )


@contextmanager
def decoder_errors(passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Make whatever a decoder raises an OSError or ValueError with advice, but those `passing`."""
    try:
        yield
    except passing:
        raise
    except Image.DecompressionBombError as error:
        raise ValueError(f"{error} {RAISE_THE_GUARD}") from error
    except MemoryError as error:
        raise OSError("decoding it takes more memory than is free. Is it damaged?") from error
    except Exception as error:  # decoders raise many kinds
        advice = "Replace or remove it; scenebow.find_unreadable lists all such files."
        if "image file is truncated" in str(error):
            advice += " To use what is left of it, set PIL.ImageFile.LOAD_TRUNCATED_IMAGES = True."
        raise OSError(f"the file is truncated or damaged ({error}). {advice}") from error


def orientation_of(image: Image.Image) -> Any:
    """The EXIF orientation, if there is a readable one."""
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # damaged EXIF must not block a readable picture
        return None


def swaps_axes(orientation: Any) -> bool:
    """Whether turning a picture upright swaps its rows and columns."""
    return orientation in (5, 6, 7, 8)


def upright(array: Array, orientation: Any) -> Array:
    """A view that undoes an EXIF or TIFF orientation."""
    if swaps_axes(orientation):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    return array[::-1] if orientation in (3, 4, 7, 8) else array


def image_to_array(image: Image.Image) -> Array:
    """The upright picture: grey or RGB, with any transparency laid over white."""
    image.load()  # Pillow turns a TIFF upright here and drops the tag, so read the tag afterwards
    orientation = orientation_of(image)
    if image.mode[0] in "IF":  # any conversion would clip these to 8 bits
        array, transparent = np.asarray(image), image.info.get("transparency")
        if transparent is not None:
            array = np.where(array == transparent, np.uint16(65535), array)
    elif image.has_transparency_data:
        rgba = grey_alpha_to_rgba(np.asarray(image.convert("LA" if image.mode == "La" else "RGBA")))
        array = over_white(rgba[..., :3], rgba[..., 3:], is_declared=True)
    else:
        array = np.asarray(image if image.mode in ("1", "L", "RGB") else image.convert("RGB"))
    return upright(array, orientation)
