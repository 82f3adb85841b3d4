"""How far to trust the student: the weights of its logits and the teacher's in the model."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logit

from .._loops.arrays import Array, Indices
from .._solvers.calibration import student_t_penalty

# The prior on the two weights, which was measured on the presets' rows.
_TEACHER_SHARE, _HALFWAY = 0.6, 4  # half of that share at this many held-out labels a class
_SKILL_RATIOS = 0.6, 0.85  # the graph's right answers over the teacher's, beyond chance
_PSEUDO_COUNT = 3
_LOG_SCALES = np.array([0.3, 0.6])
_GAIN_A_LOG_ODDS = 0.25  # the student's weight, if no label can be held out


class HeldOut(NamedTuple):
    """Labelled rows, and what each model said of them without their labels."""

    labels: Indices
    counts: Array
    logits: Array  # the student's, and the teacher's
    spread_labels: Indices


def blend_weights(held: HeldOut, sizes: Array, purity: float) -> Array:
    """The student's weight and the teacher's. `sizes` are the classes' numbers of labels."""
    # A class's only label is never held out. For those classes, the spread labels' purity decides.
    unchecked = float(np.mean(sizes == 1))
    held = held._replace(counts=held.counts * (1 - unchecked))
    weights = _fit(held, _prior_share(held, sizes))
    log_odds = logit(min(purity, 0.99)) + np.log(len(sizes) - 1)
    weights[0] *= np.clip(_GAIN_A_LOG_ODDS * log_odds, 0.1, 1) ** unchecked
    return weights


def _prior_share(held: HeldOut, sizes: Array) -> float:
    """The student's weight a priori. It falls to nothing if neighbours seldom share a class."""
    graph, teacher = (
        max(held.counts @ ((answers == held.labels) - 1 / len(sizes)), 0) + _PSEUDO_COUNT
        for answers in (held.spread_labels, held.logits[1].argmax(axis=1))
    )
    n_spare = np.exp(np.log(sizes).mean()) - 1
    share = 1 - _TEACHER_SHARE * n_spare / (n_spare + _HALFWAY)
    return float(np.clip(share * np.interp(graph / teacher, _SKILL_RATIOS, (0, 1)), 0.02, 0.98))


def _fit(held: HeldOut, share: float) -> Array:
    """The maximum a posteriori weights."""
    (labels, counts, logits, _), prior = held, np.log([share, 1 - share])
    smoothing, is_present = 1 / (counts.sum() + 2), np.isin(range(logits.shape[2]), labels)
    targets = np.tile(smoothing * is_present / max(is_present.sum(), 1), (len(labels), 1))
    targets[np.arange(len(labels)), labels] += 1 - smoothing

    def neg_log_posterior(logs: Array) -> tuple[float, Array]:
        predicted = log_softmax(np.tensordot(np.exp(logs), logits, 1), axis=1)
        slopes = np.tensordot(logits, counts[:, None] * (np.exp(predicted) - targets), 2)
        penalty, penalty_slopes = student_t_penalty(logs - prior, _LOG_SCALES)
        loss = -counts @ (targets * predicted).sum(axis=1) + penalty.sum()
        return loss, np.exp(logs) * slopes + penalty_slopes

    return np.exp(minimize(neg_log_posterior, prior, jac=True, bounds=[(-8, 3)] * 2).x)
