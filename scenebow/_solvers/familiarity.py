"""How much a row is like the training rows.

It must fit some class, by the SVM's highest score and by its cosine to the nearest class mean. And
it must not be much nearer to a known outlier than that class's rows are, because noise can be a
better forest than any forest is. Cosines are taken about the training rows' mean.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._loops.arrays import Array, Indices
from .calibration import by_class
from .folds import held_out_counts
from .linear_svm import Trainer

_REJECTED = 0.05  # of new samples of the classes, for fitting none
_DEVIATIONS = 1.5  # above its mean cosine to the nearest outlier, a class is taken to end
_SLACK = 0.1  # its limit lies this share of the way from there to 1
_SLACK_OF_ONE = 1.5  # and this more, over the number of samples, since a few show too little
_VALUES_A_PART = 2**18


class Familiarity(NamedTuple):
    """What scoring needs."""

    mean: Array
    is_varied: Array  # a feature that never varied is no evidence
    class_directions: Array  # the centred class means, at unit length
    weights: Array  # of the highest score and the cosine, and a bias that puts the threshold at 0
    outliers: Array  # as they were given
    outlier_distances: Array  # from the mean
    limits: Array  # for each class, of the cosine to the nearest outlier

    def scores(self, X: Any, svm_scores: Array) -> Array:
        """Negative for an unfamiliar row, in about the familiar ones' standard deviations."""
        to_classes, to_outliers, svm_scores = [], [], by_class(svm_scores)
        for rows in self.unit_rows(X, np.arange(X.shape[0])):
            to_classes.append((rows @ self.class_directions.T).max(axis=1))
            to_outliers.append(self.outlier_cosines(rows))
        measures = np.c_[svm_scores.max(axis=1), np.concatenate(to_classes)]
        room = self.limits[svm_scores.argmax(axis=1)] - np.concatenate(to_outliers)
        return np.minimum(measures @ self.weights[:2] + self.weights[2], room / _SLACK)

    def unit_rows(self, X: Any, samples: Indices) -> Iterator[Array]:
        """Dense copies of a few rows at a time, centred and at unit length."""
        size = max(16, _VALUES_A_PART // X.shape[1])
        for start in range(0, len(samples), size):
            rows = _dense(X[samples[start : start + size]])
            rows /= _centre(rows, self.mean, self.is_varied)[:, None]
            yield rows

    def outlier_cosines(self, unit_rows: Array) -> Array:
        """Of each of these rows to the nearest outlier."""
        products = unit_rows @ self.outliers.T - (unit_rows @ self.mean)[:, None]
        return (products / self.outlier_distances).clip(-1, 1).max(axis=1, initial=-np.inf)


def fit_familiarity(
    X: Any, trainer: Trainer, folds: list[Indices], scores: list[Array], outliers: Any
) -> Familiarity:
    """Set the threshold that 95% of new samples reach, from each fold's held-out `scores`."""
    directions = _dense(_averaging(trainer.labels, trainer.weights).astype(X.dtype) @ X)
    mean = (trainer.rows.mean * trainer.unit).astype(X.dtype)
    is_varied = np.ptp(directions, axis=0) > 1e-5 * abs(directions[0])
    directions /= _centre(directions, mean, is_varied)[:, None]
    outliers = _dense(outliers).astype(X.dtype)
    distances = _centre(outliers.copy(), mean, is_varied)
    weights, limits = np.array([1.0, 1, 0]), np.ones(trainer.labels.max() + 1)
    scorer = Familiarity(mean, is_varied, directions, weights, outliers, distances, limits)
    if not folds:  # nothing tells how far a class's samples lie apart
        return scorer
    nearest = np.concatenate([_held_out_cosines(trainer, fold) for fold in folds])
    measures = np.c_[by_class(np.vstack(scores)).max(axis=1), nearest]
    factors = 1 / (2 * measures.std(axis=0).clip(1e-3))
    # Of separable rows, the finished model finds new ones more familiar than a fold's does.
    seen = 1 - trainer.separability * len(folds[0]) / np.count_nonzero(trainer.weights)
    counts = held_out_counts(folds, trainer.labels, trainer.weights)[np.concatenate(folds)]
    threshold = _quantile(measures @ factors, counts, _REJECTED / seen)
    limits = _outlier_limits(scorer, X, trainer, folds) if len(outliers) else limits
    return scorer._replace(weights=np.r_[factors, -threshold], limits=limits)


def _quantile(values: Array, counts: Array, share: float) -> float:
    """Weibull's, below which that share of new values lie on average, however few there are."""
    order = np.argsort(values)
    ranks = np.cumsum(counts[order]) - (counts[order] - 1) / 2
    floor = values.min() - 2 * values.std()  # under 20 values, the quantile lies below them all
    return float(
        np.interp(share * (counts.sum() + 1), np.r_[0, ranks], np.r_[floor, values[order]])
    )


def _outlier_limits(scorer: Familiarity, X: Any, trainer: Trainer, folds: list[Indices]) -> Array:
    """Each class has its own, since one may be like an outlier: a class of documents, say."""
    used = np.flatnonzero(trainer.weights)
    classes, firsts = np.unique(trainer.labels[used], return_index=True)
    samples = np.union1d(np.concatenate(folds), used[firsts])
    cosines = np.concatenate(list(map(scorer.outlier_cosines, scorer.unit_rows(X, samples))))
    averaging = _averaging(trainer.labels[samples], np.ones(len(samples)))
    means = averaging @ cosines
    deviations = np.sqrt((averaging @ cosines**2 - means**2).clip(0))
    ends = np.full(len(scorer.limits), cosines.mean() + _DEVIATIONS * cosines.std())
    ends[classes] = np.maximum(ends[classes], means + _DEVIATIONS * deviations)
    return ends + (_SLACK + _SLACK_OF_ONE / len(samples)) * (1 - ends).clip(0)


def _dense(rows: Any) -> Array:
    return rows.toarray() if sparse.issparse(rows) else rows


def _centre(rows: Array, mean: Array, is_varied: Array) -> Array:
    """Centre in place, zero the features that never varied, and return the lengths."""
    rows -= mean
    rows *= is_varied
    return np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-30)


def _averaging(labels: Indices, weights: Array) -> Any:
    """The sparse matrix that takes the rows to the means of the classes that weigh something."""
    used = np.flatnonzero(weights)
    classes = np.unique(labels[used], return_inverse=True)[1]
    shares = weights[used] / np.bincount(classes, weights[used])[classes]
    return sparse.csr_array((shares, (classes, used)), (classes.max() + 1, len(labels)))


def _held_out_cosines(trainer: Trainer, fold: Indices) -> Array:
    """Each sample's cosine to the nearest class mean, with all means taken without the fold."""
    weights = trainer.weights.copy()
    weights[fold] = 0
    averaging = _averaging(trainer.labels, weights)
    products = trainer.products(averaging)  # (class, sample)
    totals = np.bincount(trainer.labels, weights)
    shares = totals[totals > 0] / totals.sum()
    # Move the origin to the mean of the rest. One that includes a sample leans away from it.
    with_mean = shares @ products
    products = products - with_mean
    products -= (products @ weights / weights.sum())[:, None]
    own = trainer.squared_lengths - 2 * with_mean + with_mean @ weights / weights.sum()
    lengths = np.sqrt(averaging.multiply(products).sum(axis=1).clip(1e-60))
    nearest = (products[:, fold] / lengths[:, None]).max(axis=0)
    return (nearest / np.sqrt(own[fold].clip(1e-60))).clip(-1, 1)
