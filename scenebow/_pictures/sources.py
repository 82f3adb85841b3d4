"""From one picture, however users hold it, to a source that can be read again and again."""

import hashlib
import io
import mmap
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from PIL import Image

from .._loops.arrays import Array
from .deep_files import as_deep_file
from .pillow_images import INPUT_ERRORS, check_safe_format, decoder_errors, image_to_array


@dataclass(frozen=True, slots=True)
class FileContents:
    """The bytes read from an open file, and the frame to decode."""

    name: str
    data: bytes = field(repr=False)
    frame: int = 0


type Source = str | FileContents | Array | Image.Image
type PictureLike = str | os.PathLike[str] | bytes | IO[bytes] | Array | Image.Image
_BUFFERS = bytes | bytearray | memoryview | mmap.mmap
_URL = re.compile(r"[a-z][a-z\d+.-]+:[/\\]", re.IGNORECASE)  # pathlib leaves one slash of the two


def is_picture_object(item: Any) -> bool:
    """Whether `item` is a path, a file, a file's contents or a Pillow image."""
    return isinstance(item, str | os.PathLike | _BUFFERS | Image.Image) or hasattr(item, "read")


def is_path(item: Any) -> bool:
    """Whether `item` names a file. Bytes never do, or an upload could name the server's files."""
    return isinstance(item, str | os.PathLike)


def check_not_url(path: str) -> None:
    """Raise for an address such as ``s3://bucket/1.jpg``."""
    if _URL.match(path) and not os.path.exists(path):
        raise FileNotFoundError(
            "it is a URL, and scenebow reads only local paths. Download it, or pass an open file, "
            "such as fsspec.open gives."
        )


def file_name(item: Any) -> str:
    """The name of an open file or a Pillow image, or failing that its type's."""
    name = getattr(item, "filename", None) or getattr(item, "name", None)
    return name if isinstance(name, str) else type(item).__name__


def as_source(item: Any, copy: bool = False) -> Source:
    """A picklable source that stays valid after a change of directory or closing the file."""
    if is_path(item):
        path = os.fsdecode(item)
        check_not_url(path)
        # Not abspath, which would follow ".." past a symbolic link to the wrong file.
        path = str(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        check_exists(path)
        return path
    if isinstance(item, Image.Image):
        with decoder_errors(passing=INPUT_ERRORS):
            return _image_source(item, copy)
    if isinstance(item, FileContents):
        return item
    if isinstance(item, _BUFFERS) and memoryview(item).ndim == 1:
        return FileContents("bytes", bytes(item))
    if hasattr(item, "read"):
        with decoder_errors(passing=INPUT_ERRORS):  # an archive's member is decompressed here
            return FileContents(file_name(item), _contents(item))
    if hasattr(item, "__array__") and not isinstance(item, np.generic):
        array = item if isinstance(item, np.ma.MaskedArray) else np.asarray(item)
        if array.ndim == 1 and array.dtype == np.uint8:  # as numpy.fromfile and cv2.imencode give
            return FileContents("bytes", array.tobytes())
        return array.copy() if copy else array
    raise TypeError("expected a path, an open binary file, a Pillow image or an array.")


def _image_source(image: Image.Image, copy: bool) -> Source:
    """The file's bytes if Pillow has yet to load the image and might misread it; else the image."""
    check_safe_format(image)
    file = getattr(image, "fp", None)
    if file and not getattr(file, "closed", False) and getattr(image, "tile", None):
        is_deep = not image.tell() and as_deep_file(image, file)
        if is_deep or image.format == "TIFF":
            return FileContents(file_name(image), _contents(file), image.tell())
    return _loaded(image, copy)


def portable(source: Any) -> Any:
    """The source in a form that is safe to pickle: Pillow's pickles drop some transparency."""
    return image_to_array(source) if isinstance(source, Image.Image) else source


def check_exists(source: Source) -> None:
    """Raise early if a path is missing, is a folder or is an empty file."""
    if isinstance(source, str):
        status = os.stat(source)
        if stat.S_ISDIR(status.st_mode):
            raise IsADirectoryError("it is a folder. List it with load_image_folder.")
        if not status.st_size:
            raise OSError("the file is empty.")


def _loaded(image: Image.Image, copy: bool) -> Image.Image:
    """Load the image now: lazy decoding fails after its file is closed, or from two threads."""
    try:
        image.load()
    except Exception as error:
        raise OSError(f"Pillow cannot load it; is its file closed or damaged? {error}") from error
    if not copy:
        return image
    duplicate = image.copy()
    vars(duplicate)["filename"] = getattr(image, "filename", None)  # for messages
    return duplicate


def _contents(file: IO[bytes]) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file is open as text. Open it with mode 'rb'.")
    position = None
    with suppress(AttributeError, OSError):  # streams refuse to seek in several ways
        position = file.tell()
        file.seek(0)
    data = file.read()
    if position is not None:
        with suppress(AttributeError, OSError):
            file.seek(position)
    return data


def digest_source(source: Source) -> bytes:
    """A digest of the contents, not of names or times: a modification time can be copied."""
    if isinstance(source, str):
        with open(source, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    if isinstance(source, FileContents):
        return hashlib.sha256(source.data).digest() + source.frame.to_bytes(8)
    if isinstance(source, Image.Image):
        return digest_array(image_to_array(source))
    return digest_array(source)


def digest_array(array: Array) -> bytes:
    """A digest of an array's type, shape and values."""
    digest = hashlib.sha256(repr((array.dtype, array.shape)).encode())
    digest.update(np.ascontiguousarray(array).data)
    digest.update(np.ma.getmask(array).tobytes())
    return digest.digest()


def file_stamp(source: Any) -> tuple[int, int, int] | None:
    """A file's size, mtime and ctime, which change on any write; None for anything but a file."""
    if not (isinstance(source, str) and os.path.exists(source)):
        return None
    status = os.stat(source)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
