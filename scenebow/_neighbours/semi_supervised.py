"""A linear model from labelled and unlabelled rows.

The *teacher* is the SVM of the labelled rows, and the *student* that of labels and guesses. The
model is a weighted sum of the two. Labelled rows that were held out of the teacher, the spreading
and the student decide the weights, and so how far the guesses are trusted.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from .._loops.arrays import Array, Indices
from .._runtime.progress import with_progress
from .._runtime.threads import single_threaded_blas
from .._solvers.calibration import Calibration, by_class, fit_calibration
from .._solvers.embedding import PrincipalAxes, sample_of
from .._solvers.folds import balanced, held_out_folds, held_out_weights
from .._solvers.linear_svm import LocalTrainer
from .._solvers.trainer import Fit, Settings, Trainer
from .._solvers.validation import Model, validate
from .blending import HeldOut, blend_weights
from .guessing import Guesser
from .spreading import N_COMPONENTS, neighbour_graph

_MOST_GUESSED, _GUESSED_A_CLASS = 5000, 30  # the student's rows; the graph has all the others too
_NO_ROWS = np.empty(0, np.int64)


def fit_semi_supervised(
    X: Any,
    labels: Indices,
    weights: Array,
    settings: Settings,
    lams: Callable[[float], list[float]],
    fixed_lam: float | None,
) -> Model:
    """Unlabelled rows have the label -1.

    `lams` gives the teacher's values of λ from that of ``"scale"``. The student has `fixed_lam` or
    its own ``"scale"``, since guesses are noisy labels.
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
    trainer = LocalTrainer(X, labels, np.ones(len(labels)), settings._replace(title=None))
    teacher = trainer.relabelled(labels, balanced(labels, known))
    validation = validate(teacher, lams(teacher.scale_lam), None)
    guesser = Guesser(teacher, validation, weights - known, graph, np.cumsum(is_node)[used] - 1)
    return _with_priors(_fit_both(guesser, fixed_lam, settings.title), np.bincount(labels, known))


def _fit_both(guesser: Guesser, fixed_lam: float | None, title: str | None) -> Model:
    teacher, (teacher_lam, labelled_folds, of_teacher) = guesser.teacher, guesser.validation
    student, *_, purity = guesser.without(_NO_ROWS)
    lam = fixed_lam or student.scale_lam
    guessed_folds = held_out_folds(student.labels, student.weights * (teacher.weights == 0))
    folds = [np.union1d(*f) for f in zip_longest(labelled_folds, guessed_folds, fillvalue=_NO_ROWS)]
    of_student, scores, spread_labels = _cross_validate(guesser, student, lam, folds, title)
    gains = 1 / np.array([of_student.temperature, of_teacher.temperature])
    held = np.concatenate([_NO_ROWS, *folds])
    counts = held_out_weights(labelled_folds, teacher.labels, teacher.weights)[held]
    logits = np.array([gain * by_class(each) for gain, each in zip(gains, scores, strict=True)])
    known = counts > 0
    checks = HeldOut(
        teacher.labels[held][known], counts[known], logits[:, known], spread_labels[known]
    )
    with single_threaded_blas():
        gains *= blend_weights(checks, guesser.sizes, purity)
    shares = gains / gains.sum()
    fit = _mixed(
        of_student.corrected(student.fit(lam, is_calibrated=True)),
        of_teacher.corrected(teacher.fit(teacher_lam, is_calibrated=True)),
        float(shares[0]),
    )
    # Sure guesses weigh more in training, but new pictures are like all of them.
    trainer = student.relabelled(student.labels, np.sign(student.weights))
    scores, priors = np.tensordot(shares, scores, 1), np.zeros(len(fit.intercept))
    return Model(fit, lam, float(1 / gains.sum()), trainer, folds, scores, priors)


def _cross_validate(
    guesser: Guesser, student: Trainer, lam: float, folds: list[Indices], title: str | None
) -> tuple[Calibration, Array, Indices]:
    """The student's calibration; and its scores, the teacher's and the graph's labels, held out."""
    by_student, by_graph = [], [_NO_ROWS]
    by_teacher = [guesser.validation.calibration.held_out_scores[:0]]
    for fold in with_progress(folds, len(folds), title, " folds"):
        guesses = guesser.without(fold)
        by_student.append(guesses.trainer.held_out_scores(lam, fold))
        by_teacher.append(guesses.teacher_scores[fold])
        by_graph.append(guesses.spread_labels[fold])
    with single_threaded_blas():
        calibration = fit_calibration(student, lam, folds, by_student)
    scores = calibration.applied_to(calibration.held_out_scores), np.vstack(by_teacher)
    return calibration, np.array(scores), np.concatenate(by_graph)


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
