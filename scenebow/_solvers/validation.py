"""Cross-validation inside a fit: it chooses λ, and calibrates the scores."""

from collections.abc import Sequence
from typing import NamedTuple

from .._loops.arrays import Indices
from .._runtime.progress import with_progress
from .._runtime.threads import single_threaded_blas
from .calibration import Calibration, fit_calibration
from .folds import held_out_folds
from .linear_svm import Trainer

AUTO_LAMS = (1 / 16, 1 / 2, 2, 8)  # times "scale"; the more labels are wrong, the later the best
_LEAST_GAIN = 0.5  # in log-likelihood, for which a stronger penalty is taken


class Validation(NamedTuple):
    """One λ, and how its models score samples that they never saw."""

    lam: float
    folds: list[Indices]
    calibration: Calibration


def validate(trainer: Trainer, lams: Sequence[float], title: str | None) -> Validation:
    """Try `lams` in turn, for as long as each makes the held-out labels likelier."""
    folds, tried = held_out_folds(trainer.labels, trainer.weights), list[Validation]()
    for lam in lams:
        shown = with_progress(folds, len(folds), title, " folds")
        scores = [trainer.held_out_scores(lam, fold) for fold in shown]
        with single_threaded_blas():
            calibration = fit_calibration(trainer, lam, folds, scores)
        if tried and calibration.loss > tried[-1].calibration.loss - _LEAST_GAIN:
            break
        tried.append(Validation(lam, folds, calibration))
    return tried[-1]
