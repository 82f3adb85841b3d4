"""How likely each label is to be wrong, judged by all the other rows.

Leave-one-out ridge regression and the neighbours' votes give each row's class probabilities p. A
label is taken to be replaced, at an unknown rate, by any other. The rate and the calibration of p
are fitted together, and Bayes's rule does the rest. A second round discounts the doubtful labels.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from .._codebooks.words import blocks
from .._loops.arrays import Array, Floats, Indices
from .._runtime.threads import single_threaded_blas
from .._solvers.embedding import sample_of
from .spreading import N_COMPONENTS, neighbour_graph

N_COORDINATES = 512
_N_ROUNDS = 2
_LEAST_VOTE = 0.03
_MOST_FITTED = 3000  # rows, for five parameters
# The prior on: the rate's log-odds; the logarithms of the gains of scores and votes; and β and τ
# for a class's size, as in the SVM's calibration.
_MEANS = np.array([logit(0.02), 2, -0.5, 0, 0])
_DEVIATIONS = np.array([1, 1, 1, 0.2, 1])


class Judgement(NamedTuple):
    """Each row's class probabilities, without its own label; and the rate of wrong labels."""

    probabilities: Floats
    rate: float

    def doubts(self, rows: Indices, labels: Indices) -> Array:
        """The probability that each of these labels is wrong for its row."""
        right, wrong = self.likelihoods(rows, labels)
        return wrong / (right + wrong)

    def likelihoods(self, rows: Indices, labels: Indices) -> tuple[Array, Array]:
        """The probabilities of getting these labels rightly, and wrongly."""
        own, n_others = (
            self.probabilities[rows, labels].astype(float),
            self.probabilities.shape[1] - 1,
        )
        return (1 - self.rate) * own, self.rate * (1 - own) / n_others


def judge_labels(
    points: Floats, labels: Indices, is_trusted: Array, n_classes: int, n_jobs: Any, title: Any
) -> Judgement:
    """Rows that are not trusted are judged too, but say nothing of others."""
    graph = neighbour_graph(points[:, :N_COMPONENTS], n_jobs, title)
    sizes = np.bincount(labels, is_trusted, n_classes).clip(1)
    log_sizes = (np.log(sizes) - np.log(sizes).mean()).astype(np.float32)
    checkable = np.flatnonzero(is_trusted & (sizes[labels] > 1))
    fitted, rows = checkable[sample_of(len(checkable), _MOST_FITTED)], np.arange(len(labels))
    weights = is_trusted.astype(np.float32)
    for _ in range(_N_ROUNDS):
        targets = np.zeros((len(labels), n_classes), np.float32)
        targets[rows, labels] = 1
        evidence = _held_out_ridge(points, targets, weights), _log_votes(graph, targets, weights)
        with single_threaded_blas():
            parameters = _fit([each[fitted] for each in evidence], labels[fitted], log_sizes)
        found = _judged(parameters, evidence, log_sizes)
        weights[checkable] = (1 - found.doubts(checkable, labels[checkable])).clip(1e-3)
    return found


def _held_out_ridge(points: Floats, targets: Floats, weights: Floats) -> Floats:
    """Each row's prediction by the weighted ridge regression on all the others, in closed form."""
    total = max(float(weights.sum()), 1)
    mean, shares = weights @ points / total, weights @ targets / total
    parts = list(blocks(len(points), 0, 8192))
    scatter, moments = np.zeros((len(mean), len(mean))), np.zeros((len(mean), len(shares)))
    for part in parts:
        centred = points[part] - mean
        weighted = centred.T * weights[part]
        scatter += weighted @ centred
        moments += weighted @ targets[part]
    ridge = np.trace(scatter) / total or 1  # as the SVM's "scale"
    inverse = np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
    coef, inverse = (inverse @ moments).astype(np.float32), inverse.astype(np.float32)
    scores = np.empty_like(targets)
    for part in parts:
        centred = points[part] - mean
        own = np.einsum("ij,ij->i", centred @ inverse, centred) + 1 / total
        leverages = (own * weights[part]).clip(max=0.999)[:, None]
        scores[part] = (centred @ coef + shares - leverages * targets[part]) / (1 - leverages)
    return scores


def _log_votes(graph: Any, targets: Floats, weights: Floats) -> Floats:
    votes = graph @ (targets * weights[:, None]) / np.sqrt((weights @ targets).clip(1e-3))
    return np.log(votes / votes.sum(axis=1, keepdims=True).clip(1e-9) + _LEAST_VOTE)


def _judged(parameters: Array, evidence: Any, log_sizes: Array) -> Judgement:
    (log_odds, *log_gains, beta, tau), (scores, votes) = parameters.tolist(), evidence
    score_gain, vote_gain = np.exp(log_gains).tolist()
    logits = (score_gain * scores + vote_gain * votes) * np.exp(-beta * log_sizes)
    return Judgement(softmax(logits + tau * log_sizes, axis=1), float(expit(log_odds)))


def _fit(evidence: list[Floats], labels: Indices, log_sizes: Array) -> Array:
    exact, rows = [each.astype(float) for each in evidence], np.arange(len(labels))
    log_sizes = log_sizes.astype(float)

    def neg_log_posterior(parameters: Array) -> float:
        right, wrong = _judged(parameters, exact, log_sizes).likelihoods(rows, labels)
        return np.sum(((parameters - _MEANS) / _DEVIATIONS) ** 2) / 2 - np.log(right + wrong).sum()

    bounds = list(zip(_MEANS - 4 * _DEVIATIONS, _MEANS + 4 * _DEVIATIONS, strict=True))
    return minimize(neg_log_posterior, _MEANS, bounds=bounds, tol=1e-6).x
