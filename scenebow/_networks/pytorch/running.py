"""A timm model's forward pass on batches of pictures."""

import os
import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._loops.arrays import Bytes, Floats
from ..._loops.byte_products import CPU_FEATURES
from ..._runtime.checks import require
from ..checkpoint import Checkpoint
from ..libraries import library
from ..runtime import Runtime
from .loading import build_module, without_autocast
from .threads import run_on_own_cores

_BATCH_PIXELS = 2**18  # on a CPU; more would overflow its cache
_device_locks: dict[tuple[int, str], threading.Lock] = {}  # by process and device


@dataclass(frozen=True)
class TorchRuntime(Runtime):
    """Each machine decides for itself what the precision ``"auto"`` means."""

    device: str
    precision: str

    @classmethod
    def checked(cls, device: str, precision: str) -> TorchRuntime:
        """Raise ValueError for a device that PyTorch does not know, or this machine lacks."""
        library("timm")
        torch = library("torch")
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise ValueError(f"device={device!r} cannot be used here: {error}") from error
        return cls(device, precision)

    def fingerprint(self) -> str:
        versions = [library(name).__version__ for name in ("torch", "timm")]
        return repr((self.device, self._dtype(), versions))

    def run(
        self, checkpoint: Checkpoint, size: int, layer: int | None, squares: list[Bytes]
    ) -> Iterator[Floats]:
        torch, module, dtype = library("torch"), self.load(checkpoint, size), self._dtype()
        forward = (
            _pooled if layer is None else partial(_feature_map, checkpoint.architecture, layer)
        )
        mean, deviation = (255 * np.float32(checkpoint.settings[name]) for name in ("mean", "std"))
        kind = torch.device(self.device).type
        count = max(1, _BATCH_PIXELS * (1 if kind == "cpu" else 8) // size**2)
        # Other devices run one batch at a time: concurrent calls are reported to crash "mps".
        lock = _device_locks.setdefault((os.getpid(), self.device), threading.Lock())

        def run(some: list[Bytes]) -> Floats:
            batch = torch.from_numpy((np.stack(some) - mean) / deviation)
            turn = nullcontext() if kind == "cpu" else lock
            with turn, torch.inference_mode(), without_autocast(kind):
                # The channels stay last in memory.
                output = forward(module, batch.permute(0, 3, 1, 2).to(self.device, dtype))
                return output.float().contiguous().cpu().numpy()

        for start in range(0, len(squares), count):
            yield from run_on_own_cores(partial(run, squares[start : start + count]))

    def _build(self, checkpoint: Checkpoint, size: int) -> Any:
        return build_module(checkpoint, size, self.device, self._dtype())

    def _dtype(self) -> Any:
        """``"auto"`` is bfloat16 where the hardware has it; emulating it is slower than float32."""
        torch = library("torch")
        if self.precision != "auto":
            return getattr(torch, self.precision)
        if self.device.startswith("cuda"):
            is_native = torch.cuda.get_device_capability(self.device)[0] >= 8
        else:
            is_native = self.device == "cpu" and "+avx512bf16" in CPU_FEATURES
        return torch.bfloat16 if is_native else torch.float32


def _pooled(module: Any, batch: Any) -> Any:
    """The pre-logits; for a class-token transformer, with the mean patch token appended."""
    features = module.forward_features(batch)
    row = module.forward_head(features, pre_logits=True).float()
    # Some models give a list with a tensor for each scale, and some only their class token.
    if getattr(features, "ndim", None) != 3 or getattr(module, "global_pool", None) != "token":
        return row
    patches = features[:, getattr(module, "num_prefix_tokens", 1) :].float()
    return library("torch").cat([row, patches.mean(dim=1)], dim=1) if patches.shape[1] else row


def _feature_map(architecture: str, layer: int, module: Any, batch: Any) -> Any:
    if not hasattr(module, "forward_intermediates"):
        raise ValueError(f"timm cannot give any layer of a {architecture} model.")
    count = len(module.feature_info)
    expected = f"from {-count} to {count - 1} for a {architecture} model"
    require(-count <= layer < count, "layer", expected, layer)
    options = {"stop_early": True, "intermediates_only": True, "output_fmt": "NCHW"}
    (found,) = module.forward_intermediates(batch, indices=[layer], **options)
    return found.permute(0, 2, 3, 1)
