"""What a timm architecture's name says of a DINOv2 or CLIP vision transformer."""

import re
from typing import Any, NamedTuple

_NAME = re.compile(
    r"vit_(?P<scale>[a-z]+)_patch(?P<patch>\d+)_(?P<plus>plus_)?"
    r"(?:(?P<registers>reg4_)?(?P<dino>dinov2)|clip_(?P<quick>quickgelu_)?\d+)"
)
_WIDTH_DEPTH_AND_HEADS = {
    "xsmall": (256, 10, 4),
    "small": (384, 12, 6),
    "medium": (512, 12, 8),
    "betwixt": (640, 12, 10),
    "base": (768, 12, 12),
    "large": (1024, 24, 16),
    "huge": (1280, 32, 16),
    "giant": (1408, 40, 16),
    "gigantic": (1664, 48, 16),
}
_KNOWN_ARGUMENTS = {"depth", "num_heads", "embed_dim", "img_size", "num_classes", "global_pool"}


class VisionTransformer(NamedTuple):
    """All that its graph needs, beside the weights."""

    is_clip: bool  # it has a LayerNorm before its blocks, where DINOv2 has LayerScale
    patch: int
    width: int
    depth: int
    n_heads: int
    has_registers: bool
    activation: str  # "gelu", "quick_gelu" or "swiglu"

    @property
    def epsilon(self) -> float:
        """Of its LayerNorms."""
        return 1e-5 if self.is_clip else 1e-6


def vision_transformer(architecture: str, arguments: dict[str, Any]) -> VisionTransformer | None:
    """None for another architecture, or for one that the `arguments` alter in other ways."""
    parts = _NAME.fullmatch(architecture)
    is_usual = (
        set(arguments) <= _KNOWN_ARGUMENTS and arguments.get("global_pool", "token") == "token"
    )
    if not (parts and parts["scale"] in _WIDTH_DEPTH_AND_HEADS and is_usual):
        return None
    width, depth, n_heads = _WIDTH_DEPTH_AND_HEADS[parts["scale"]]
    activation = "quick_gelu" if parts["quick"] else "gelu"
    if parts["dino"] and parts["scale"] == "giant":
        width, n_heads, activation = 1536, 24, "swiglu"
    if parts["plus"]:
        width, n_heads = 896, 14
    return VisionTransformer(
        is_clip=not parts["dino"],
        patch=int(parts["patch"]),
        width=arguments.get("embed_dim", width),
        depth=arguments.get("depth", depth),
        n_heads=arguments.get("num_heads", n_heads),
        has_registers=bool(parts["registers"]),
        activation=activation,
    )


def with_quick_gelu(architecture: str) -> str:
    """timm's name for the same CLIP vision transformer with the activation QuickGELU."""
    return re.sub(r"^(vit_\w+_clip_)(\d+)$", r"\1quickgelu_\2", architecture)
