"""The pipeline step that turns pictures into lazy dense SIFT records."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from ._extraction.extractor import Extractor
from ._extraction.sift import SIFTDescriber


@dataclass(eq=False, repr=False)
class DenseSIFTExtractor(Extractor):
    """Describe pictures with SIFT on a regular grid, lazily.

    `transform` only checks that the files exist. Each picture is decoded and described when an
    encoder reaches it, so descriptors are never all in memory and ``n_jobs`` belongs to the
    encoder. Arrays and Pillow images are not copied, unless they come from a generator: leave
    them unchanged while their records are in use.

    Parameters
    ----------
    step : int or sequence of int, default=5
        Pixels between descriptors in the resized picture: one value, or one for each scale.
    bin_size : int or sequence of int, default=3
        Side of each of a descriptor's 4 × 4 cells, in those pixels: one value, or one a scale.
    window : {"flat", "gaussian"}, default="flat"
        ``"flat"`` is VLFeat's ``fast`` option; ``"gaussian"`` is its exact window.
    scales : sequence of float, default=(1,)
        Describe the picture resized by each of these factors. Positions stay in the picture's
        own coordinates.
    root : bool, default=False
        Give RootSIFT: 512 times the square root of each value's share of the sum, as bytes.
    mirror : bool, default=False
        Also describe the left-right mirrored picture, which doubles the descriptors.
    max_side : int, optional
        First shrink any picture whose longer side exceeds this. JPEGs are decoded at reduced size.
    working_size : int, optional
        First shrink or enlarge every picture to the area of a square with this side, keeping its
        proportions. `max_side` still applies.
    trim : bool, default=False
        First cut off plain margins, such as a frame, a bar or a backdrop. Positions, shapes and
        appended features are then those of what is left.
    upright : bool, default=True
        False gives a patch the same descriptor however it is mirrored or turned by right angles,
        for pictures that have no "up". Use no ``pyramid`` or ``coordinates`` then.
    contrast_floor : float, default=0
        Add this much gradient in every orientation, as a share of the picture's standard
        deviation. Faint patches then fade towards a flat one, and noise in them is not magnified.
    equalize_sharpness : bool, default=False
        Sharpen or soften each picture, at its working size, to a standard spectrum. That undoes
        much of what blur, sharpening and resizing did to it.
    cues : bool, default=False
        Also give each patch's size, contrast and brightness, for an encoder's ``cue_weight``.

    See Also
    --------
    dense_sift : The descriptors of one picture, at once.

    References
    ----------
    R. Arandjelović and A. Zisserman, "Three things everyone should know to improve object
    retrieval", CVPR 2012 (RootSIFT).

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import DenseSIFTExtractor
    >>> extractor = DenseSIFTExtractor(step=8, scales=(1, 0.5), max_side=256)
    >>> [record.descriptors.shape for record in extractor.transform([camera(), coffee()])]
    [(1186, 128), (801, 128)]
    """

    _added_in_format_2: ClassVar = {
        "trim": False,
        "upright": True,
        "contrast_floor": 0,
        "equalize_sharpness": False,
        "cues": False,
    }

    step: int | Sequence[int] = 5
    bin_size: int | Sequence[int] = 3
    window: str = "flat"
    _: KW_ONLY
    scales: Sequence[float] = (1,)
    root: bool = False
    mirror: bool = False
    max_side: int | None = None
    working_size: int | None = None
    trim: bool = False
    upright: bool = True
    contrast_floor: float = 0
    equalize_sharpness: bool = False
    cues: bool = False

    def _describer(self) -> SIFTDescriber:
        sizing = self._sizing(self.max_side, self.working_size)
        names = "root", "mirror", "upright", "equalize_sharpness", "cues"
        flags = {name: getattr(self, name) for name in names}
        return SIFTDescriber.checked(
            self.step, self.bin_size, self.window, self.scales, self.contrast_floor, sizing, **flags
        )

    def _feature_names(self) -> list[str]:
        return [f"sift_r{row}c{column}_o{bin}" for row, column, bin in np.ndindex(4, 4, 8)]
