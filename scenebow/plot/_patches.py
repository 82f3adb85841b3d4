"""The patches that each visual word stands for."""

import math
from bisect import insort
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from .._codebooks.codebook import Codebook
from .._extraction.record import FeatureRecord
from .._loops.arrays import Array, Floats
from .._pictures.collection import map_pictures
from .._pictures.pixels import to_bytes, to_grey
from .._pictures.sources import PictureLike
from .._rows.plan import Plan
from .._runtime.checks import check_count, require
from .._runtime.progress import bar_title
from .._transformers.patches import patches_of
from ._common import axes, steps_to_show

_SIDE = 24
_OUTWARDS = np.array([-1, -1, 1, 1])


class WordPatchesDisplay:
    """For each word or Gaussian, the most typical of its patches, each from a different picture.

    Parameters
    ----------
    patches : ndarray of shape (n_words, n_patches, side, side)
        Grey patches from 0 to 1, the nearest first; NaN where there is none.
    words : sequence of int
        The number of each word.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from scenebow import BagOfWordsEncoder, DenseSIFTExtractor
    >>> from scenebow.datasets import load_toy_scenes
    >>> from scenebow.plot import WordPatchesDisplay
    >>> X = load_toy_scenes("train").data
    >>> model = make_pipeline(DenseSIFTExtractor(), BagOfWordsEncoder(20)).fit(X)
    >>> WordPatchesDisplay.from_estimator(model, X).patches.shape
    (20, 6, 24, 24)
    """

    def __init__(self, patches: Floats, words: Sequence[int]) -> None:
        self.patches = patches
        self.words = words

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Iterable[PictureLike],
        *,
        words: Sequence[int] | None = None,
        n_patches: int = 6,
        ax: Any = None,
    ) -> Self:
        """Find the patches and draw them.

        Parameters
        ----------
        model : Pipeline or fitted search
            Fitted, and starting with an extractor and any encoder.
        X : sequence of pictures
            Where to look; a few hundred are plenty.
        words : sequence of int, optional
            Which words to show; by default all.
        n_patches : int, default=6
            Patches for each word.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        WordPatchesDisplay
            The drawn display.
        """
        steps = steps_to_show(model)
        codebook, encoder = steps.codebook, steps.encoder
        check_count("n_patches", n_patches)
        known = range(len(codebook.centres))
        chosen = list(known if words is None else np.ravel(words).tolist())
        valid = bool(chosen) and all(isinstance(word, int) and word in known for word in chosen)
        require(valid, "words", f"integers from 0 to {known[-1]}", words)
        records = steps.records(X)
        title = bar_title(encoder.verbose, "Finding patches")

        kept = _NearestPatches(len(known), chosen, n_patches)
        finder = partial(_nearer_patches, codebook, steps.plan, kept.limits)
        for found in map_pictures(finder, records, encoder.n_jobs, title):
            kept.add(found)
        patches = np.full((len(chosen), n_patches, _SIDE, _SIDE), np.nan, np.float32)
        for strip, word in zip(patches, chosen, strict=True):
            for index, patch in enumerate(kept.by_word[word]):
                strip[index] = patch.resized()
        return cls(patches, chosen).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or a new figure, and return the display."""
        n_words, n_patches, side, _ = self.patches.shape
        n_columns = max(1, round(math.sqrt(n_words / (n_patches + 1))))
        n_rows, pitch = math.ceil(n_words / n_columns), side + 2
        margin = 3 * pitch // 2
        strip = margin + n_patches * pitch
        sheet = np.full((n_rows * pitch, n_columns * strip), np.nan)
        inches = min(0.3 / pitch * max(1, 16 / n_rows) ** 0.5, 40 / max(sheet.shape))
        ax = axes(ax, sheet.shape[1] * inches + 0.3, sheet.shape[0] * inches + 0.5)
        size = min(9, 0.5 * pitch * 72 * min(ax.bbox.size / sheet.shape[::-1]) / ax.figure.dpi)
        # SIFT does not see contrast, so stretch faint patches.
        low, high = (end(self.patches, axis=(2, 3), keepdims=True) for end in (np.min, np.max))
        stretched = 0.5 + (self.patches - (low + high) / 2) / np.maximum(high - low, 0.05)
        for index, word in enumerate(self.words):
            top, left = index % n_rows * pitch, index // n_rows * strip + margin
            ax.text(left - 4, top + side / 2, word, ha="right", va="center", fontsize=size)
            for patch in stretched[index]:
                sheet[top : top + side, left : left + side] = patch
                left += pitch
        ax.imshow(sheet, cmap="gray", vmin=0, vmax=1)
        ax.set_title("Patches nearest to each word")
        ax.set_axis_off()
        self.ax_, self.figure_ = ax, ax.figure
        return self


class _Patch(NamedTuple):
    """Some pixels of a picture, and the patch's (left, top, right, bottom) in them."""

    word: int
    cost: float
    pixels: Array
    box: list[float]

    def resized(self) -> Array:
        (left, top, right, bottom), (height, width) = self.box, self.pixels.shape[:2]
        down, across = _resampler(height, top, bottom), _resampler(width, left, right)
        return down.T @ to_grey(self.pixels) @ across


@lru_cache(maxsize=256)  # a grid's patches all lie alike in their pixels
def _resampler(length: int, start: float, stop: float) -> Array:
    """The matrix that stretches this span of a row of pixels over a patch's side."""
    identity, box = Image.fromarray(np.eye(length, dtype=np.float32)), (start, 0, stop, length)
    return np.asarray(identity.resize((_SIDE, length), Image.Resampling.BILINEAR, box))


class _NearestPatches:
    """The best patches so far, and the cost that a new one must be under."""

    def __init__(self, n_words: int, chosen: list[int], count: int) -> None:
        self.by_word: dict[int, list[_Patch]] = {word: [] for word in chosen}
        self.limits = np.where(np.isin(range(n_words), chosen), np.inf, -np.inf)
        self._count = count

    def add(self, patches: list[_Patch]) -> None:
        for patch in patches:
            best = self.by_word[patch.word]
            insort(best, patch, key=attrgetter("cost"))
            del best[self._count :]
            if len(best) == self._count:
                self.limits[patch.word] = best[-1].cost


def _nearer_patches(
    codebook: Codebook, plan: Plan, limits: Array, record: FeatureRecord
) -> list[_Patch]:
    """For each word, the picture's best patch of it, if that is under the word's limit.

    Limits only fall, so a worker that sees old ones merely cuts some patches in vain.
    """
    features, picture, positions, sides = patches_of(plan, record)
    if not len(sides):
        return []
    words, costs = (found[: len(sides)] for found in codebook.best_fits(features))  # not mirrored
    rows = np.flatnonzero(costs < limits[words])
    rows = rows[costs[rows].argsort(kind="stable")]
    rows = rows[np.unique(words[rows], return_index=True)[1]]
    half, ends = sides[rows, None] / 2, np.array(picture.pixels.shape[1::-1] * 2)
    boxes = (np.tile(positions[rows, ::-1], 2) + 0.5 + half * _OUTWARDS).clip(0, ends)
    # With the margin that resizing reads.
    crops = (boxes + (2 + half / _SIDE) * _OUTWARDS).clip(0, ends).astype(int)
    boxes -= np.tile(crops[:, :2], 2)
    pixels = to_bytes(picture.pixels)
    columns = (part.tolist() for part in (words[rows], costs[rows], crops, boxes))
    return [
        _Patch(word, cost, pixels[top:bottom, left:right].copy(), box)
        for word, cost, (left, top, right, bottom), box in zip(*columns, strict=True)
    ]
