"""Cross-validation inside a fit: it chooses λ, and calibrates the scores."""

from collections.abc import Sequence
from typing import NamedTuple

from .._loops.arrays import Array, Indices
from .._runtime.progress import with_progress
from .._runtime.threads import single_threaded_blas
from .calibration import Calibration, fit_calibration
from .folds import held_out_folds
from .trainer import Fit, Trainer

AUTO_LAMS = (1 / 16, 1 / 2, 2, 8)  # times "scale"; noisier labels need larger values
_MIN_IMPROVEMENT = 0.5  # in log-likelihood, to prefer a larger λ


class Validation(NamedTuple):
    """A value of λ, with its folds and the calibration fitted to their held-out scores."""

    lam: float
    folds: list[Indices]
    calibration: Calibration


class Model(NamedTuple):
    """Trained SVMs, with what probabilities and novelty detection need."""

    fit: Fit
    lam: float
    temperature: float
    trainer: Trainer
    folds: list[Indices]
    held_out_scores: Array  # in fold order
    priors: Array  # the part of the intercepts that the classes' weights give


def fit_validated(
    trainer: Trainer, lams: Sequence[float], corrects: bool, title: str | None
) -> Model:
    """Train with the best of `lams`. If it `corrects`, the scores allow for the classes' sizes."""
    lam, folds, calibration = validate(trainer, lams, title)
    fit, scores = trainer.fit(lam, is_calibrated=True), calibration.held_out_scores
    if corrects:
        fit, scores = calibration.corrected(fit), calibration.applied_to(scores)
    priors = corrects * calibration.prior_offsets
    return Model(fit, lam, calibration.temperature, trainer, folds, scores, priors)


def validate(trainer: Trainer, lams: Sequence[float], title: str | None) -> Validation:
    """Try `lams` in order until the held-out log-likelihood stops improving; return the best."""
    folds, tried = held_out_folds(trainer.labels, trainer.weights), list[Validation]()
    for lam in lams:
        shown = with_progress(folds, len(folds), title, " folds")
        scores = [trainer.held_out_scores(lam, fold) for fold in shown]
        with single_threaded_blas():
            calibration = fit_calibration(trainer, lam, folds, scores)
        if tried and calibration.loss > tried[-1].calibration.loss - _MIN_IMPROVEMENT:
            break
        tried.append(Validation(lam, folds, calibration))
    return tried[-1]
