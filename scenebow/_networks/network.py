"""A pretrained network's validated settings, and its forward pass on batches of pictures."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._loops.arrays import Array, Bytes, Floats
from .._pictures.format2 import format2_bytes
from .._runtime.checks import check_choice, check_count_up_to, require
from .._runtime.extras import import_extra
from .checkpoint import Checkpoint, find_checkpoint
from .inputs import to_square
from .loading import check_device, fastest_precision, load_module
from .threads import run_on_own_cores

_LARGEST_SIZE = 2048
_BATCH_PIXELS = 2**18  # on a CPU; more would overflow its cache


@dataclass(frozen=True)
class Network:
    """A network's settings, without its weights: cheap to send to a worker, which loads them."""

    model: str
    size: int
    device: str
    precision: str
    digest: str
    interpolation: str = field(repr=False)
    as_format_2: bool = field(repr=False)

    @classmethod
    def checked(
        cls, model: Any, size: Any, device: Any, precision: Any, as_format_2: bool
    ) -> "Network":
        """Validate a user's parameters, find the checkpoint, and return the `Network`."""
        valid = isinstance(model, str | os.PathLike)
        require(valid, "model", "the name of a timm model, or a folder", model)
        check_count_up_to("size", size, _LARGEST_SIZE)
        require(isinstance(device, str), "device", "a name such as 'cpu' or 'cuda'", device)
        check_choice("precision", precision, "auto", "float32", "bfloat16")
        import_extra("timm", "network")
        check_device(device)
        name = os.path.abspath(model) if os.path.isdir(model) else os.fspath(model)
        found = find_checkpoint(name)
        interpolation = found.settings["interpolation"]
        return cls(name, int(size), device, precision, found.digest, interpolation, as_format_2)

    def fingerprint(self) -> str:
        """A string of everything that affects the output."""
        versions = [import_extra(name, "network").__version__ for name in ("torch", "timm")]
        settings = self.size, self.device, self._precision(), self.as_format_2
        return repr((self.digest, *settings, versions))

    def prepare(self, pixels: Array) -> Bytes:
        """The network's input, from standard pixels."""
        pixels = format2_bytes(pixels) if self.as_format_2 else pixels
        return to_square(pixels, self.size, self.interpolation)

    def width(self, layer: int | None = None) -> int:
        """The length of a pooled row, or a layer's channels. Raises if the model cannot run."""
        return _output_width(self, layer)

    def pooled(self, squares: list[Bytes]) -> Iterator[Floats]:
        """A row of unit length for each input."""
        for row in self._run(_pooled, squares):
            yield row / (np.linalg.norm(row) or 1)

    def feature_maps(self, layer: int, squares: list[Bytes]) -> Iterator[Floats]:
        """A (rows, columns, channels) grid for each input."""
        return self._run(partial(_feature_map, layer), squares)

    def _precision(self) -> str:
        return fastest_precision(self.device) if self.precision == "auto" else self.precision

    def _loaded(self) -> tuple[Checkpoint, Any]:
        checkpoint = find_checkpoint(self.model)
        if checkpoint.digest != self.digest:  # a worker may have another copy
            raise ValueError(
                f"The weights of model={self.model!r} have the digest {checkpoint.digest} here, "
                f"but {self.digest} where the work began. Give every worker the same files."
            )
        return checkpoint, load_module(checkpoint, self.size, self.device, self._precision())

    def _run(self, forward: Callable[[Any, Any], Any], squares: list[Bytes]) -> Iterator[Floats]:
        torch, (checkpoint, module) = import_extra("torch", "network"), self._loaded()
        mean, deviation = (255 * np.float32(checkpoint.settings[name]) for name in ("mean", "std"))
        count = max(1, _BATCH_PIXELS * (1 if self.device == "cpu" else 8) // self.size**2)
        dtype = getattr(torch, self._precision())

        def run(some: list[Bytes]) -> Floats:
            with torch.inference_mode():
                batch = torch.from_numpy((np.stack(some) - mean) / deviation)
                # The channels stay last in memory.
                output = forward(module, batch.permute(0, 3, 1, 2).to(self.device, dtype))
                return output.float().contiguous().cpu().numpy()

        for start in range(0, len(squares), count):
            yield from run_on_own_cores(partial(run, squares[start : start + count]))


def _pooled(module: Any, batch: Any) -> Any:
    """The pre-logits; for a class-token transformer, with the mean patch token appended."""
    features = module.forward_features(batch)
    row = module.forward_head(features, pre_logits=True).float()
    if features.ndim != 3 or getattr(module, "global_pool", None) != "token":
        return row
    patches = features[:, getattr(module, "num_prefix_tokens", 1) :].float().mean(dim=1)
    return import_extra("torch", "network").cat([row, patches], dim=1)


def _feature_map(layer: int, module: Any, batch: Any) -> Any:
    options = {"stop_early": True, "intermediates_only": True, "output_fmt": "NCHW"}
    (found,) = module.forward_intermediates(batch, indices=[layer], **options)
    return found.permute(0, 2, 3, 1)


@lru_cache(maxsize=64)
def _output_width(network: Network, layer: int | None) -> int:
    module, blank = network._loaded()[1], [np.zeros((network.size, network.size, 3), np.uint8)]
    if layer is not None:
        if not hasattr(module, "forward_intermediates"):
            raise ValueError(f"timm cannot give any layer of model={network.model!r}.")
        count = len(module.feature_info)
        expected = f"from {-count} to {count - 1} for model={network.model!r}"
        require(-count <= layer < count, "layer", expected, layer)
    try:
        outputs = network.pooled(blank) if layer is None else network.feature_maps(layer, blank)
        return next(outputs).shape[-1]
    except (RuntimeError, AssertionError) as error:
        problem = f"model={network.model!r} cannot run at size={network.size}: {error}"
        raise ValueError(problem) from error
