"""Looking inside a fitted model."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .estimator import Estimator

_KNOWN_PACKAGES = ("scenebow", "sklearn", "imblearn")
_METHODS = {
    "transform",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
}


def is_custom(estimator: Any) -> bool:
    """Whether it transforms or predicts by code that we do not know, such as a user's subclass."""
    return any(
        kind.__module__.partition(".")[0] not in _KNOWN_PACKAGES and _METHODS & vars(kind).keys()
        for kind in type(estimator).__mro__
    )


def steps_of(model: Any) -> list[Any]:
    """The estimators that a new picture passes through, with searches and pipelines opened up."""
    if is_custom(model):
        return [model]
    if isinstance(model, FrozenEstimator):
        return steps_of(model.estimator)
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    if isinstance(model, Pipeline):
        return steps_in(model)
    return [] if isinstance(model, str | None) else [model]


def steps_in(pipeline: Pipeline) -> list[Any]:
    """Like `steps_of`, and also for a custom pipeline. A resampler acts only during `fit`."""
    steps = (step for _, step in pipeline.steps)
    kept = (s for s in steps if hasattr(s, "transform") or not hasattr(s, "fit_resample"))
    return [inner for step in kept for inner in steps_of(step)]


def set_everywhere[Model](model: Model, **params: Any) -> Model:
    """Set these parameters, in place, on every estimator in the model that has them."""
    if isinstance(model, list | tuple):
        for item in model:
            set_everywhere(item, **params)
    elif isinstance(model, BaseEstimator):
        own = model.get_params(deep=False)
        # scikit-learn's own `verbose` prints to standard output.
        has_bars = isinstance(model, Estimator) and not isinstance(model, Pipeline)
        for name, value in params.items():
            if name in own and (name != "verbose" or has_bars):
                setattr(model, name, value)
        set_everywhere([*own.values(), getattr(model, "best_estimator_", None)], **params)
    return model
