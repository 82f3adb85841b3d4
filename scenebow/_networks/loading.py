"""From a checkpoint to a module that is ready to run, once in each process."""

import os
import re
import threading
from typing import Any

from .._loops.byte_products import CPU_FEATURES
from .._runtime.extras import import_extra
from .checkpoint import Checkpoint
from .threads import limited_threads

_MAX_CACHED = 4
_WRAPPERS = re.compile(r"^(_orig_mod\.|module\.)+|_orig_mod\.")  # torch.compile's, DataParallel's
_modules: dict[tuple[Any, ...], Any] = {}
_locks: dict[int, threading.Lock] = {}  # by process, since a fork may copy one that is held


def check_device(device: str) -> None:
    """Raise ValueError for a device that PyTorch does not know, or this machine lacks."""
    torch = import_extra("torch", "network")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"device={device!r} cannot be used here: {error}") from error


def fastest_precision(device: str) -> str:
    """bfloat16 where the hardware has it; emulating it is slower than float32."""
    if device.startswith("cuda"):
        is_native = import_extra("torch", "network").cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = device == "cpu" and "+avx512bf16" in CPU_FEATURES
    return "bfloat16" if is_native else "float32"


def load_module(checkpoint: Checkpoint, size: int, device: str, precision: str) -> Any:
    """The network without its classifier. Threads share it."""
    resizing = {"img_size": size} if checkpoint.settings.get("fixed_input_size") else {}
    key = checkpoint.digest, *resizing.values(), device, precision
    with _locks.setdefault(os.getpid(), threading.Lock()):
        if key not in _modules:
            torch = import_extra("torch", "network")
            # Random initialisation must not advance the caller's random generator.
            with limited_threads(), torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                module = _build(checkpoint, resizing).eval().requires_grad_(False)
                module.to(device, memory_format=torch.channels_last)
                _cast_weights(module, getattr(torch, precision))
            if len(_modules) == _MAX_CACHED:
                del _modules[next(iter(_modules))]
            _modules[key] = module
        return _modules[key]


def _cast_weights(module: Any, dtype: Any) -> None:
    """Cast all layers but batch normalisation, whose rounded statistics would shift every row."""
    for layer in module.modules():
        if not hasattr(layer, "running_mean"):
            for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                tensor.data = tensor.data.to(dtype) if tensor.is_floating_point() else tensor.data


def _build(checkpoint: Checkpoint, resizing: dict[str, int]) -> Any:
    registry = import_extra("timm", "network").models
    load_file = import_extra("safetensors.torch", "network").load_file
    if not registry.is_model(checkpoint.architecture):
        raise ValueError(f"This timm has no {checkpoint.architecture!r} model. Upgrade timm.")
    try:
        # Given the tensors, timm opens no file and fetches nothing.
        stored = {_WRAPPERS.sub("", k): v for k, v in load_file(checkpoint.weights).items()}
        source = checkpoint.settings | {"state_dict": dict(stored)}
        ours = {"pretrained": True, "pretrained_cfg": source, "pretrained_cfg_overlay": None}
        arguments = checkpoint.arguments | resizing | ours | {"num_classes": 0}
        module = registry.model_entrypoint(checkpoint.architecture)(**arguments)
        _check_all_loaded(module.state_dict(), stored, checkpoint.settings.get("classifier"))
        return module
    except MemoryError:
        raise
    except Exception as error:  # safetensors and each architecture raise their own kinds
        raise ValueError(
            f"Cannot load {checkpoint.weights} as a {checkpoint.architecture} model"
            f"{' of this size' if resizing else ''}: {error}"
        ) from error


def _check_all_loaded(own: dict[str, Any], stored: dict[str, Any], classifier: Any) -> None:
    """timm passes over missing and extra weights when it drops a classifier."""

    def unmatched(some: dict[str, Any], others: dict[str, Any]) -> list[str]:
        """timm renames the weights of older files, so look for their values too."""
        names = (n for n in some if n not in others and some[n].is_floating_point())
        return [n for n in names if not any(some[n].equal(o.to(some[n])) for o in others.values())]

    if missing := unmatched(own, stored):
        raise ValueError(f"it lacks {len(missing)} of the weights, such as {missing[0]}.")
    # Other extra tensors only served training, but these are further layers.
    kinds = {re.sub(r"\d+", "", name) for name in own}
    heads = (classifier,) if isinstance(classifier, str) else tuple(classifier or ())
    layers = {n: v for n, v in stored.items() if re.sub(r"\d+", "", n) in kinds}
    if extra := [name for name in unmatched(layers, own) if not name.startswith(heads)]:
        raise ValueError(f"it has {len(extra)} weights that the model lacks, such as {extra[0]}.")
