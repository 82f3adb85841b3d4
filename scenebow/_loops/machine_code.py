"""A disk cache of compiled loops, keyed by a digest of everything that they were compiled from.

Numba's own cache tracks only the loop's source file, so after an upgrade it runs old code on new
layouts. Its index can also point to another signature's code after a failed write. Here each
entry is one file with a checksum, and any fault only costs a recompilation.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, config, serialize


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


_SOURCES = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
_SOURCES_DIGEST = _digest(_SOURCES) if _SOURCES else None
_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_SETTINGS = (
    "BOUNDSCHECK",
    "OPT",
    "LOOP_VECTORIZE",
    "SLP_VECTORIZE",
    "ENABLE_AVX",
    "DEBUGINFO_DEFAULT",
)


class MachineCodeCache(caching.FunctionCache):
    """Numba chooses the folder and serialises the code; `_Entries` reads and writes the files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if _SOURCES_DIGEST is None:
            raise RuntimeError("without the sources, nothing tells whether an entry is current")
        super().__init__(function)
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._cache_file = _Entries(Path(self.cache_path), name)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


class _Entries:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: Any) -> Path:
        """The file of an entry. Numba's `key` holds the argument types and the CPU."""
        settings = [getattr(config, name) for name in _SETTINGS]
        entry = _digest(key, _VERSIONS, settings)
        return self._folder / f"{self._name}.{_SOURCES_DIGEST}.{entry}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            checksum, code = stored[:32], stored[32:]
            if hashlib.sha256(code).digest() == checksum:
                return pickle.loads(code)
        return None

    def save(self, key: Any, result: Any) -> None:
        for entry in self._folder.glob("*.nb[ci]"):
            if str(_SOURCES_DIGEST) not in entry.name:  # another version left it
                entry.unlink(missing_ok=True)
        code = serialize.dumps(result)
        partial = self._folder / f"{_SOURCES_DIGEST}.{uuid.uuid4().hex}.nbc"
        try:
            partial.write_bytes(hashlib.sha256(code).digest() + code)
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)

    def flush(self) -> None:
        for entry in self._folder.glob(f"{self._name}.*.nbc"):
            entry.unlink(missing_ok=True)
