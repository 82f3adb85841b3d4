"""A linear model from labelled and unlabelled rows.

The *teacher* is the SVM of the labelled rows, and the *student* that of labels and guesses. The
model is a weighted sum of the two. Labelled rows that were held out of the teacher, the spreading
and the student decide the weights, and so how far the guesses are trusted.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logit

from .._loops.arrays import Array, Indices
from .._runtime.progress import with_progress
from .._runtime.threads import single_threaded_blas
from .._solvers.calibration import by_class, fit_calibration, student_t_penalty
from .._solvers.folds import balanced, held_out_folds, held_out_weights
from .._solvers.linear_svm import Fit, Settings, Trainer
from .._solvers.validation import Model, validate
from .embedding import PrincipalAxes, sample_of
from .guessing import Guesser
from .spreading import N_COMPONENTS, neighbour_graph

_MOST_GUESSED, _GUESSED_A_CLASS = 5000, 30  # the student's rows; the graph has all the others too
# The prior on the student's and the teacher's weights, which was measured on the presets' rows.
_TEACHER_SHARE, _HALFWAY = 0.6, 4  # half of that share at this many held-out labels a class
_SKILL_RATIOS = 0.6, 0.85  # the graph's right answers over the teacher's, beyond chance
_PSEUDO_COUNT = 3
_LOG_SCALES = np.array([0.3, 0.6])
_GAIN_A_LOG_ODDS = 0.25  # the student's weight, if no label can be held out
_NO_ROWS = np.empty(0, np.int64)


def fit_semi_supervised(
    X: Any,
    labels: Indices,
    weights: Array,
    settings: Settings,
    lams: Callable[[float], list[float]],
) -> tuple[Any, Model]:
    """Return the rows that were trained on, and the model. Unlabelled rows have the label -1.

    `lams` gives the values of λ to try, from the value of ``"scale"``.
    """
    is_labelled, is_node = labels >= 0, (labels >= 0) | (weights > 0)
    points = PrincipalAxes.of(X, N_COMPONENTS).project(X)[is_node]
    graph = neighbour_graph(points, settings.n_jobs, settings.title and "Finding neighbours")
    unlabelled = np.flatnonzero(is_node & ~is_labelled)
    most = max(_MOST_GUESSED, _GUESSED_A_CLASS * int(labels.max() + 1))
    used = np.union1d(np.flatnonzero(is_labelled), unlabelled[sample_of(len(unlabelled), most)])
    if len(used) < len(labels):
        X, labels, weights, is_labelled = X[used], labels[used], weights[used], is_labelled[used]
    labels, known = labels.clip(0), weights * is_labelled
    trainer = Trainer(X, labels, np.ones(len(labels)), settings._replace(title=None))
    teacher = trainer.relabelled(labels, balanced(labels, known))
    validation = validate(teacher, lams(teacher.scale_lam), None)
    guesser = Guesser(teacher, validation, weights - known, graph, np.cumsum(is_node)[used] - 1)
    model = _fit_both(guesser, lams, settings.title)
    return X, _with_priors(model, np.bincount(labels, known))


def _fit_both(guesser: Guesser, lams: Callable[[float], list[float]], title: str | None) -> Model:
    teacher, (teacher_lam, labelled_folds, taught) = guesser.teacher, guesser.validation
    student, *_, purity = guesser.without(_NO_ROWS)
    choices = lams(student.scale_lam)
    lam = student.scale_lam if choices[1:] else choices[0]  # guesses are noisy labels
    guessed_folds = held_out_folds(student.labels, student.weights * (teacher.weights == 0))
    folds = [np.union1d(*f) for f in zip_longest(labelled_folds, guessed_folds, fillvalue=_NO_ROWS)]
    by_student, by_teacher, by_graph = [], [taught.held_out_scores[:0]], []
    for fold in with_progress(folds, len(folds), title, " folds"):
        trainer, scores, spread_labels, _ = guesser.without(fold)
        by_student.append(trainer.held_out_scores(lam, fold))
        by_teacher.append(scores[fold])
        by_graph.append(spread_labels[fold])
    with single_threaded_blas():
        learned = fit_calibration(student, lam, folds, by_student)
    scores = np.array([learned.applied_to(learned.held_out_scores), np.vstack(by_teacher)])
    gains = 1 / np.array([learned.temperature, taught.temperature])
    if labelled_folds:
        held = np.concatenate(folds)
        counts = held_out_weights(labelled_folds, teacher.labels, teacher.weights)[held]
        logits = [gain * by_class(s[counts > 0]) for gain, s in zip(gains, scores, strict=True)]
        known = teacher.labels[held][counts > 0], counts[counts > 0]
        answers = np.concatenate(by_graph)[counts > 0], logits[1].argmax(axis=1)
        share = _prior_share(guesser.labels_a_class, answers, *known)
        gains *= _fit_weights(np.array(logits), *known, share)
    else:
        odds = logit(min(purity, 0.99)) + np.log(np.count_nonzero(teacher.weights) - 1)
        gains *= np.clip(_GAIN_A_LOG_ODDS * odds, 0.1, 1), 0
    shares = gains / gains.sum()
    first, second = student.fit(lam, True), teacher.fit(teacher_lam, True)
    fit = _mixed(learned.corrected(first), taught.corrected(second), float(shares[0]))
    # Sure guesses weigh more in training, but new pictures are like all of them.
    trainer = student.relabelled(student.labels, np.sign(student.weights))
    scores, priors = np.tensordot(shares, scores, 1), np.zeros(len(learned.scales))
    return Model(fit, lam, float(1 / gains.sum()), trainer, folds, scores, priors)


def _prior_share(labels_a_class: float, answers: Any, labels: Indices, counts: Array) -> float:
    """The student's weight a priori. It falls to nothing if neighbours seldom share a class."""
    chance = 1 / len(np.unique(labels))
    graph, teacher = (max(counts @ ((each == labels) - chance), 0) for each in answers)
    trust = np.interp((graph + _PSEUDO_COUNT) / (teacher + _PSEUDO_COUNT), _SKILL_RATIOS, (0, 1))
    share = 1 - _TEACHER_SHARE * (labels_a_class - 1) / (labels_a_class - 1 + _HALFWAY)
    return float(np.clip(trust * share, 0.02, 0.98))


def _fit_weights(logits: Array, labels: Indices, counts: Array, share: float) -> Array:
    """The maximum a posteriori weights of the student's and the teacher's held-out `logits`."""
    prior, smoothing = np.log([share, 1 - share]), 1 / (counts.sum() + 2)
    is_present = np.bincount(labels, minlength=logits.shape[2]) > 0
    targets = np.tile(smoothing * is_present / is_present.sum(), (len(labels), 1))
    targets[np.arange(len(labels)), labels] += 1 - smoothing

    def neg_log_posterior(logs: Array) -> tuple[float, Array]:
        predicted = log_softmax(np.tensordot(np.exp(logs), logits, 1), axis=1)
        slopes = np.tensordot(logits, counts[:, None] * (np.exp(predicted) - targets), 2)
        penalty, penalty_slopes = student_t_penalty(logs - prior, _LOG_SCALES)
        loss = -counts @ (targets * predicted).sum(axis=1) + penalty.sum()
        return loss, np.exp(logs) * slopes + penalty_slopes

    with single_threaded_blas():
        return np.exp(minimize(neg_log_posterior, prior, jac=True, bounds=[(-8, 3)] * 2).x)


def _mixed(first: Fit, second: Fit, share: float) -> Fit:
    """The weighted mean, with this `share` for the first."""
    return Fit(
        share * first.coef + (1 - share) * second.coef,
        share * first.intercept + (1 - share) * second.intercept,
        max(first.passes, second.passes),
        first.converged and second.converged,
    )


def _with_priors(model: Model, totals: Array) -> Model:
    """Both SVMs count all classes alike. This gives each class its labelled rows' share."""
    priors = model.temperature * np.log(np.where(totals > 0, totals / totals.max(), 1))
    priors = np.diff(priors) / 2 if len(priors) == 2 else priors
    fit = model.fit._replace(intercept=model.fit.intercept + priors)
    return model._replace(fit=fit, held_out_scores=model.held_out_scores + priors, priors=priors)
