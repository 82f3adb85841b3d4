"""Linear SVMs that also learn from samples without labels."""

from typing import Any

import numpy as np

from ._loops.arrays import Array, Indices
from ._neighbours.guessing import equal_to_labelled, like_outliers
from ._neighbours.semi_supervised import fit_semi_supervised
from ._runtime.cluster import is_dask_array
from ._runtime.labels import fill_missing_labels
from ._solvers.folds import merge_duplicates
from .svm import OneVsAllSVM


class SemiSupervisedSVM(OneVsAllSVM):
    """A `OneVsAllSVM` whose ``y`` may have None, NaN or -1 for a sample without a label.

    It spreads the labels over a graph of nearest neighbours, and trains on the guesses too.
    Held-out labelled samples decide how far to trust them. The result is one linear model, which
    keeps no samples. If every sample has a label, it is the same as a `OneVsAllSVM`'s.

    The parameters and attributes are `OneVsAllSVM`'s. The classes' sizes, for ``class_weight``,
    are those of the labelled samples, and ``score`` counts only labelled ones. Unlabelled
    samples that repeat a labelled one, or are much like one of the ``outliers``, are left out.

    References
    ----------
    D. Zhou et al., "Learning with local and global consistency", NIPS 2003.

    A. Iscen et al., "Label propagation for deep semi-supervised learning", CVPR 2019.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from scenebow import OneVsAllSVM, SemiSupervisedSVM
    >>> X, y = load_digits(return_X_y=True)
    >>> few = [*y[:10], *[None] * 990]
    >>> alone = OneVsAllSVM().fit(X[:10], y[:10]).score(X[1000:], y[1000:])
    >>> SemiSupervisedSVM().fit(X[:1000], few).score(X[1000:], y[1000:]) > alone + 0.1
    True
    """

    def _read_labels(self, y: Any) -> tuple[Any, Array | None]:
        return fill_missing_labels(y)

    def _with_class_weights(self, classes: Array, labels: Indices, weights: Array) -> Array:
        if len(classes) < 2:
            raise ValueError("y has only one class, since None, NaN and -1 all mean no label here.")
        return super()._with_class_weights(classes, labels, weights)

    def _train(self, X: Any, labels: Indices, weights: Array, outliers: Any) -> bool:
        is_labelled = labels >= 0
        if is_labelled.all():
            return super()._train(X, labels, weights, outliers)
        if is_dask_array(X):
            raise ValueError(
                "Learning from unlabelled samples needs their rows in memory, and not on a Dask "
                "cluster. Pass a list of pictures, or an array."
            )
        weights = weights * ~equal_to_labelled(X, is_labelled)
        if outliers is not None and outliers.shape[0]:
            weights = weights * ~like_outliers(X, is_labelled, outliers)
        if not weights[~is_labelled].any():
            kept = np.flatnonzero(is_labelled)
            return super()._train(X[kept], labels[kept], weights[kept], outliers)
        weights = merge_duplicates(X, labels, weights)
        fixed_lam = None if isinstance(self.lam, str) else float(self.lam)
        model = fit_semi_supervised(X, labels, weights, self._settings(), self._lams, fixed_lam)
        return self._adopt(model, outliers)
