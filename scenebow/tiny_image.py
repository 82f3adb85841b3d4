"""Tiny images, the simplest description of a scene."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from ._codebooks.norms import normalise
from ._loops.arrays import Array, Floats
from ._pictures.pixels import resized_grey
from ._rows.block import PixelBlock
from ._runtime.checks import check_count_up_to
from ._runtime.settings import settings_of
from ._transformers.whole_picture import PictureTransformer


@dataclass(eq=False, repr=False)
class TinyImageTransformer(PictureTransformer):
    """Shrink each picture to a small grey square with zero mean and unit length.

    The resize is anti-aliased and ignores the aspect ratio. A blank picture gives zeros.

    Parameters
    ----------
    size : int, default=16
        Side of the square, up to 4,096, so there are ``size * size`` features.
    n_jobs : int, optional
        Number of workers, as in scikit-learn. Threads, unless ``joblib.parallel_config`` says
        otherwise.
    memory : path or joblib.Memory, optional
        Where to cache results. They are found by the pictures' contents, so are never stale.
    verbose : bool, default=False
        Show progress bars.

    References
    ----------
    A. Torralba, R. Fergus and W. Freeman, "80 million tiny images", PAMI 2008.

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import TinyImageTransformer
    >>> TinyImageTransformer(size=8).transform([camera(), coffee()]).shape
    (2, 64)
    """

    size: int = 16
    n_jobs: int | None = None
    _: KW_ONLY
    memory: Any = None
    verbose: bool = False

    def _check_params(self) -> None:
        super()._check_params()
        check_count_up_to("size", self.size, 4096)

    def _block(self) -> PixelBlock:
        self._check_params()
        return PixelBlock(
            width=int(self.size) ** 2,
            settings=settings_of(self),
            fingerprint="tiny image",
            min_side_alone=max(PixelBlock.min_side_alone, 2 * int(self.size)),
            for_picture=partial(_tiny_image, int(self.size)),
        )

    def _feature_names(self) -> list[str]:
        return [f"pixel_r{row}c{column}" for row, column in np.ndindex(self.size, self.size)]


def _tiny_image(size: int, pixels: Array) -> Floats:
    tiny = resized_grey(pixels, (size, size)).ravel()
    tiny -= tiny[0]  # exact, so that a blank picture has no rounding noise to magnify
    tiny -= tiny.sum() / len(tiny)
    return normalise(tiny, "l2")
