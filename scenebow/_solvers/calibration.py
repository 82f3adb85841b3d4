"""From one-vs-all scores to log-probabilities, whatever the classes' sizes.

An SVM scores new samples of a small class too low, and no weight changes that if the training rows
are separable. So a class of n samples and of total weight W gets the logit

    a n^-β (score - baseline) - τ log n + ω log W,

with a (the gain), β, τ and ω fitted to held-out scores. The baseline is what other classes' samples
score. For equal classes this is temperature scaling (Guo et al., ICML 2017), and for β = 0 it is
logit adjustment.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from .._loops.arrays import Array, Indices
from .folds import held_out_counts
from .linear_svm import Trainer

# Priors on the parameters, which decide when there are few samples.
# They were measured on the presets' rows.
_HIGHEST_GAIN = 13.0  # of the median of a
_GAIN_SPREAD = 0.45  # of log a
_GAIN_TAIL = 4  # Student's degrees of freedom: other kinds of row need quite another gain
_SEPARABLE_MEANS = np.array([0.28, 1, 1])  # of β, τ and ω
_DEVIATIONS = np.array([0.1, 0.7, 0.5])
_HALF_LEARNED = 4  # samples, from which half of a class's margin carries over to new ones
_FALSE_ALARMS = 0.2  # times its share of the weight: what a class of one sample may take of others
_NEVER = -100.0  # the logit of a class that weighs nothing


class Calibration(NamedTuple):
    """Each SVM's score becomes ``scale × score + offset``. Equal classes get 1 and 0."""

    scales: Array
    offsets: Array
    prior_offsets: Array  # the part of the offsets that the classes' weights give
    temperature: float
    held_out_scores: Array  # fold after fold, moved to the baselines of the whole set's SVMs
    loss: float  # the negative log-likelihood of the held-out labels


def by_class(scores: Array) -> Array:
    """One column for each class, also where two classes have a single score."""
    scores = scores.reshape(len(scores), -1).astype(np.float64, copy=False)
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def log_probabilities(scores: Array, temperature: float) -> Array:
    """The log-softmax of corrected scores."""
    return log_softmax(by_class(scores) / temperature, axis=1)


def fit_calibration(
    trainer: Trainer, lam: float, folds: list[Indices], scores: list[Array]
) -> Calibration:
    """Fit to each fold's held-out `scores`."""
    model = _LogitModel(trainer, lam, folds, [by_class(part) for part in scores])
    prior, is_present = model.prior_means(), np.bincount(trainer.labels, trainer.weights) > 0

    def posterior(parameters: Array) -> tuple[float, Array]:
        loss, gradient = model.loss(parameters)
        distance, others = (parameters[0] - prior[0]) / _GAIN_SPREAD, parameters[1:] - prior[1:]
        loss += (_GAIN_TAIL + 1) / 2 * np.log1p(distance**2 / _GAIN_TAIL)
        gradient[0] += (_GAIN_TAIL + 1) * distance / (_GAIN_TAIL + distance**2) / _GAIN_SPREAD
        gradient[1:] += others / _DEVIATIONS**2
        return loss + np.sum((others / _DEVIATIONS) ** 2) / 2, gradient

    bounds = [(prior[0] - 12, prior[0] + 12), (-1, 1), (None, None), (None, None)]
    found = minimize(posterior, prior, jac=True, bounds=bounds, tol=1e-5).x
    (gains, shifts), moved = _logit_terms(found, model.features), model.moved_scores()
    is_lone = is_present & (np.bincount(trainer.labels, trainer.weights > 0) == 1)
    if folds and is_lone.any():
        logits = gains * moved + shifts
        shifts[is_lone] -= _overreach(logits, is_lone, is_present, model.features.log_weights)
    shifts = np.where(is_present, shifts - shifts[is_present].mean(), _NEVER)
    temperature = float(np.exp(-found[0]))
    terms = temperature * np.array([is_present * gains, shifts, model.features.log_weights])
    if len(gains) == 2:
        moved = np.diff(moved) / 2
        terms = np.vstack([terms[:1].mean(axis=1), np.diff(terms[1:]) / 2])
    return Calibration(terms[0], terms[1], terms[2], temperature, moved, model.loss(found)[0])


class _Features(NamedTuple):
    """Of each class, in the whole set or in what a fold leaves of it."""

    log_sizes: Array  # less that of the usual class
    log_weights: Array
    baselines: Array


class _LogitModel:
    """The held-out data. Parameters are log a, for a class of the usual size, then β, τ and ω."""

    def __init__(
        self, trainer: Trainer, lam: float, folds: list[Indices], scores: list[Array]
    ) -> None:
        labels, weights = trainer.labels, trainer.weights
        self._trainer, self._shrinkage = trainer, trainer.shrinkage(lam)
        totals, sizes = np.bincount(labels, weights), _sizes(labels, weights)
        self._usual_size = np.exp(np.log(sizes[totals > 0]).mean())
        self._log_weights = np.log(np.where(totals > 0, totals / totals.max(), 1))
        self._is_held_out = np.bincount(labels, weights > 0) > 1
        self._folds: list[tuple[Array, Indices, Array, _Features]] = []
        self.features = self._features([])
        if not folds:
            return
        counts, by_fold = held_out_counts(folds, labels, weights), list(map(self._features, folds))
        # As Platt does, doubt each label a little, or a few right answers would prove certainty.
        self._doubt = 1 / (counts.sum() + 2)
        is_wrong = (totals > 0) & (np.c_[labels[np.concatenate(folds)]] != range(len(totals)))
        errors = [part - features.baselines for part, features in zip(scores, by_fold, strict=True)]
        mean_error = np.vstack(errors)[is_wrong].mean()
        for features in (self.features, *by_fold):
            features.baselines[:] += mean_error
        for fold, part, features in zip(folds, scores, by_fold, strict=True):
            self._folds.append((part, labels[fold], counts[fold], features))

    def _features(self, left_out: Any) -> _Features:
        labels, weights = self._trainer.labels, self._trainer.weights.copy()
        weights[left_out] = 0
        totals, sizes = np.bincount(labels, weights), _sizes(labels, weights)
        # A sample that is like no training one scores the mean of the targets, which are ±1. Only
        # a strong penalty makes that a weighted mean.
        by_size, by_weight = sizes / sizes[totals > 0].sum(), totals / totals.sum()
        shares = self._shrinkage * by_size + (1 - self._shrinkage) * by_weight
        learned = self._shrinkage * sizes * (1 - by_size)  # the smaller side limits an SVM
        unlearned = self._trainer.separability / (1 + learned / _HALF_LEARNED)
        baselines = 2 * shares * unlearned - 1
        return _Features(np.log(sizes / self._usual_size), self._log_weights, baselines)

    def prior_means(self) -> Array:
        """Of the parameters."""
        # Where classes overlap, the weights in the loss are enough.
        beta, tau, omega = _SEPARABLE_MEANS * self._trainer.separability
        # New samples score lower the longer the rows are, and the stronger the penalty is.
        gain = min(_HIGHEST_GAIN, self._trainer.rows.width**0.25) / self._shrinkage
        if len(self._log_weights) == 2:  # their one score, and its baseline, count twice
            gain, tau = gain / 2, tau / 3
        return np.array([np.log(gain / self._usual_size**beta), beta, tau, omega])

    def moved_scores(self) -> Array:
        """The held-out scores, as if each fold's baselines were the whole set's."""
        parts = [scores - features.baselines for scores, _, _, features in self._folds]
        return np.vstack([np.empty((0, len(self._log_weights))), *parts]) + self.features.baselines

    def loss(self, parameters: Array) -> tuple[float, Array]:
        """The negative log-likelihood of the held-out labels, and its gradient."""
        loss, gradient = 0.0, np.zeros(4)
        for scores, labels, counts, features in self._folds:
            gains, shifts = _logit_terms(parameters, features)
            logits = scores * gains + shifts
            # A class that is never the answer would only learn never to be chosen.
            logits[:, ~self._is_held_out] = logits.min() + _NEVER
            logs, own = log_softmax(logits, axis=1), (np.arange(len(logits)), labels)
            doubts = self._is_held_out * np.exp(features.log_weights)
            doubts *= self._doubt / doubts.sum()
            loss -= counts @ ((1 - self._doubt) * logs[own] + logs @ doubts)
            errors = np.exp(logs, out=logs)
            errors -= doubts
            errors[own] -= 1 - self._doubt
            by_shift = counts @ errors
            by_gain = gains * (counts @ (errors * scores) - by_shift * features.baselines)
            by_size = -features.log_sizes @ by_gain, -features.log_sizes @ by_shift
            gradient += (by_gain.sum(), *by_size, features.log_weights @ by_shift)
        return loss, gradient


def _sizes(labels: Indices, weights: Array) -> Array:
    """Each class's effective number of samples, and 1 if it has none.

    Light samples count less, as in Kish's formula. A heavy one does not diminish the others.
    """
    labels, logs, n_classes = labels[weights > 0], np.log(weights[weights > 0]), labels.max() + 1
    usual = np.bincount(labels, logs)[labels] / np.bincount(labels)[labels]
    capped = np.exp(np.minimum(logs - usual, 0))
    totals, squares = (np.bincount(labels, capped**power, n_classes) for power in (1, 2))
    return np.divide(totals**2, squares, out=np.ones(n_classes), where=squares > 0)


def _logit_terms(parameters: Array, features: _Features) -> tuple[Array, Array]:
    """Each class's logit is ``gain × score + shift``."""
    log_gain, beta, tau, omega = parameters
    gains = np.exp(log_gain - beta * features.log_sizes)
    shifts = omega * features.log_weights - tau * features.log_sizes
    return gains, shifts - gains * features.baselines


def _overreach(logits: Array, is_lone: Array, is_present: Array, log_weights: Array) -> Array:
    """A class of one sample is never held out. By how much does it take too many of the others'?"""
    margins = logits[:, is_lone] - logits[:, is_present & ~is_lone].max(axis=1, keepdims=True)
    allowed = _FALSE_ALARMS * softmax(log_weights[is_present])[is_lone[is_present]]
    pairs = zip(margins.T, allowed + 1 / len(margins), strict=True)  # one alone proves nothing
    return np.clip([np.quantile(m, 1 - share, method="weibull") for m, share in pairs], 0, None)
