"""Maps laid over one picture: its words, and their evidence for a class."""

from typing import Any, Self

import numpy as np
from scipy.stats import rankdata

from .._loops.arrays import Array, Floats, Indices
from .._pictures.heat import heat_colors
from .._pictures.pixels import to_bytes, to_grey
from .._pictures.sources import PictureLike
from .._runtime.extras import import_extra
from .._transformers.patches import Patches
from ..inspection import explain
from ._common import axes, literal, steps_to_show


class WordMapDisplay:
    """Each descriptor's word or Gaussian at the first scale. Like words get like colours.

    Parameters
    ----------
    picture : ndarray of shape (h, w)
        The grey picture.
    positions : ndarray of shape (rows, columns, 2) or (n, 2)
        The (row, column) centres in `picture`: a grid, or keypoints, which are drawn as dots.
    words : ndarray of shape (rows, columns) or (n,)
        The word at each.
    colors : ndarray of shape (n_words, 3)
        Each word's RGB colour.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from skimage.data import camera
    >>> from sklearn.pipeline import make_pipeline
    >>> from scenebow import BagOfWordsEncoder, DenseSIFTExtractor
    >>> from scenebow.plot import WordMapDisplay
    >>> model = make_pipeline(DenseSIFTExtractor(), BagOfWordsEncoder(20)).fit([camera()])
    >>> WordMapDisplay.from_estimator(model, camera()).words.shape
    (101, 101)
    """

    def __init__(self, picture: Floats, positions: Floats, words: Indices, colors: Array) -> None:
        self.picture = picture
        self.positions = positions
        self.words = words
        self.colors = colors

    @classmethod
    def from_estimator(cls, model: Any, picture: PictureLike, *, ax: Any = None) -> Self:
        """Find a picture's words and draw them.

        Parameters
        ----------
        model : Pipeline or fitted search
            Fitted, and starting with an extractor and any encoder.
        picture : path, binary file, Pillow image or array
            One picture.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        WordMapDisplay
            The drawn display.
        """
        steps = steps_to_show(model)
        patches, codebook = steps.patches(picture), steps.codebook
        layout = _first_scale_layout(patches)
        words = codebook.best_fits(patches.features)[0]
        centred = codebook.centres - codebook.centres.mean(axis=0)
        main_axes = np.linalg.eigh(centred.T @ centred)[1].take([-3, -2, -1], axis=1, mode="wrap")
        colors = (rankdata(centred @ main_axes, axis=0) - 0.5) / len(centred)
        grey = to_grey(patches.picture.pixels)
        return cls(grey, patches.positions[layout], words[layout], colors).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or a new figure, and return the display."""
        ax, colors = _draw_picture(ax, self.picture), self.colors[self.words]
        if self.words.ndim == 1:
            ax.scatter(*self.positions.T[::-1], c=colors, s=24, edgecolors="white", linewidths=0.4)
        else:
            first, last = self.positions[0, 0], self.positions[-1, -1]
            steps = np.maximum((last - first) / np.maximum(np.array(self.words.shape) - 1, 1), 1)
            (top, left), (bottom, right) = first - steps / 2, last + steps / 2
            extent = left, right, bottom, top
            ax.imshow(colors, extent=extent, alpha=0.55, interpolation="nearest")
        ax.set_title("Visual words")
        self.ax_, self.figure_ = ax, ax.figure
        return self


class EvidenceDisplay:
    """Where a picture speaks for a class (red) or against it (blue), under a linear model.

    It draws what `scenebow.explain` finds. The map adds up to the class's score, less the bias and
    any appended features, which the caption gives.

    Parameters
    ----------
    picture : ndarray of shape (h, w)
        The grey picture.
    evidence : ndarray of two dimensions
        Shares of the score, on a grid that covers the picture.
    target : label
        The class.
    remainder : dict, optional
        The other parts of the score, by name.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from scenebow import BagOfWordsEncoder, DenseSIFTExtractor, OneVsAllSVM
    >>> from scenebow.datasets import load_toy_scenes
    >>> from scenebow.plot import EvidenceDisplay
    >>> X, y = load_toy_scenes("train", return_X_y=True)
    >>> model = make_pipeline(DenseSIFTExtractor(), BagOfWordsEncoder(20), OneVsAllSVM()).fit(X, y)
    >>> EvidenceDisplay.from_estimator(model, X[0], target="brick").ax_.get_title()
    'Evidence for brick'
    """

    def __init__(
        self,
        picture: Floats,
        evidence: Array,
        target: Any,
        remainder: dict[str, float] | None = None,
    ) -> None:
        self.picture = picture
        self.evidence = evidence
        self.target = target
        self.remainder = remainder

    @classmethod
    def from_estimator(
        cls, model: Any, picture: PictureLike, *, target: Any = None, ax: Any = None
    ) -> Self:
        """Trace a class's score back to the picture, and draw it.

        Parameters
        ----------
        model : Pipeline or fitted search
            A preset, or any other model that `scenebow.explain` takes.
        picture : path, binary file, Pillow image or array
            One picture.
        target : label, optional
            The class; by default the predicted one.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        EvidenceDisplay
            The drawn display.
        """
        import_extra("matplotlib")
        found = explain(model, picture, target)
        remainder = {"appended": found.appended, "bias": found.bias}
        return cls(to_grey(found.picture), found.heat_map(), found.target, remainder).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or a new figure, and return the display."""
        ax = _draw_picture(ax, self.picture)
        density = self.evidence * self.evidence.size / 100
        limit = np.quantile(abs(density), 0.99) or 1
        colors = import_extra("matplotlib.colors").ListedColormap(
            heat_colors(np.linspace(-1, 1, 255))
        )
        heat = ax.imshow(
            density, colors, vmin=-limit, vmax=limit, extent=ax.images[-1].get_extent()
        )
        ax.figure.colorbar(heat, ax=ax, shrink=0.8, label="Score for each 1% of the picture")
        ax.set_title(literal(f"Evidence for {self.target}"))
        parts = {"map": self.evidence.sum()} | (self.remainder or {})
        terms = ", ".join(f"{name} {value:+.2f}" for name, value in parts.items() if value)
        caption = f"Score {sum(parts.values()):+.2f}: {terms}"
        ax.text(0.5, -0.02, caption, ha="center", va="top", size="small", transform=ax.transAxes)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _first_scale_layout(patches: Patches) -> Indices:
    """The first scale's descriptors: as (rows, columns) if they are on an even grid, else flat."""
    scales, indices = patches.features.scale_indices, np.arange(len(patches.positions))
    if scales is not None:
        indices = indices[scales[indices] == scales.min()]
    positions = patches.positions[indices]
    n_columns = int((positions[:, 0] == positions[0, 0]).sum())
    grid = len(indices) // n_columns, n_columns
    if grid[0] * grid[1] == len(indices) and (positions[0] <= positions[-1]).all():
        lines = map(np.linspace, positions[0], positions[-1], grid, strict=True)
        even = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
        if np.allclose(even.reshape(-1, 2), positions, atol=0.5):
            return indices.reshape(grid)
    return indices


def _draw_picture(ax: Any, grey: Floats) -> Any:
    ax = axes(ax, 6, min(max(5.4 * grey.shape[0] / grey.shape[1], 2), 8) + 0.4)
    ax.imshow(to_bytes(grey), cmap="gray")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.set_axis_off()
    return ax
