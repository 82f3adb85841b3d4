"""Results on disk, under a digest of everything that they depend on.

Entries lie where joblib's own would, so that ``joblib.Memory`` can bound and clear them. They are
not written by it, since it neither checks an entry nor removes what a failed write left.
"""

import hashlib
import os
import sys
import time
import uuid
import warnings
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import joblib
import numpy as np

from .checks import require

_PACKAGES = ("scenebow", "numpy", "PIL", "imagecodecs", "sklearn")
_ABANDONED_AFTER = 3600  # seconds without a write, after which a partial file's writer is dead
_CHECKSUM_SIZE = 4
_READ_SIZE = 2**20


def check_memory(memory: Any) -> None:
    """Require a folder or a ``joblib.Memory``."""
    valid = isinstance(memory, str | os.PathLike | joblib.Memory | None)
    require(valid, "memory", "None, a folder or a joblib.Memory", memory)


def is_caching(memory: Any) -> bool:
    """Whether `memory` names a place."""
    return getattr(memory, "location", memory) is not None


def setting_key(name: str, value: Any) -> bytes:
    """Bytes that are equal for equal settings, however they were pickled or laid out."""
    if isinstance(value, np.ndarray):
        return f"{name}={value.dtype}{value.shape}".encode() + value.tobytes()
    value = value.item() if isinstance(value, np.generic) else value
    return f"{name}={value!r}".encode()


def load_entry(memory: Any, settings: Any) -> Any:
    """What `memory` holds for these settings, or None if it has no sound entry."""
    with suppress(OSError), _entry_path(memory, settings).open("rb") as file:
        if file.read(_CHECKSUM_SIZE) == _checksum(file):
            file.seek(_CHECKSUM_SIZE)
            return joblib.load(file)
    return None


def store_entry(memory: Any, settings: Any, result: Any) -> None:
    """Keep `result` for these settings, or warn that it cannot be written."""
    try:
        _write(result, _entry_path(memory, settings), getattr(memory, "compress", False))
    except OSError as error:
        warnings.warn(f"Not caching, since memory= cannot be written: {error}", stacklevel=2)


def _entry_path(memory: Any, settings: Any) -> Path:
    if isinstance(memory, joblib.Memory):
        folder = Path(memory.store_backend.location)
    else:
        folder = Path(memory).expanduser() / "joblib"
    versions = [sys.modules[package].__version__ for package in _PACKAGES]
    key = joblib.hash([repr(versions), _code_digest(), settings], "sha1")
    return folder / "scenebow" / key[:32] / "output.pkl"


def _write(result: Any, entry: Path, compress: Any) -> None:
    """Write a checksum and the pickle elsewhere, and give them the entry's name when whole."""
    partials = entry.parents[1] / "partial"
    partials.mkdir(parents=True, exist_ok=True)
    for left in partials.iterdir():
        with suppress(OSError):  # another process may get there first
            if left.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                left.unlink()
    partial = partials / uuid.uuid4().hex
    try:
        with partial.open("w+b") as file:
            file.write(bytes(_CHECKSUM_SIZE))
            joblib.dump(result, file, compress)
            checksum = _checksum(file)
            file.seek(0)
            file.write(checksum)
        entry.parent.mkdir(exist_ok=True)
        partial.replace(entry)
    finally:
        partial.unlink(missing_ok=True)


def _checksum(file: IO[bytes]) -> bytes:
    """Of all that follows the checksum's own place."""
    file.seek(_CHECKSUM_SIZE)
    checksum = 1  # or four zeros would be a sound entry
    while block := file.read(_READ_SIZE):
        checksum = zlib.crc32(block, checksum)
    return checksum.to_bytes(_CHECKSUM_SIZE)


@cache
def _code_digest() -> str:
    """Two checkouts can share a version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
