"""A checkpoint's tensors under timm's names, whoever saved them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .libraries import library

_WRAPPERS = re.compile(r"^(_orig_mod\.|module\.)+|_orig_mod\.")  # torch.compile's, DataParallel's
_FROM_OPEN_CLIP = {
    r"^visual\.(transformer\.res)?": "",
    r"^conv1": "patch_embed.proj",
    r"^class_embedding": "cls_token",
    r"^positional_embedding": "pos_embed",
    r"^ln_pre": "norm_pre",
    r"ln_(post)?": "norm",
    r"in_proj_": "qkv.",
    r"out_proj": "proj",
    r"c_fc": "fc1",
    r"c_proj": "fc2",
}


class Weights(Mapping[str, Any]):
    """Reads each tensor when it is asked for, as `framework`'s: ``"numpy"`` or ``"pt"``."""

    def __init__(self, path: str, framework: str) -> None:
        self._file = library("safetensors").safe_open(path, framework)
        stored = self._file.keys()
        self._names = {_WRAPPERS.sub("", name): name for name in stored}
        if "visual.class_embedding" in self._names:  # its text tower and projection are not needed
            names = {k: v for k, v in self._names.items() if re.match(r"visual\.(?!proj$)", k)}
            self._names = {_from_open_clip(name): stored for name, stored in names.items()}

    def __getitem__(self, name: str) -> Any:
        tensor = self._file.get_tensor(self._names[name])
        lacks_axes = name in ("cls_token", "pos_embed") and tensor.ndim < 3  # as OpenCLIP's do
        return tensor.reshape(1, -1, tensor.shape[-1]) if lacks_axes else tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _from_open_clip(name: str) -> str:
    for pattern, replacement in _FROM_OPEN_CLIP.items():
        name = re.sub(pattern, replacement, name)
    return name
