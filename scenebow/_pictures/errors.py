"""Errors that say which picture they are about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .pillow_images import INPUT_ERRORS as INPUT_ERRORS
from .sources import file_name, is_path

_UNDECODED = {0xDC00 + byte: rf"\x{byte:x}" for byte in range(128, 256)}
_LONGEST_NAME = 1024  # longer text is a file's contents, passed by mistake


def as_text(name: str) -> str:
    r"""The name with each byte that is not UTF-8 written as ``\xe9``, so that it can be stored."""
    if name.isascii():
        return name
    return name.translate(_UNDECODED).encode(errors="backslashreplace").decode()


def name_of(item: Any) -> str:
    """A path or file name, or failing that a short description."""
    item = getattr(item, "source", item)
    if is_path(item):
        path = as_text(os.fsdecode(item))
        return path if len(path) <= _LONGEST_NAME else f"{path[:40]}..."
    if isinstance(item, np.ndarray):
        return f"array of shape {item.shape}"
    return as_text(file_name(item))


def own_name(item: Any) -> str | None:
    """A path or file name, if the picture has one."""
    name = name_of(item)
    return name if is_path(item) or "." in name else None


def cause_of(error: BaseException) -> str:
    """What went wrong, without the path that the system adds."""
    return as_text(str(getattr(error, "strerror", None) or error))


def with_picture_name(error: BaseException, item: Any, index: int | None = None) -> Exception:
    """An error of the same kind that names the picture, and keeps its message when pickled."""
    kinds = (FileNotFoundError, IsADirectoryError, PermissionError, *INPUT_ERRORS)
    kind = next(kind for kind in kinds if isinstance(error, kind))
    picture = "picture" if index is None else f"picture at index {index}"
    return kind(f"Cannot use the {picture} ({name_of(item)}): {cause_of(error)}")


@contextmanager
def errors_naming(item: Any, index: int | None = None) -> Iterator[None]:
    """Make the block's input errors name this picture."""
    try:
        yield
    except INPUT_ERRORS as error:
        raise with_picture_name(error, item, index) from error
