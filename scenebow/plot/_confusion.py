"""A confusion matrix for many classes."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay

from .._runtime.extras import import_extra
from ._common import axes, literal

_MAX_ANNOTATED = 25
_LONGEST_NAME = 24
_COUNT_FORMAT = "g"


class ConfusionDisplay(ConfusionMatrixDisplay):
    """scikit-learn's ``ConfusionMatrixDisplay``, kept readable from 2 to over 100 classes.

    The figure grows with the classes, empty cells stay empty, and numbers are left out past 25
    classes. Colours follow the square root, so that rare confusions show. Long names are
    shortened in the middle.

    Parameters
    ----------
    confusion_matrix : ndarray of shape (n_classes, n_classes)
        True classes in rows.
    display_labels : array of shape (n_classes,), optional
        The class names.

    Examples
    --------
    >>> from scenebow.plot import ConfusionDisplay
    >>> truth, guess = ["coast", "coast", "forest"], ["coast", "forest", "forest"]
    >>> ConfusionDisplay.from_predictions(truth, guess, normalize="true").confusion_matrix
    array([[0.5, 0.5],
           [0. , 1. ]])
    """

    @classmethod
    def from_estimator(cls, *args: Any, cmap: Any = "Blues", **options: Any) -> Self:
        """Predict and draw, as ``ConfusionMatrixDisplay.from_estimator`` does."""
        import_extra("matplotlib")
        return super().from_estimator(*args, cmap=cmap, **options)

    @classmethod
    def from_predictions(cls, *args: Any, cmap: Any = "Blues", **options: Any) -> Self:
        """Draw true against predicted labels, as ``ConfusionMatrixDisplay`` does."""
        import_extra("matplotlib")
        if options.get("normalize") is None:  # sums of weights can look normalised
            options["values_format"] = options.get("values_format") or _COUNT_FORMAT
        return super().from_predictions(*args, cmap=cmap, **options)

    def plot(self, *, ax: Any = None, **options: Any) -> Self:
        """Draw on `ax` or a new figure; `options` are ``ConfusionMatrixDisplay.plot``'s."""
        matrix, count = self.confusion_matrix, len(self.confusion_matrix)
        side = max(5, min(2.5 + 0.36 * count, 9), min(2 + 0.14 * count, 40))
        ax = axes(ax, side + 1, side)
        normalised = options.get("values_format") != _COUNT_FORMAT and _is_normalised(matrix)
        image_options = options.get("im_kw") or {}
        if not {"norm", "vmin", "vmax"} & image_options.keys():
            norm = import_extra("matplotlib.colors").PowerNorm(0.5, 0, 1 if normalised else None)
            image_options = {"norm": norm, **image_options}
        options = {"cmap": "Blues"} | options
        options["im_kw"] = image_options
        options["include_values"] = options.get("include_values", True) and count <= _MAX_ANNOTATED
        super().plot(ax=ax, **options)

        cell_points = 0.6 * 72 * min(ax.bbox.size) / ax.figure.dpi / count
        names = [literal(label.get_text(), _LONGEST_NAME) for label in ax.get_yticklabels()]
        names = [f"{n} ({i})" if names.count(n) > 1 else n for i, n in enumerate(names)]
        size = min(10, 1.2 * cell_points)
        ax.set_yticks(range(count), names, fontsize=size)
        ax.set_xticks(range(count), names, fontsize=size)
        if options.get("xticks_rotation", "horizontal") == "horizontal":
            ax.tick_params(axis="x", labelrotation=90)
        if self.text_ is not None:
            for value, text in zip(np.ravel(matrix), self.text_.flat, strict=True):
                if options.get("values_format") in (None, _COUNT_FORMAT):
                    text.set_text(_format_percentage(value) if normalised else _format_count(value))
                text.set_visible(value != 0)
                text.set_fontsize(min(text.get_fontsize(), 0.45 * cell_points))
                text.set_color("black" if sum(self.im_.to_rgba(value)[:3]) > 1.6 else "white")
        return self


def _is_normalised(matrix: Any) -> bool:
    """Whether rows, columns or the whole sum to 1. Sums of sample weights are floats too."""
    sums = [np.sum(matrix, axis=axis) for axis in (0, 1, None)]
    return matrix.dtype.kind == "f" and any((np.isclose(s, 1) | (s == 0)).all() for s in sums)


def _format_percentage(share: float) -> str:
    """A percentage that is never rounded to 0% or 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def _format_count(count: float) -> str:
    return f"{count:.0f}" if count >= 100 else f"{count:.3g}"
