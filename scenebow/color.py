"""Colour, which SIFT does not see."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from ._loops.arrays import Array, Floats
from ._loops.color import add_colors
from ._pictures.pixels import is_flat, to_rgb
from ._rows.block import PixelBlock
from ._runtime.checks import check_count_up_to, check_positive
from ._runtime.settings import settings_of
from ._transformers.whole_picture import PictureTransformer

_BINS = (4, 9, 9)  # lightness, green to red, blue to yellow
_GREY = 4
_SAMPLED_SIDE = 64


@dataclass(eq=False, repr=False)
class ColorHistogramTransformer(PictureTransformer):
    """Describe each horizontal band of a picture by a soft histogram of its colours.

    A grid of about 4,000 pixels is binned by lightness (4 bins) and by two opponent colour axes
    (9 each), relative to the picture's brightest values. A feature is the square root of a bin's
    share. Bins without colour are zeroed, so a grey picture gives a row of zeros, and a nearly
    grey one a short row: the features can join others on grey and mixed collections.

    Parameters
    ----------
    bands : int, default=3
        Number of horizontal bands, up to 1,024, with 324 features each.
    weight : float, default=1.0
        Length of a fully coloured picture's row. Beside an encoder's unit rows, 0.3 works well.
    n_jobs : int, optional
        Number of workers, as in scikit-learn. Threads, unless ``joblib.parallel_config`` says
        otherwise.
    memory : path or joblib.Memory, optional
        Where to cache results. They are found by the pictures' contents, so are never stale.
    verbose : bool, default=False
        Show progress bars.

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import ColorHistogramTransformer
    >>> rows = ColorHistogramTransformer().transform([coffee(), camera()])
    >>> rows.shape, rows.any(axis=1).tolist()
    ((2, 972), [True, False])
    """

    bands: int = 3
    weight: float = 1.0
    n_jobs: int | None = None
    _: KW_ONLY
    memory: Any = None
    verbose: bool = False

    def _check_params(self) -> None:
        super()._check_params()
        check_count_up_to("bands", self.bands, 1024)
        check_positive("weight", self.weight)

    def _block(self) -> PixelBlock:
        self._check_params()
        return PixelBlock(
            width=int(self.bands) * math.prod(_BINS),
            settings=settings_of(self),
            fingerprint="colour",
            weight=float(self.weight),
            for_picture=partial(_histogram, int(self.bands)),
            is_blank=_is_flat_grey,
        )

    def _feature_names(self) -> list[str]:
        bins = np.ndindex(self.bands, *_BINS)
        return [f"band{band}_light{light}_red{r}_yellow{y}" for band, light, r, y in bins]


def _histogram(bands: int, pixels: Array) -> Floats:
    counts = np.zeros((bands, *_BINS), np.float32)
    if pixels.ndim == 3:
        stride = max(1, round(math.sqrt(pixels.size / 3) / _SAMPLED_SIDE))
        top, left = (min(stride, side) // 2 for side in pixels.shape[:2])
        sample = to_rgb(pixels[top::stride, left::stride])
        # Not the very brightest value, which one hot pixel would decide.
        rank = sample.size - 1 - sample.size // 200
        sample /= np.partition(sample, rank, axis=None)[rank] or 1
        add_colors(sample, counts)
        counts /= counts.sum()
        counts[..., _GREY, _GREY] = 0
        np.sqrt(counts, out=counts)
    return counts.ravel()


def _is_flat_grey(pixels: Array) -> bool:
    """One flat colour is as well described as any other picture."""
    return is_flat(pixels) and pixels[0, 0].min() == pixels[0, 0].max()
