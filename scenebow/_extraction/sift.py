"""The describer of dense SIFT."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._loops import sift, symmetry
from .._loops.arrays import Array
from .._loops.levels import LEVEL, describe_levels
from .._loops.pixels import resize
from .._loops.sharpness import equalize_sharpness
from .._pictures.decoding import Picture
from .._pictures.limits import check_size
from .._pictures.pixels import Shape, to_grey
from .._runtime.checks import (
    check_choice,
    check_flag,
    check_share,
    is_count,
    is_filled_sequence,
    is_number,
    require,
)
from .features import PER_DESCRIPTOR, LocalFeatures
from .sizing import Sizing

MAX_DESCRIPTORS = 10_000_000
_AS_IT_IS = Sizing()
_SAME_ORDER = np.arange(128)


class _Layout(NamedTuple):
    """How pictures of one shape are described."""

    working: Shape
    largest: Shape  # of that and the levels
    levels: Array  # of LEVEL
    n_descriptors: int


@dataclass(frozen=True, slots=True)
class SIFTDescriber:
    """The parameters of `DenseSIFTExtractor`, as plain hashable values."""

    steps: tuple[int, ...]
    bin_sizes: tuple[int, ...]
    window: str
    scales: tuple[float, ...] = (1,)
    root: bool = False
    mirror: bool = False
    upright: bool = True
    contrast_floor: float = 0.0
    equalize_sharpness: bool = False
    cues: bool = False
    sizing: Sizing = _AS_IT_IS

    @classmethod
    def checked(
        cls,
        step: Any,
        bin_size: Any,
        window: Any,
        scales: Any = (1,),
        contrast_floor: Any = 0,
        sizing: Sizing = _AS_IT_IS,
        **flags: Any,
    ) -> SIFTDescriber:
        """Check the values that a user gave."""
        check_choice("window", window, "flat", "gaussian")
        valid = is_filled_sequence(scales) and all(is_number(s) and 0 < s < 1e9 for s in scales)
        require(valid, "scales", "a sequence of positive numbers, such as (1, 0.5)", scales)
        check_share("contrast_floor", contrast_floor)
        for name, flag in flags.items():
            check_flag(name, flag)
        return cls(
            _for_each_scale("step", step, len(scales)),
            _for_each_scale("bin_size", bin_size, len(scales)),
            str(window),
            tuple(map(float, scales)),
            contrast_floor=float(contrast_floor),
            sizing=sizing,
            **{name: bool(flag) for name, flag in flags.items()},
        )

    @property
    def width(self) -> int:
        """4 × 4 cells of 8 orientations."""
        return 128

    @property
    def meaning(self) -> dict[str, Any]:
        """All but ``step`` and ``max_side``, which only say how much of a picture to describe."""
        return {
            "extractor": "DenseSIFTExtractor",
            "bin_size": self.bin_sizes if len(set(self.bin_sizes)) > 1 else self.bin_sizes[0],
            "window": self.window,
            "scales": self.scales,
            "root": self.root,
            "mirror": self.mirror,
            "upright": self.upright,
            "contrast_floor": self.contrast_floor,
            "equalize_sharpness": self.equalize_sharpness,
            "cues": self.cues,
            **self.sizing.meaning,
        }

    def fingerprint(self) -> str:
        """The parameters are all there is."""
        return repr(self)

    def least_shape(self, shape: Shape) -> Shape:
        """The working shape."""
        working, largest, _, count = _lay_out(self, shape)
        check_size(largest)
        count *= 1 + self.mirror
        if count > MAX_DESCRIPTORS:
            raise ValueError(
                f"{count:,} descriptors are more than the limit of {MAX_DESCRIPTORS:,} a picture. "
                "Use a larger step, or shrink large pictures with max_side=."
            )
        return working

    def describe(self, picture: Picture) -> LocalFeatures:
        """Descriptors scale by scale, and then all their mirror images."""
        working, _, levels, count = _lay_out(self, picture.shape)
        grey = to_grey(picture.pixels)
        if self.equalize_sharpness:
            grey = equalize_sharpness(
                resize(grey, working), math.sqrt(math.prod(working) / grey.size)
            )
        elif math.prod(working) < grey.size:  # enlarging waits for the scales, to blur only once
            grey = resize(grey, working)
        settings = self.window == "flat", self.contrast_floor, self.root, self.cues
        found = describe_levels(grey, levels, picture.shape, count, *settings)
        descriptors, positions, sizes, indices, cues = found
        if not self.upright:
            symmetry.make_canonical(descriptors)
        features = LocalFeatures(
            descriptors,
            positions=positions,
            shape=picture.shape,
            sizes=sizes,
            scale_indices=indices,
            n_scales=len(levels),
            cues=cues.T if self.cues else None,
            mirror_order=symmetry.MIRROR_ORDER if self.upright else _SAME_ORDER,
            meaning=self.meaning,
        )
        return self._with_mirror_images(features) if self.mirror else features

    def _with_mirror_images(self, features: LocalFeatures) -> LocalFeatures:
        arrays = {name: getattr(features, name) for name in PER_DESCRIPTOR}
        both: dict[str, Any] = {
            name: np.concatenate([a, a]) for name, a in arrays.items() if a is not None
        }
        count = len(features.descriptors)
        if self.upright:
            symmetry.mirror(features.descriptors, both["descriptors"][count:])
        both["positions"][count:, 1] = features.shape[1] - 1 - features.positions[:, 1]
        return replace(features, mirrored=True, **both)


def _for_each_scale(name: str, given: Any, n_scales: int) -> tuple[int, ...]:
    values = given if is_filled_sequence(given) else [given] * n_scales
    valid = len(values) == n_scales and all(map(is_count, values))
    require(valid, name, "an integer of at least 1, or one for each scale", given)
    return tuple(map(int, values))


@lru_cache(maxsize=2048)
def _lay_out(describer: SIFTDescriber, shape: Shape) -> _Layout:
    sizing, levels, count = describer.sizing, [], 0
    working = largest = sizing.apply(shape)
    for scale, step, bin_size in zip(
        describer.scales, describer.steps, describer.bin_sizes, strict=True
    ):
        scaled = sizing.apply(shape, scale)
        grid, step = sift.grid_shape(scaled, step, bin_size), min(step, max(scaled))
        largest, count = max(largest, scaled, key=math.prod), count + math.prod(grid)
        zooms = shape[0] / scaled[0], shape[1] / scaled[1]
        rows, columns = (((1.5 * bin_size + 0.5) * zoom - 0.5, step * zoom) for zoom in zooms)
        # Not from the rounded shape, or the cue of size would give a file's shape away.
        size = 4 * bin_size / (sizing.zoom(shape) * scale)
        levels.append((*scaled, step, min(bin_size, max(scaled)), *grid, *rows, *columns, size))
    return _Layout(working, largest, np.array(levels, LEVEL), count)
