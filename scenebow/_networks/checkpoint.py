"""Finding a model's two files, on the Hugging Face hub or in a folder, and their digest."""

import hashlib
import json
import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .._pictures.sources import digest_source, file_stamp
from .._runtime.extras import import_extra

_FILES = ("config.json", "model.safetensors")
# The rest of a configuration can name other files to load, or does not bear on the features.
_PREPROCESSING = ("mean", "std", "interpolation")
_LAYOUT = ("input_size", "fixed_input_size", "first_conv", "classifier", "label_offset")
_OFFLINE = "To work offline, pass a folder that holds its config.json and model.safetensors."


class Checkpoint(NamedTuple):
    """A timm model on this machine's disk."""

    weights: str
    architecture: str
    arguments: dict[str, Any]
    settings: dict[str, Any]  # timm's "pretrained_cfg"
    digest: str  # of everything that affects the features


def find_checkpoint(model: str) -> Checkpoint:
    """The checkpoint in a folder, or of a model name, which is downloaded unless it is cached."""
    if os.path.isdir(model):
        paths = tuple(os.path.abspath(os.path.join(model, name)) for name in _FILES)
        if not all(map(os.path.isfile, paths)):
            raise FileNotFoundError(
                f"model={model!r} is a folder without {' and '.join(_FILES)}. Weights in other "
                "formats are not loaded, since they can hold code."
            )
    else:
        paths = _downloaded(model)
    return _read(*paths, stamps=tuple(map(file_stamp, paths)))


@cache
def _downloaded(model: str) -> tuple[str, ...]:
    hub = import_extra("huggingface_hub", "network")
    name, _, revision = model.removeprefix("hf-hub:").partition("@")
    repository = name if "/" in name else _repository_of(name)
    paths = []
    try:
        for file in _FILES:
            cached = hub.try_to_load_from_cache(repository, file, revision=revision or None)
            if not isinstance(cached, str):
                cached = hub.hf_hub_download(repository, file, revision=revision or None)
            paths.append(cached)
    except hub.errors.HFValidationError:
        raise ValueError(f"model={model!r} is neither a folder nor a model's name.") from None
    except hub.errors.LocalEntryNotFoundError as error:
        raise ConnectionError(
            f"Cannot download model={model!r}: there is no connection to the Hugging Face hub, or "
            f"the hub does not serve it. {_OFFLINE}"
        ) from error
    except (hub.errors.HfHubHTTPError, hub.errors.EntryNotFoundError) as error:
        raise ValueError(
            f"model={model!r} is no folder, and the Hugging Face hub has no such model with "
            f"{' and '.join(_FILES)} that you may read."
        ) from error
    return tuple(paths)


def _repository_of(name: str) -> str:
    registry = import_extra("timm", "network").models
    try:
        known = registry.get_pretrained_cfg(name)
    except RuntimeError:  # an unknown tag
        known = None
    if known is None or not known.hf_hub_id:
        raise ValueError(
            f"model={name!r} is neither a folder nor a pretrained model that timm knows. "
            "timm.list_pretrained() lists those."
        )
    return known.hf_hub_id


@lru_cache(maxsize=16)
def _read(config_path: str, weights_path: str, stamps: Any) -> Checkpoint:
    """Parse and digest a checkpoint. `stamps` only invalidates the cache when a file changes."""
    try:
        config = json.loads(Path(config_path).read_bytes())
        architecture, given = config["architecture"], config.get("pretrained_cfg", config)
        settings = {name: given[name] for name in _PREPROCESSING}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{config_path} does not describe a timm model ({error!r}).") from error
    arguments = config.get("model_args") or {}
    described = json.dumps([architecture, arguments, settings], sort_keys=True).encode()
    digest = hashlib.sha256(described + digest_source(weights_path)).hexdigest()[:32]
    settings |= {name: given[name] for name in _LAYOUT if name in given}
    settings["num_classes"] = config.get("num_classes", given.get("num_classes", 0))
    return Checkpoint(weights_path, architecture, arguments, settings, digest)
