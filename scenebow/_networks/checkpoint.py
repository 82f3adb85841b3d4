"""Finding a model's files, on the Hugging Face hub or in a folder, and their digest."""

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .._pictures.sources import digest_source, file_stamp
from .families import with_quick_gelu
from .hub import OPEN_CLIP_FILES, TIMM_FILES, architecture_in, download

# The rest of a configuration can name other files to load, or does not bear on the features.
_PREPROCESSING = ("mean", "std", "interpolation")
_LAYOUT = ("input_size", "fixed_input_size", "first_conv", "classifier", "label_offset")
_downloaded: dict[str, tuple[str, ...]] = {}


class Checkpoint(NamedTuple):
    """A timm model on this machine's disk."""

    weights: str
    architecture: str
    arguments: dict[str, Any]
    settings: dict[str, Any]  # timm's "pretrained_cfg"
    digest: str  # of everything that affects the features


def find_checkpoint(model: str, as_format_2: bool = False) -> Checkpoint:
    """The checkpoint in a folder, or of a model name, which is downloaded unless it is cached.

    Several of timm's names may share one repository, so a name decides the architecture. For an
    estimator that was stored in format 2, the repository did.
    """
    if os.path.isdir(model):
        paths, named = _in_folder(model), None
    else:
        if model not in _downloaded or not all(map(os.path.isfile, _downloaded[model])):
            _downloaded[model] = download(model)
        paths, named = _downloaded[model], None if as_format_2 else architecture_in(model)
    return _read(paths, named, stamps=tuple(map(file_stamp, paths)))


def _in_folder(folder: str) -> tuple[str, ...]:
    for names in (TIMM_FILES, OPEN_CLIP_FILES):
        paths = tuple(os.path.abspath(os.path.join(folder, name)) for name in names)
        if all(map(os.path.isfile, paths)):
            return paths
    raise FileNotFoundError(
        f"model={folder!r} is a folder with neither {' and '.join(TIMM_FILES)}, nor "
        f"{' and '.join(OPEN_CLIP_FILES)}. Weights in other formats are not loaded, since they "
        "can hold code."
    )


@lru_cache(maxsize=16)
def _read(paths: tuple[str, ...], named: str | None, stamps: Any) -> Checkpoint:
    """Parse and digest a checkpoint. `stamps` only invalidates the cache when a file changes."""
    weights, *configs = paths
    try:
        config, *open_clip = (json.loads(Path(path).read_bytes()) for path in configs)
        architecture, given = config["architecture"], config.get("pretrained_cfg", config)
        settings = {name: given[name] for name in _PREPROCESSING}
        architecture = named or architecture
        # timm's plain name has GELU even for weights that were trained with QuickGELU.
        if open_clip and open_clip[0]["model_cfg"].get("quick_gelu"):
            architecture = with_quick_gelu(architecture)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{' with '.join(configs)} is no timm model ({error!r}).") from error
    arguments = config.get("model_args") or {}
    described = json.dumps([architecture, arguments, settings], sort_keys=True).encode()
    digest = hashlib.sha256(described + digest_source(weights)).hexdigest()[:32]
    settings |= {name: given[name] for name in _LAYOUT if name in given}
    settings["num_classes"] = config.get("num_classes", given.get("num_classes", 0))
    return Checkpoint(weights, architecture, arguments, settings, digest)
