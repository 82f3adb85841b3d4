"""The block that gives back a picture's overall appearance, if classes differ in little else.

It holds the class probabilities of linear discriminant analysis (LDA) on the appearance.
"""

import math
from dataclasses import dataclass
from hashlib import sha256
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from .._extraction.items import Input
from .._loops.arrays import Array, Floats, Indices
from .._pictures.appearance import measure_appearance
from .._runtime.threads import single_threaded_blas
from .._solvers.rows import CentredRows
from .block import Block

_WEIGHT = 0.7  # beside a codebook's unit rows
_N_FOLDS, _LEAST_A_CLASS = 5, 4
_CLEAR_ACCURACY, _SIGNIFICANCE = 0.9, 0.01  # between two classes
# Saving one class differently gains up to about 0.15. "Grey or sepia" gains 0.5.
_LEAST_MEAN_GAIN, _LEAST_GAIN = 0.2, 0.05
_CHANCE_MISTAKES = 2.5  # a gain of fewer pictures than this proves nothing


@dataclass(frozen=True, kw_only=True, eq=False)
class AppearanceBlock(Block):
    """`discriminants` has a column for each class: a weight for each measure, and then the bias."""

    discriminants: Floats

    @classmethod
    def of(cls, discriminants: Floats) -> Self:
        """From the learned array."""
        return cls(
            width=discriminants.shape[1],
            settings={},
            fingerprint=sha256(discriminants.tobytes()).hexdigest(),
            has_nuisance=False,
            discriminants=discriminants,
        )

    def prepare(self, given: Input) -> tuple[Any, bool]:
        assert given.picture is not None
        scores = _scores(measure_appearance(given.picture), self.discriminants)
        return _WEIGHT * softmax(scores), False

    def finish(self, prepared: list[Any]) -> list[Floats]:
        return prepared


def learn_appearance(measures: Floats, rows: Floats, labels: Indices) -> Floats | None:
    """The discriminants, or None unless held-out pictures show that `rows` need them."""
    is_used = np.bincount(labels)[labels] >= _LEAST_A_CLASS
    classes, labels = np.unique(labels[is_used], return_inverse=True)
    n_pairs = math.comb(len(classes), 2)
    if not n_pairs or n_pairs * math.exp(-np.bincount(labels).max()) >= _SIGNIFICANCE:
        return None  # no two classes are large enough to prove anything
    gram = CentredRows.of(rows, is_used / len(labels)).gram()
    gram = gram[np.ix_(is_used, is_used)].astype(np.float64)
    with single_threaded_blas():
        measures = measures[is_used].astype(np.float64)
        folds = labels.argsort(kind="stable").argsort() % _N_FOLDS
        ours = np.empty((len(labels), len(classes)))
        for is_held in (folds == fold for fold in range(_N_FOLDS)):
            fitted = _fit_lda(measures[~is_held], labels[~is_held])
            ours[is_held] = _scores(measures[is_held], fitted)
        is_needed = _is_needed(ours, _leave_one_out_ridge(gram, labels), labels)
        return _fit_lda(measures, labels).astype(np.float32) if is_needed else None


def _is_needed(ours: Array, theirs: Array, labels: Indices) -> bool:
    """Whether `ours` are far better for the classes in general, or better and enough for all.

    A class that was merely saved differently stands out too, but it gains little, and the other
    classes still look alike.
    """
    gains, n_clear = np.zeros(ours.shape[1]), 0
    pairs = list(map(list, combinations(range(len(gains)), 2)))
    for pair in pairs:
        accuracy, p_value = _separation(ours, labels, *pair)
        if accuracy >= _CLEAR_ACCURACY and p_value * len(pairs) < _SIGNIFICANCE:
            gains[pair] = gains[pair].clip(accuracy - _separation(theirs, labels, *pair)[0])
            n_clear += 1
    is_enough = len(gains) > 2 and n_clear == len(pairs)
    least = max(_LEAST_GAIN, _CHANCE_MISTAKES / (2 * np.bincount(labels).min()))
    return bool(gains.mean() >= _LEAST_MEAN_GAIN or (is_enough and gains.max() >= least))


def _scores(measures: Array, discriminants: Array) -> Array:
    return measures @ discriminants[:-1] + discriminants[-1]


def _fit_lda(measures: Array, labels: Indices) -> Array:
    """With equal priors, and a covariance that is shrunk more for fewer samples."""
    (count, width), centre = measures.shape, measures.mean(axis=0)
    units = measures.std(axis=0).clip(0.02)
    standard, members = (measures - centre) / units, np.eye(labels.max() + 1)[labels]
    means = (members / members.sum(axis=0)).T @ standard
    within = standard - means[labels]
    covariance, share = within.T @ within / count, width / (width + 2 * count)
    covariance = (1 - share) * covariance + np.diag(share * covariance.diagonal() + 0.02)
    weights = np.linalg.solve(covariance, means.T)
    bias = -np.einsum("ij,ji->i", means, weights) / 2 - (centre / units) @ weights
    return np.vstack([weights / units[:, None], bias])


def _leave_one_out_ridge(gram: Array, labels: Indices) -> Array:
    """Each row's scores from kernel ridge regression on the others, from their Gram matrix."""
    size = gram.diagonal().mean() or 1
    inverse = np.linalg.inv(gram + size * (1 + 0.1 * np.eye(len(gram))))  # 1 is for the bias
    targets = np.eye(labels.max() + 1)[labels]
    return targets - inverse @ targets / inverse.diagonal()[:, None]


def _separation(scores: Array, labels: Indices, one: int, other: int) -> tuple[float, float]:
    """The two classes' balanced accuracy at the best threshold, and its Smirnov p-value."""
    own, others = (
        np.sort(scores[labels == label, one] - scores[labels == label, other])
        for label in (one, other)
    )
    gap = float((others.searchsorted(own) / len(others) - np.arange(len(own)) / len(own)).max())
    return (1 + gap) / 2, math.exp(-2 * gap**2 / (1 / len(own) + 1 / len(others)))
