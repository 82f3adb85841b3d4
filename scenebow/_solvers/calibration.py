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
from .folds import held_out_weights
from .trainer import Fit, Trainer

# Priors on the parameters, which dominate when there are few samples.
# They were measured on the presets' rows.
_MAX_GAIN = 13.0  # cap on the prior median of a
_GAIN_SCALE = 0.45  # of log a
_GAIN_DF = 4  # Student's t, heavy-tailed since other features need very different gains
_SEPARABLE_MEANS = np.array([0.28, 1, 1])  # of β, τ and ω
_DEVIATIONS = np.array([0.1, 0.7, 0.5])
_HALF_LEARNED = 4  # class size at which half of the margin generalises to new samples
_FALSE_POSITIVES = 0.2  # rate allowed to a class of one sample, over its share of the weight
_ABSENT_LOGIT = -100.0  # for a class of zero weight


class Calibration(NamedTuple):
    """Each SVM's score becomes ``scale × score + offset``. Equal classes get 1 and 0."""

    scales: Array
    offsets: Array
    prior_offsets: Array  # the part of the offsets that the classes' weights give
    temperature: float
    held_out_scores: Array  # in fold order, shifted to the baselines of the full training set
    loss: float  # the negative log-likelihood of the held-out labels

    def applied_to(self, scores: Array) -> Array:
        """The corrected scores."""
        return self.scales * scores + self.offsets

    def corrected(self, fit: Fit) -> Fit:
        """The SVMs that give the corrected scores. Their weights are scaled in place."""
        fit.coef[:] *= self.scales[:, None].astype(fit.coef.dtype)
        return fit._replace(intercept=self.applied_to(fit.intercept))


def by_class(scores: Array) -> Array:
    """The scores with one column for each class: a binary score s becomes (-s, s)."""
    scores = (scores[:, None] if scores.ndim == 1 else scores).astype(np.float64, copy=False)
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def log_probabilities(scores: Array, temperature: float) -> Array:
    """The log-softmax of calibrated scores."""
    return log_softmax(by_class(scores) / temperature, axis=1)


def student_t_penalty(error: Any, scale: Any) -> tuple[Any, Any]:
    """The negative log-density of a prior on the logarithm of a gain, and its slope."""
    distance = error / scale
    slope = (_GAIN_DF + 1) * distance / (_GAIN_DF + distance**2) / scale
    return (_GAIN_DF + 1) / 2 * np.log1p(distance**2 / _GAIN_DF), slope


def fit_calibration(
    trainer: Trainer, lam: float, folds: list[Indices], scores: list[Array]
) -> Calibration:
    """Fit the maximum a posteriori calibration to each fold's held-out `scores`."""
    model = _LogitModel(trainer, lam, folds, [by_class(part) for part in scores])
    prior, is_present = model.prior_means(), np.bincount(trainer.labels, trainer.weights) > 0

    def neg_log_posterior(parameters: Array) -> tuple[float, Array]:
        loss, gradient = model.loss(parameters)
        penalty, slope = student_t_penalty(parameters[0] - prior[0], _GAIN_SCALE)
        others = parameters[1:] - prior[1:]
        gradient += np.r_[slope, others / _DEVIATIONS**2]
        return loss + penalty + np.sum((others / _DEVIATIONS) ** 2) / 2, gradient

    bounds = [(prior[0] - 12, prior[0] + 12), (-1, 1), (None, None), (None, None)]
    found = minimize(neg_log_posterior, prior, jac=True, bounds=bounds, tol=1e-5).x
    (gains, shifts), aligned = _logit_terms(found, model.stats), model.aligned_scores()
    is_single = is_present & (np.bincount(trainer.labels, trainer.weights > 0) == 1)
    if folds and is_single.any():
        logits = gains * aligned + shifts
        shifts[is_single] -= _excess(logits, is_single, is_present, model.stats.log_weights)
    shifts = np.where(is_present, shifts - shifts[is_present].mean(), _ABSENT_LOGIT)
    temperature = float(np.exp(-found[0]))
    terms = temperature * np.array([is_present * gains, shifts, model.stats.log_weights])
    if len(gains) == 2:
        aligned = np.diff(aligned) / 2
        terms = np.vstack([terms[:1].mean(axis=1), np.diff(terms[1:]) / 2])
    return Calibration(terms[0], terms[1], terms[2], temperature, aligned, model.loss(found)[0])


class _ClassStats(NamedTuple):
    """Statistics of each class, in the full training set or in one fold's training part."""

    log_sizes: Array  # relative to the geometric mean size
    log_weights: Array
    baselines: Array


class _LogitModel:
    """The held-out likelihood. Parameters are log a, for a class of typical size, β, τ and ω."""

    def __init__(
        self, trainer: Trainer, lam: float, folds: list[Indices], scores: list[Array]
    ) -> None:
        labels, weights = trainer.labels, trainer.weights
        self._trainer, self._shrinkage = trainer, trainer.shrinkage(lam)
        totals, sizes = np.bincount(labels, weights), _effective_sizes(labels, weights)
        self._typical_size = np.exp(np.log(sizes[totals > 0]).mean())
        self._log_weights = np.log(np.where(totals > 0, totals / totals.max(), 1))
        self._is_held_out = np.bincount(labels, weights > 0) > 1
        self._folds: list[tuple[Array, Indices, Array, _ClassStats]] = []
        self.stats = self._class_stats([])
        if not folds:
            return
        counts = held_out_weights(folds, labels, weights)
        by_fold = list(map(self._class_stats, folds))
        # Label smoothing, as in Platt scaling: a few right answers must not imply certainty.
        self._smoothing = 1 / (counts.sum() + 2)
        is_wrong = (totals > 0) & (np.c_[labels[np.concatenate(folds)]] != range(len(totals)))
        errors = [part - stats.baselines for part, stats in zip(scores, by_fold, strict=True)]
        mean_error = np.vstack(errors)[is_wrong].mean()
        for stats in (self.stats, *by_fold):
            stats.baselines[:] += mean_error
        for fold, part, stats in zip(folds, scores, by_fold, strict=True):
            self._folds.append((part, labels[fold], counts[fold], stats))

    def _class_stats(self, left_out: Any) -> _ClassStats:
        labels, weights = self._trainer.labels, self._trainer.weights.copy()
        weights[left_out] = 0
        totals, sizes = np.bincount(labels, weights), _effective_sizes(labels, weights)
        # A sample unlike all training samples scores the mean of the ±1 targets. Only
        # strong regularisation makes that a weighted mean.
        by_size, by_weight = sizes / sizes[totals > 0].sum(), totals / totals.sum()
        shares = self._shrinkage * by_size + (1 - self._shrinkage) * by_weight
        learned = self._shrinkage * sizes * (1 - by_size)  # the minority side limits an SVM
        unlearned = self._trainer.separability / (1 + learned / _HALF_LEARNED)
        baselines = 2 * shares * unlearned - 1
        return _ClassStats(np.log(sizes / self._typical_size), self._log_weights, baselines)

    def prior_means(self) -> Array:
        """The prior means of the parameters."""
        # Where classes overlap, the weights in the loss already correct for imbalance.
        beta, tau, omega = _SEPARABLE_MEANS * self._trainer.separability
        # New samples score lower with more features, and with stronger regularisation.
        gain = min(_MAX_GAIN, self._trainer.rows.width**0.25) / self._shrinkage
        if len(self._log_weights) == 2:  # their one score, and its baseline, count twice
            gain, tau = gain / 2, tau / 3
        return np.array([np.log(gain / self._typical_size**beta), beta, tau, omega])

    def aligned_scores(self) -> Array:
        """The held-out scores, shifted from each fold's baselines to the full training set's."""
        parts = [scores - stats.baselines for scores, _, _, stats in self._folds]
        return np.vstack([np.empty((0, len(self._log_weights))), *parts]) + self.stats.baselines

    def loss(self, parameters: Array) -> tuple[float, Array]:
        """The negative log-likelihood of the held-out labels, and its gradient."""
        loss, gradient = 0.0, np.zeros(4)
        for scores, labels, counts, stats in self._folds:
            gains, shifts = _logit_terms(parameters, stats)
            logits = scores * gains + shifts
            # Mask classes that are never held out, or their logits would be driven to -∞.
            logits[:, ~self._is_held_out] = logits.min() + _ABSENT_LOGIT
            logs, own = log_softmax(logits, axis=1), (np.arange(len(logits)), labels)
            smoothed = self._is_held_out * np.exp(stats.log_weights)
            smoothed *= self._smoothing / smoothed.sum()
            loss -= counts @ ((1 - self._smoothing) * logs[own] + logs @ smoothed)
            errors = np.exp(logs, out=logs)
            errors -= smoothed
            errors[own] -= 1 - self._smoothing
            by_shift = counts @ errors
            by_gain = gains * (counts @ (errors * scores) - by_shift * stats.baselines)
            by_size = -stats.log_sizes @ by_gain, -stats.log_sizes @ by_shift
            gradient += (by_gain.sum(), *by_size, stats.log_weights @ by_shift)
        return loss, gradient


def _effective_sizes(labels: Indices, weights: Array) -> Array:
    """Each class's effective sample size (Kish's), or 1 if it has no samples.

    Weights are capped at the class's geometric mean, so a heavy sample does not shrink the size.
    """
    labels, logs, n_classes = labels[weights > 0], np.log(weights[weights > 0]), labels.max() + 1
    typical = np.bincount(labels, logs)[labels] / np.bincount(labels)[labels]
    capped = np.exp(np.minimum(logs - typical, 0))
    totals, squares = (np.bincount(labels, capped**power, n_classes) for power in (1, 2))
    return np.divide(totals**2, squares, out=np.ones(n_classes), where=squares > 0)


def _logit_terms(parameters: Array, stats: _ClassStats) -> tuple[Array, Array]:
    """The gains and shifts: each class's logit is ``gain × score + shift``."""
    log_gain, beta, tau, omega = parameters
    gains = np.exp(log_gain - beta * stats.log_sizes)
    shifts = omega * stats.log_weights - tau * stats.log_sizes
    return gains, shifts - gains * stats.baselines


def _excess(logits: Array, is_single: Array, is_present: Array, log_weights: Array) -> Array:
    """How far to lower one-sample classes' logits (never held out) to limit false positives."""
    best_other = logits[:, is_present & ~is_single].max(axis=1, keepdims=True)
    margins = logits[:, is_single] - best_other
    allowed = _FALSE_POSITIVES * softmax(log_weights[is_present])[is_single[is_present]]
    pairs = zip(margins.T, allowed + 1 / len(margins), strict=True)  # always allow one
    return np.clip([np.quantile(m, 1 - share, method="weibull") for m, share in pairs], 0, None)
