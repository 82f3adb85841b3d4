"""How much a row is like the training rows.

It must fit some class, by the SVM's highest score and by its cosine to the nearest class mean. And
it must not be much nearer to a known outlier than that class's rows are, because noise can be a
better forest than any forest is. Cosines are taken about the mean of the class means.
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

    mean: Array  # of the class means
    feature_scales: Array  # 0 for a feature that never varied, which is no evidence
    class_directions: Array  # the centred class means, at unit length
    prior_offsets: Array  # taken off the SVMs' scores: a rare class is no less familiar
    weights: Array  # of the highest score and the cosine, and a bias that puts the threshold at 0
    outliers: Array  # as they were given
    outlier_distances: Array  # from the mean
    limits: Array  # for each class, of the cosine to the nearest outlier

    def scores(self, X: Any, svm_scores: Array) -> Array:
        """Negative for an unfamiliar row, in about the familiar ones' standard deviations."""
        to_classes, to_outliers, svm_scores = [], [], by_class(svm_scores - self.prior_offsets)
        for rows in self.unit_rows(X, np.arange(X.shape[0])):
            to_classes.append((rows @ self.class_directions.T).max(axis=1))
            to_outliers.append(self.outlier_cosines(rows))
        measures = np.c_[svm_scores.max(axis=1), np.concatenate(to_classes)]
        room = self.limits[svm_scores.argmax(axis=1)] - np.concatenate(to_outliers)
        return np.minimum(measures @ self.weights[:2] + self.weights[2], room / _SLACK)

    def unit_rows(self, X: Any, samples: Indices) -> Iterator[Array]:
        """Dense copies of a few rows at a time, centred and at unit length."""
        for rows in _parts(X, samples):
            rows = _dense(rows)
            rows /= _centre(rows, self.mean, self.feature_scales)[:, None]
            yield rows

    def outlier_cosines(self, unit_rows: Array) -> Array:
        """Of each of these rows to the nearest outlier."""
        products = unit_rows @ self.outliers.T - (unit_rows @ self.mean)[:, None]
        return (products / self.outlier_distances).clip(-1, 1).max(axis=1, initial=-np.inf)


def fit_familiarity(
    X: Any,
    trainer: Trainer,
    folds: list[Indices],
    scores: Array,
    prior_offsets: Array,
    outliers: Any,
) -> Familiarity:
    """Set the threshold that 95% of new samples reach, from the folds' held-out `scores`."""
    labels, averaging = trainer.labels, _averaging(trainer.labels, trainer.weights)
    directions = _dense(averaging.astype(X.dtype) @ X)
    mean = directions.mean(axis=0)
    scales = (_has_varied(X, np.flatnonzero(trainer.weights)) / trainer.unit).astype(X.dtype)
    directions /= _centre(directions, mean, scales)[:, None]
    outliers = _dense(outliers).astype(X.dtype)
    distances = _centre(outliers.copy(), mean, scales).astype(np.float64) * trainer.unit
    unset = np.array([1.0, 1, 0]), outliers, distances, np.ones(labels.max() + 1)
    scorer = Familiarity(mean, scales, directions, prior_offsets, *unset)
    if not folds:  # nothing tells how far a class's samples lie apart
        return scorer
    nearest = np.concatenate([_held_out_cosines(trainer, fold) for fold in folds])
    scores = by_class(scores - prior_offsets)
    measures = np.c_[scores.max(axis=1), nearest]
    factors = 1 / (2 * measures.std(axis=0).clip([1e-3 * scores.std() or 1, 1e-3]))
    # Of separable rows, the finished model finds new ones more familiar than a fold's does.
    seen = 1 - trainer.separability * len(folds[0]) / np.count_nonzero(trainer.weights)
    counts = held_out_counts(folds, labels, averaging.sum(axis=0))[np.concatenate(folds)]
    threshold = _quantile(measures @ factors, counts, _REJECTED / seen)
    if len(outliers):
        scorer = scorer._replace(limits=_outlier_limits(scorer, X, trainer, folds))
    return scorer._replace(weights=np.r_[factors, -threshold])


def _parts(X: Any, samples: Indices) -> Iterator[Any]:
    size = max(16, _VALUES_A_PART // X.shape[1])
    return (X[samples[start : start + size]] for start in range(0, len(samples), size))


def _has_varied(X: Any, samples: Indices) -> Array:
    """For each feature, whether it differs between these samples."""
    if sparse.issparse(X):
        return _dense(X[samples].max(axis=0) != X[samples].min(axis=0)).ravel()
    constant, first = np.arange(X.shape[1]), X[samples[0]]
    for some in np.array_split(samples, 1 + len(samples) // 64):  # the first settle most features
        constant = constant[(X[np.ix_(some, constant)] == first[constant]).all(axis=0)]
    return ~np.isin(np.arange(X.shape[1]), constant)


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


def _centre(rows: Array, mean: Array, scales: Array) -> Array:
    """Centre and scale in place, and return the lengths."""
    rows -= mean
    rows *= scales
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
    # Move the origin to the mean of those means. One that includes a sample leans away from it.
    shares, with_mean = averaging.mean(axis=0), products.mean(axis=0, dtype=np.float64)
    products = products - with_mean
    products -= (products @ shares)[:, None]
    own = trainer.squared_lengths - 2 * with_mean + with_mean @ shares
    lengths = np.sqrt(averaging.multiply(products).sum(axis=1).clip(1e-60))
    nearest = (products[:, fold] / lengths[:, None]).max(axis=0)
    return (nearest / np.sqrt(own[fold].clip(1e-60))).clip(-1, 1)
