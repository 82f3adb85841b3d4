"""From one-vs-all scores to log-probabilities, whatever the classes' sizes.

An SVM scores new samples of a small class too low, and no weight changes that if the training rows
are separable. So a class of n samples and of total weight W gets the logit

    a n^-β (score - pivot) - τ log n + ω log W,

with a (the gain), β, τ and ω fitted to held-out scores. For equal classes this is temperature
scaling (Guo et al., ICML 2017), and for β = 0 it is logit adjustment.
"""

from typing import NamedTuple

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
_SEPARABLE_MEANS = np.array([0.28, 1.3, 1])  # of β, τ and ω
_DEVIATIONS = np.array([0.1, 0.7, 0.5])
_FALSE_ALARMS = 0.2  # times its share of the weight: what a class of one sample may take of others
_NEVER = -100.0  # the logit of a class that weighs nothing


class Calibration(NamedTuple):
    """Each SVM's score becomes ``scale × score + offset``. Equal classes get 1 and 0."""

    scales: Array
    offsets: Array
    temperature: float
    loss: float  # the negative log-likelihood of the held-out labels


def by_class(scores: Array) -> Array:
    """One column for each class, also where two classes have a single score."""
    scores = scores.reshape(len(scores), -1).astype(np.float64, copy=False)
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def log_probabilities(scores: Array, temperature: float) -> Array:
    """The log-softmax of corrected scores."""
    return log_softmax(by_class(scores) / temperature, axis=1)


def prior_means(trainer: Trainer, lam: float) -> Array:
    """Of log a, β, τ and ω."""
    # New samples score lower the longer the rows are, and the stronger the penalty is.
    gain = min(_HIGHEST_GAIN, trainer.rows.width**0.25) * (1 + lam / trainer.scale_lam / 2)
    gain /= 2 if trainer.labels.max() == 1 else 1  # two classes' one score counts twice
    # Where classes overlap, the weights in the loss are enough.
    return np.r_[np.log(gain), _SEPARABLE_MEANS * trainer.separability]


def fit_calibration(
    scores: list[Array], folds: list[Indices], labels: Indices, weights: Array, prior: Array
) -> Calibration:
    """Fit to each fold's held-out `scores`, from the `prior` means."""
    scores, is_present = [by_class(part) for part in scores], np.bincount(labels, weights) > 0
    model = _LogitModel(scores, folds, labels, weights)
    start = prior[0] - prior[1] * model.usual_log_size

    def posterior(parameters: Array) -> tuple[float, Array]:
        loss, gradient = model.loss(parameters)
        distance, others = (parameters[0] - start) / _GAIN_SPREAD, parameters[1:] - prior[1:]
        loss += (_GAIN_TAIL + 1) / 2 * np.log1p(distance**2 / _GAIN_TAIL)
        gradient[0] += (_GAIN_TAIL + 1) * distance / (_GAIN_TAIL + distance**2) / _GAIN_SPREAD
        gradient[1:] += others / _DEVIATIONS**2
        return loss + np.sum((others / _DEVIATIONS) ** 2) / 2, gradient

    bounds = [(start - 12, start + 12), (-1, 1), (None, None), (None, None)]
    found = minimize(posterior, np.r_[start, prior[1:]], jac=True, bounds=bounds, tol=1e-5).x
    gains, shifts = _logit_terms(found, model.features)
    shifts -= gains * model.pivot
    is_lone = is_present & (np.bincount(labels, weights > 0) == 1)
    if folds and is_lone.any():
        logits = gains * np.vstack(scores) + shifts
        shifts[is_lone] -= _overreach(logits, is_lone, is_present, model.features[1])
    shifts = np.where(is_present, shifts - shifts[is_present].mean(), _NEVER)
    temperature = float(np.exp(-found[0]))
    scales, offsets = is_present * gains * temperature, shifts * temperature
    if len(scales) == 2:
        scales, offsets = scales.mean(keepdims=True), np.diff(offsets) / 2
    return Calibration(scales, offsets, temperature, model.loss(found)[0])


class _LogitModel:
    """The held-out data. Parameters are log a, for a class of the usual size, then β, τ and ω."""

    def __init__(
        self, scores: list[Array], folds: list[Indices], labels: Indices, weights: Array
    ) -> None:
        totals, log_sizes = np.bincount(labels, weights), _log_sizes(labels, weights)
        self.usual_log_size = log_sizes[totals > 0].mean()
        self.features = np.array([log_sizes - self.usual_log_size, np.log(totals + (totals == 0))])
        self.pivot, self._folds = -1.0, []
        if not folds:
            return
        held, stacked = np.concatenate(folds), np.vstack(scores)
        wrong = stacked.sum() - stacked[np.arange(len(held)), labels[held]].sum()
        self.pivot = wrong / (stacked.size - len(held))  # the usual score for a wrong class
        counts = held_out_counts(folds, labels, weights)
        # As Platt does, doubt each label a little, or a few right answers would prove certainty.
        self._doubt = 1 / (counts.sum() + 2)
        classes = np.unique(labels[held])  # any other would only learn never to be chosen
        for fold, part in zip(folds, scores, strict=True):
            left, features = weights.copy(), self.features.copy()
            left[fold] = 0
            features[0] = _log_sizes(labels, left) - self.usual_log_size
            answers, centred = np.searchsorted(classes, labels[fold]), part[:, classes] - self.pivot
            self._folds.append((centred, answers, counts[fold], features[:, classes]))

    def loss(self, parameters: Array) -> tuple[float, Array]:
        """The negative log-likelihood of the held-out labels, and its gradient."""
        loss, gradient = 0.0, np.zeros(4)
        for scores, answers, counts, features in self._folds:
            gains, shifts = _logit_terms(parameters, features)
            logs = log_softmax(scores * gains + shifts, axis=1)
            own, doubts = (np.arange(len(logs)), answers), self._doubt * softmax(features[1])
            loss -= counts @ ((1 - self._doubt) * logs[own] + logs @ doubts)
            errors = np.exp(logs, out=logs)
            errors -= doubts
            errors[own] -= 1 - self._doubt
            by_shift, by_gain = counts @ errors, gains * (counts @ (errors * scores))
            gradient += np.r_[by_gain.sum(), -features[0] @ by_gain, features @ by_shift * (-1, 1)]
        return loss, gradient


def _log_sizes(labels: Indices, weights: Array) -> Array:
    """Of each class, as Kish's effective sample size; 0 for one that weighs nothing."""
    shares = weights / weights.max()
    totals, squares = np.bincount(labels, shares), np.bincount(labels, shares**2)
    return np.log(np.divide(totals**2, squares, out=np.ones(len(totals)), where=squares > 0))


def _logit_terms(parameters: Array, features: Array) -> tuple[Array, Array]:
    """Each class's gain and shift, from its log size and log weight."""
    (log_gain, beta, tau, omega), (log_sizes, log_weights) = parameters, features
    return np.exp(log_gain - beta * log_sizes), omega * log_weights - tau * log_sizes


def _overreach(logits: Array, is_lone: Array, is_present: Array, log_weights: Array) -> Array:
    """A class of one sample is never held out. By how much does it take too many of the others'?"""
    margins = logits[:, is_lone] - logits[:, is_present & ~is_lone].max(axis=1, keepdims=True)
    allowed = _FALSE_ALARMS * softmax(log_weights[is_present])[is_lone[is_present]]
    pairs = zip(margins.T, allowed, strict=True)
    return np.clip([np.quantile(m, 1 - share, method="weibull") for m, share in pairs], 0, None)
