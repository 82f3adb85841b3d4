"""From a checkpoint to a PyTorch module that is ready to run."""

import re
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..checkpoint import Checkpoint
from ..libraries import library
from ..weights import Weights
from .threads import limited_threads


def build_module(checkpoint: Checkpoint, size: int, device: str, dtype: Any) -> Any:
    """The network without its classifier."""
    torch = library("torch")
    # Random initialisation must not advance the caller's random generator.
    with limited_threads(), torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        with without_autocast("cpu"):
            module = _from_timm(checkpoint, size).eval().requires_grad_(False)
        module.to(device, memory_format=torch.channels_last)
        _cast_weights(module, dtype)
    return module


def without_autocast(device_type: str) -> AbstractContextManager[Any]:
    """Undo a caller's ``torch.autocast``, which would override the precision."""
    torch = library("torch")
    is_possible = torch.amp.is_autocast_available(device_type)
    return torch.autocast(device_type, enabled=False) if is_possible else nullcontext()


def _cast_weights(module: Any, dtype: Any) -> None:
    """Cast all layers but batch normalisation, whose rounded statistics would shift every row."""
    for layer in module.modules():
        if not hasattr(layer, "running_mean"):
            for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                tensor.data = tensor.data.to(dtype) if tensor.is_floating_point() else tensor.data


def _from_timm(checkpoint: Checkpoint, size: int) -> Any:
    registry = library("timm").models
    if not registry.is_model(checkpoint.architecture):
        raise ValueError("this timm has no such model. Upgrade timm.")
    # Given the tensors, timm opens no file and fetches nothing.
    stored = dict(Weights(checkpoint.weights, "pt"))
    source = checkpoint.settings | {"state_dict": dict(stored)}
    resizing = {"img_size": size} if checkpoint.settings.get("fixed_input_size") else {}
    ours = {"pretrained": True, "pretrained_cfg": source, "pretrained_cfg_overlay": None}
    arguments = checkpoint.arguments | resizing | ours | {"num_classes": 0}
    module = registry.model_entrypoint(checkpoint.architecture)(**arguments)
    _check_all_loaded(module.state_dict(), stored, checkpoint.settings.get("classifier"))
    return module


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
