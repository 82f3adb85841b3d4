"""A pretrained network's validated settings, and its output for batches of pictures."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from .._loops.arrays import Array, Bytes, Floats
from .._pictures.format2 import format2_bytes
from .._runtime.checks import check_choice, check_count_up_to, require
from .._runtime.extras import is_installed
from .checkpoint import Checkpoint, find_checkpoint
from .families import vision_transformer
from .inputs import to_square
from .onnx.running import OnnxRuntime
from .pytorch.running import TorchRuntime
from .runtime import Runtime

_LARGEST_SIZE = 2048


@dataclass(frozen=True)
class Network:
    """A network's settings, without its weights: cheap to send to a worker, which loads them."""

    model: str
    size: int
    layer: int | None  # None gives the pooled row
    runtime: Runtime
    digest: str
    interpolation: str = field(repr=False)
    as_format_2: bool = field(repr=False)

    @classmethod
    def checked(cls, step: Any, layer: int | None = None) -> Network:
        """Validate an estimator's parameters, find its checkpoint, and return the `Network`."""
        model, size, device, precision = step.model, step.size, step.device, step.precision
        valid = isinstance(model, str | os.PathLike)
        require(valid, "model", "the name of a timm model, or a folder", model)
        check_count_up_to("size", size, _LARGEST_SIZE)
        require(isinstance(device, str), "device", "a name such as 'cpu' or 'cuda'", device)
        check_choice("precision", precision, "auto", "float32", "bfloat16", "int8")
        name = os.path.abspath(model) if os.path.isdir(model) else os.fspath(model)
        found = find_checkpoint(name, step._as_format_2)
        runtime = _choose_runtime(found, layer, device, precision)
        interpolation = found.settings["interpolation"]
        return cls(name, int(size), layer, runtime, found.digest, interpolation, step._as_format_2)

    def fingerprint(self) -> str:
        """A string of everything that affects the output."""
        settings = self.digest, self.size, self.layer, self.as_format_2
        return repr((*settings, self.runtime.fingerprint()))

    def prepare(self, pixels: Array) -> Bytes:
        """The network's input, from standard pixels."""
        pixels = format2_bytes(pixels) if self.as_format_2 else pixels
        return to_square(pixels, self.size, self.interpolation)

    def width(self) -> int:
        """The length of a pooled row, or the layer's channels. Raises if the model cannot run."""
        return _output_width(self)

    def run(self, squares: list[Bytes]) -> Iterator[Floats]:
        """For each input a row, or a (rows, columns, channels) grid of them, of unit length."""
        checkpoint = find_checkpoint(self.model, self.as_format_2)
        if checkpoint.digest != self.digest:  # a worker may have another copy
            raise ValueError(
                f"The weights of model={self.model!r} have the digest {checkpoint.digest} here, "
                f"but {self.digest} where the work began. Give every worker the same files."
            )
        for output in self.runtime.run(checkpoint, self.size, self.layer, squares):
            # In a grid, a few points are many times as long as the rest, and would dominate.
            yield output / np.linalg.norm(output, axis=-1, keepdims=True).clip(1e-12)


def _choose_runtime(found: Checkpoint, layer: int | None, device: str, precision: str) -> Runtime:
    has_graph = layer is None and vision_transformer(found.architecture, found.arguments)
    # The network extra leaves ONNX Runtime out on a Python that it has no build for.
    prefers_onnx = precision == "int8" or is_installed("onnxruntime") or not is_installed("timm")
    if has_graph and prefers_onnx and device == "cpu" and precision != "bfloat16":
        return OnnxRuntime(in_int8=precision != "float32")
    if precision == "int8":
        raise ValueError(
            "precision='int8' is only for a NetworkTransformer with a DINOv2 or CLIP vision "
            "transformer and device='cpu'. Pass precision='auto'."
        )
    return TorchRuntime.checked(device, precision)


@lru_cache(maxsize=64)
def _output_width(network: Network) -> int:
    try:
        (output,) = network.run([np.zeros((network.size, network.size, 3), np.uint8)])
    except (RuntimeError, AssertionError) as error:
        problem = f"model={network.model!r} cannot run at size={network.size}: {error}"
        raise ValueError(problem) from error
    if not np.isfinite(output).all():
        raise ValueError(f"model={network.model!r} gives NaN. Are its weights damaged?")
    return output.shape[-1]
