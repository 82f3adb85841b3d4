"""The histogram intersection kernel, which scikit-learn lacks."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._loops.arrays import Floats, padded, round_up
from ._loops.intersection import intersect
from ._runtime.checks import check_learned, check_running
from ._runtime.estimator import Estimator, restored_on_failure
from ._runtime.parallel import map_threads

_ROWS_PER_TASK = 16
_INPUT_CHECKS = {"dtype": np.float32, "order": "C", "ensure_non_negative": True}


@dataclass(eq=False, repr=False)
class IntersectionKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Compare each histogram with every training histogram: the sum of their smaller counts.

    Put it between a `BagOfWordsEncoder` with ``norm="l1"`` and a classifier with
    ``kernel="precomputed"``. It keeps the training rows, and its output has a column for each, so
    it suits up to some ten thousand of them.

    Parameters
    ----------
    n_jobs : int, optional
        Number of threads, as in scikit-learn.

    Attributes
    ----------
    rows_ : ndarray of float32, shape (n_training_samples, n_features)
        The training histograms.
    n_features_in_ : int
        Their length.

    Examples
    --------
    >>> from scenebow import IntersectionKernel
    >>> IntersectionKernel().fit([[3, 0], [1, 2]]).transform([[2, 2]])
    array([[2., 3.]], dtype=float32)
    """

    n_jobs: int | None = None

    def _check_params(self) -> None:
        check_running(self.n_jobs, False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the training histograms.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Histograms, with no negative value.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._check_params()
        with restored_on_failure(self):
            self.rows_ = validate_data(self, X, copy=True, **_INPUT_CHECKS)
        return self

    def transform(self, X: Any) -> Floats:
        """Compute the kernel.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Histograms, with no negative value.

        Returns
        -------
        ndarray of float32, shape (n_samples, n_training_samples)
            ``sum(minimum(X[i], rows_[j]))``.
        """
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT_CHECKS)
        check_learned(self, "rows_", None, X.shape[1])
        kernel = np.empty((len(X), len(self.rows_)), np.float32)
        starts = range(0, len(X), _ROWS_PER_TASK)
        parts = [X[start : start + _ROWS_PER_TASK] for start in starts]
        done = map_threads(partial(_intersections, self.rows_), parts, self.n_jobs)
        for start, found in zip(starts, done, strict=True):
            kernel[start : start + len(found)] = found
        return kernel

    @property
    def _n_features_out(self) -> int:
        return len(self.rows_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _intersections(training: Floats, rows: Floats) -> Floats:
    in_fours = padded(rows, (round_up(len(rows), 4), rows.shape[1]))
    found = np.empty((len(in_fours), len(training)), np.float32)
    intersect(in_fours, training, found)
    return found[: len(rows)]
