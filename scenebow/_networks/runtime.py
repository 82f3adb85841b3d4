"""The seam between a network and the library that runs it."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from typing import Any

from .._loops.arrays import Bytes, Floats
from .checkpoint import Checkpoint

_MAX_LOADED = 4
_loaded: dict[Hashable, Any] = {}
_locks: dict[int, threading.Lock] = {}  # by process, since a fork may copy one that is held


class Runtime(ABC):
    """How to run a checkpoint. It holds no weights, so it is cheap to send to a worker."""

    @abstractmethod
    def fingerprint(self) -> str:
        """All about it that affects the output, on this machine."""

    @abstractmethod
    def run(
        self, checkpoint: Checkpoint, size: int, layer: int | None, squares: list[Bytes]
    ) -> Iterator[Floats]:
        """For each input, its pooled row; or that layer's (rows, columns, channels) grid."""

    @abstractmethod
    def _build(self, checkpoint: Checkpoint, size: int) -> Any:
        """The model, ready to run."""

    def load(self, checkpoint: Checkpoint, size: int) -> Any:
        """The model, which is built once in each process. Threads share it."""
        key = checkpoint.digest, size, self.fingerprint()
        with _locks.setdefault(os.getpid(), threading.Lock()):
            if key not in _loaded:
                try:
                    model = self._build(checkpoint, size)
                except MemoryError, ImportError:
                    raise
                except Exception as error:  # each library and architecture raises its own kinds
                    raise ValueError(
                        f"Cannot load {checkpoint.weights} as a {checkpoint.architecture} model "
                        f"for size={size}: {error}"
                    ) from error
                if len(_loaded) == _MAX_LOADED:
                    del _loaded[next(iter(_loaded))]
                _loaded[key] = model
            return _loaded[key]
