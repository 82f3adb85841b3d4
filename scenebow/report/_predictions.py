"""Labels and confidences from any classifier, with each picture encoded once."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils import column_or_1d

from .._loops.arrays import Array
from .._pictures.collection import numeric_shape
from .._runtime.pipelines import steps_of
from .._transformers.stages import Stages


class Predictions(NamedTuple):
    """Each picture's label, and the model's confidence in it."""

    labels: Array
    confidence: Array
    kind: str | None  # "predict_proba" or "decision_function"; None if there is no confidence


def predict_once(model: Any, X: Any) -> Predictions:
    """It works through parts, where the model allows that."""
    stages = Stages.of(steps_of(model))
    has_steps = stages.rows is not None or bool(stages.transformers)
    parts = [_predict(stages.last, part, has_steps) for part in stages.parts(X)]
    labels, confidence, kinds = zip(*parts, strict=True)
    return Predictions(np.concatenate(labels), np.concatenate(confidence), kinds[0])


def _predict(classifier: Any, X: Any, has_steps: bool) -> Predictions:
    # A classifier that wraps whole pipelines encodes the pictures anew for each question.
    encodes = not (has_steps and (len(numeric_shape(X)) == 2 or hasattr(X, "nnz")))
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(classifier, name)]
    thresholded = isinstance(classifier, FixedThresholdClassifier | TunedThresholdClassifierCV)
    if not methods or (encodes and thresholded):
        labels = _labels(classifier, X)
        return Predictions(labels, np.zeros(len(labels)), None)
    predicted = None if encodes else _labels(classifier, X)
    scores, classes = np.asarray(getattr(classifier, methods[0])(X)), classifier.classes_
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    labels = classes[scores.argmax(axis=1)] if predicted is None else predicted
    if scores.shape[1] != len(classes):  # scores for pairs of classes
        return Predictions(labels, np.zeros(len(labels)), None)
    return Predictions(labels, scores[labels[:, None] == classes], methods[0])


def _labels(classifier: Any, X: Any) -> Array:
    return column_or_1d(classifier.predict(X))
