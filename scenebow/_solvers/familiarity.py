"""Novelty detection: how much a row is like the training rows.

A familiar row fits some class, by the SVM's highest score and by its cosine to the nearest class
mean. It is also not much nearer to a known outlier than that class's rows are, because noise can
outscore a class's real samples. Cosines are taken about the mean of the class means.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._loops.arrays import Array, Indices
from .._runtime.checks import check_intact
from .calibration import by_class
from .folds import held_out_weights
from .rows import dense, dense_chunks
from .trainer import Trainer
from .validation import Model

_REJECTION_RATE = 0.05  # of new samples from the known classes
_DEVIATIONS = 1.5  # a class ends this many deviations above its mean cosine to the nearest outlier
_SLACK = 0.1  # its limit is this fraction of the way from that end to 1
_SMALL_SAMPLE_SLACK = 1.5  # over the number of samples, is added to that fraction
_LEAST_COUNT = 5  # or a class of one would have no limit


class Familiarity(NamedTuple):
    """The fitted arrays of the novelty score."""

    mean: Array  # of the class means
    feature_scales: Array  # 0 for a feature that was constant in training, to ignore it
    class_directions: Array  # the centred class means, at unit length
    prior_offsets: Array  # subtracted from the SVMs' scores: a rare class is no less familiar
    weights: Array  # of the highest score and the cosine, and a bias that puts the threshold at 0
    outliers: Array  # as they were given
    outlier_distances: Array  # from the mean
    limits: Array  # each class's highest allowed cosine to the nearest outlier

    @classmethod
    def of(cls, arrays: Any) -> Self:
        """From an SVM's ``familiarity_``, which may have come from a damaged file."""
        is_whole = isinstance(arrays, dict) and arrays.keys() == set(cls._fields)
        is_whole = is_whole and all(isinstance(each, np.ndarray) for each in arrays.values())
        check_intact("familiarity_", is_whole and arrays["weights"].shape == (3,))
        return cls(**arrays)

    def scores(self, X: Any, svm_scores: Array) -> Array:
        """Scores that are negative for unfamiliar rows, in about the familiar rows' deviations."""
        to_classes, to_outliers, svm_scores = [], [], by_class(svm_scores - self.prior_offsets)
        for rows in map(self.unit_rows, dense_chunks(X, np.arange(X.shape[0]))):
            to_classes.append((rows @ self.class_directions.T).max(axis=1))
            to_outliers.append(self.outlier_cosines(rows))
        measures = np.c_[svm_scores.max(axis=1), np.concatenate(to_classes)]
        margins = self.limits[svm_scores.argmax(axis=1)] - np.concatenate(to_outliers)
        return np.minimum(measures @ self.weights[:2] + self.weights[2], margins / _SLACK)

    def unit_rows(self, rows: Array) -> Array:
        """These dense rows, centred and at unit length, in place."""
        rows /= _centre(rows, self.mean, self.feature_scales)[:, None]
        return rows

    def outlier_cosines(self, unit_rows: Array) -> Array:
        """The cosine of each row to its nearest outlier."""
        products = unit_rows @ self.outliers.T - (unit_rows @ self.mean)[:, None]
        return (products / self.outlier_distances).clip(-1, 1).max(axis=1, initial=-np.inf)


def fit_familiarity(model: Model, outliers: Any) -> Familiarity:
    """Fit the novelty score to the model's held-out scores, so that 95% of new samples pass."""
    trainer, folds, prior_offsets = model.trainer, model.folds, model.priors
    labels, averaging = trainer.labels, _averaging_matrix(trainer.labels, trainer.weights)
    directions = trainer.means(averaging)
    mean = directions.mean(axis=0)
    scales = (trainer.has_varied() / trainer.unit).astype(mean.dtype)
    directions /= _centre(directions, mean, scales)[:, None]
    outliers = dense(outliers).astype(mean.dtype)
    distances = _centre(outliers.copy(), mean, scales).astype(np.float64) * trainer.unit
    unset = np.array([1.0, 1, 0]), outliers, distances, np.ones(labels.max() + 1)
    scorer = Familiarity(mean, scales, directions, prior_offsets, *unset)
    if not folds:  # the spread within a class is unknown
        return scorer
    nearest = np.concatenate([_held_out_cosines(trainer, fold) for fold in folds])
    scores = by_class(model.held_out_scores - prior_offsets)
    measures = np.c_[scores.max(axis=1), nearest]
    factors = 1 / (2 * measures.std(axis=0).clip([1e-3 * scores.std() or 1, 1e-3]))
    # On separable data, the final model scores new samples higher than a fold's model does.
    seen = 1 - trainer.separability * len(folds[0]) / np.count_nonzero(trainer.weights)
    counts = held_out_weights(folds, labels, averaging.sum(axis=0))[np.concatenate(folds)]
    threshold = _quantile(measures @ factors, counts, _REJECTION_RATE / seen)
    if len(outliers):
        scorer = scorer._replace(limits=_outlier_limits(scorer, trainer, folds))
    return scorer._replace(weights=np.r_[factors, -threshold])


def _quantile(values: Array, counts: Array, share: float) -> float:
    """The weighted Weibull quantile: on average, `share` of new values lie below it, for any n."""
    order = np.argsort(values)
    ranks = np.cumsum(counts[order]) - (counts[order] - 1) / 2
    floor = values.min() - 2 * values.std()  # under 20 values, the quantile lies below them all
    return float(
        np.interp(share * (counts.sum() + 1), np.r_[0, ranks], np.r_[floor, values[order]])
    )


def _outlier_limits(scorer: Familiarity, trainer: Trainer, folds: list[Indices]) -> Array:
    """Each class's own limit on the cosine, since a class (documents, say) may be like outliers."""
    used = np.flatnonzero(trainer.weights)
    classes, firsts = np.unique(trainer.labels[used], return_index=True)
    samples = np.union1d(np.concatenate(folds), used[firsts])
    cosines = trainer.map_rows(partial(_outlier_cosines, scorer), samples)
    averaging = _averaging_matrix(trainer.labels[samples], np.ones(len(samples)))
    means = averaging @ cosines
    deviations = np.sqrt((averaging @ cosines**2 - means**2).clip(0))
    ends = np.full(len(scorer.limits), cosines.mean() + _DEVIATIONS * cosines.std())
    counts = np.full(len(ends), len(samples))
    apart = classes[means > ends[classes]]  # only their own samples say where these classes end
    counts[apart] = np.bincount(trainer.labels[samples])[apart].clip(_LEAST_COUNT)
    ends[classes] = np.maximum(ends[classes], means + _DEVIATIONS * deviations)
    return ends + (_SLACK + _SMALL_SAMPLE_SLACK / counts) * (1 - ends).clip(0)


def _outlier_cosines(scorer: Familiarity, rows: Array) -> Array:
    return scorer.outlier_cosines(scorer.unit_rows(rows))


def _centre(rows: Array, mean: Array, scales: Array) -> Array:
    """Centre and scale in place, and return the lengths."""
    rows -= mean
    rows *= scales
    return np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-30)


def _averaging_matrix(labels: Indices, weights: Array) -> Any:
    """The sparse matrix that maps the rows to the weighted means of classes of non-zero weight."""
    used = np.flatnonzero(weights)
    classes = np.unique(labels[used], return_inverse=True)[1]
    shares = weights[used] / np.bincount(classes, weights[used])[classes]
    return sparse.csr_array((shares, (classes, used)), (classes.max() + 1, len(labels)))


def _held_out_cosines(trainer: Trainer, fold: Indices) -> Array:
    """Each sample's cosine to the nearest class mean, with all means taken without the fold."""
    weights = trainer.weights.copy()
    weights[fold] = 0
    gram, products, own = trainer.mean_products(_averaging_matrix(trainer.labels, weights), fold)
    # Centre on the mean of those means. A mean that included the sample would bias its cosine.
    of_means, of_samples = (each.mean(axis=0, dtype=np.float64) for each in (gram, products))
    products = products - of_samples - of_means[:, None] + of_means.mean()
    lengths = np.sqrt((gram.diagonal() - 2 * of_means + of_means.mean()).clip(1e-60))
    own = np.sqrt((own - 2 * of_samples + of_means.mean()).clip(1e-60))
    return ((products / lengths[:, None]).max(axis=0) / own).clip(-1, 1)
