"""A pipeline whose fit succeeds whole or changes nothing, and that predicts in flat memory."""

import warnings
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.metrics import accuracy_score
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ._extraction.extractor import Extractor
from ._pictures.collection import iter_sources
from ._pictures.errors import INPUT_ERRORS
from ._pictures.probes import dark_probes, textured_probes
from ._runtime.cluster import is_bag, on_client
from ._runtime.estimator import Estimator, restored_on_failure
from ._runtime.labels import check_labels, warn_of_lookalikes, warn_of_unknown
from ._runtime.memory import check_room
from ._runtime.pipelines import steps_in, steps_of
from ._transformers.stages import Stages
from ._transformers.whole_picture import PictureTransformer
from .exceptions import BlankPictureWarning
from .svm import OneVsAllSVM


def _pipeline_has(method: str) -> Any:
    return available_if(lambda pipeline: hasattr(super(ScenePipeline, pipeline), method))


def takes_pictures(model: Any) -> bool:
    """Whether the model starts with one of scenebow's steps for pictures."""
    first = next(iter(steps_in(model) if isinstance(model, Pipeline) else steps_of(model)), None)
    if isinstance(first, Pipeline):
        return takes_pictures(first)
    if isinstance(first, FeatureUnion):
        return any(takes_pictures(branch) for _, branch in first.transformer_list)
    return isinstance(first, Extractor | PictureTransformer)


def _joined(parts: list[Any]) -> Any:
    """One result from those of consecutive parts, in the same form."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, list):  # of an array for each output, or else of labels
        is_by_output = np.ndim(first[0]) == 2
        return list(map(_joined, zip(*parts, strict=True)) if is_by_output else chain(*parts))  # type: ignore[arg-type]
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat(parts, ignore_index=True)
    return sparse.vstack(parts, first.format) if sparse.issparse(first) else np.concatenate(parts)


class ScenePipeline(Estimator, Pipeline):
    """scikit-learn's ``Pipeline``, safe to fit and in flat memory. The presets are of this class.

    Before any picture is encoded, it checks the parameters of all scenebow's steps, and the
    labels. If a fit fails or is interrupted, every step goes back to what it was, so that a new
    codebook never sits before an old classifier.

    It predicts and scores a few pictures at a time, so it never holds all their rows, unless a step
    before the last is your own code or gives tables. If it ends in a `OneVsAllSVM` with
    ``novelty``, it passes noise, dark frames and text as ``outliers``.

    Parameters
    ----------
    steps : list of (str, estimator)
        The steps, with their names.
    transform_input, memory, verbose
        As in ``sklearn.pipeline.Pipeline``.

    Examples
    --------
    >>> from scenebow import OneVsAllSVM, ScenePipeline, TinyImageTransformer
    >>> model = ScenePipeline([("tiny", TinyImageTransformer()), ("svm", OneVsAllSVM(lam=0))])
    >>> try:
    ...     model.fit(["never read.jpg", "nor this.jpg"], ["coast", "forest"])
    ... except ValueError as error:
    ...     print(error)
    lam must be a positive number or 'scale' or 'auto'; got 0.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit every step, or none.

        Parameters
        ----------
        X : sequence
            What the first step takes.
        y : array-like of shape (n_pictures,), optional
            The labels.
        **params
            For the steps, as in ``Pipeline.fit``.

        Returns
        -------
        self
            The fitted pipeline.
        """
        with self._fitting(X, y, params) as (X, y):
            return super().fit(X, y, **self._outlier_param() | params)

    @_pipeline_has("fit_transform")
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Like `fit`, and return the last step's output for `X`."""
        with self._fitting(X, y, params) as (X, y):
            return super().fit_transform(X, y, **params)

    @_pipeline_has("fit_predict")
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Like `fit`, and return the last step's labels for `X`."""
        with self._fitting(X, y, params) as (X, y):
            return super().fit_predict(X, y, **params)

    @_pipeline_has("predict")
    def predict(self, X: Any, **params: Any) -> Any:
        """Label each picture, as ``Pipeline.predict`` does."""
        return self._in_parts("predict", X, params)

    @_pipeline_has("predict_proba")
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Give each picture a probability for each class."""
        return self._in_parts("predict_proba", X, params)

    @_pipeline_has("predict_log_proba")
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """The logarithms of `predict_proba`."""
        return self._in_parts("predict_log_proba", X, params)

    @_pipeline_has("decision_function")
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Give each picture a score for each class."""
        return self._in_parts("decision_function", X, params)

    @_pipeline_has("score_samples")
    def score_samples(self, X: Any) -> Any:
        """Tell how familiar each picture is. Below `offset_` is unfamiliar."""
        return self._in_parts("score_samples", X, {})

    @property
    def offset_(self) -> float:
        """The last step's threshold for `score_samples`."""
        return self.steps[-1][1].offset_

    @_pipeline_has("score")
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """The last step's score, which for a classifier is the share of right labels."""
        last, y = self.steps[-1][1], on_client(y)
        if params or getattr(type(last), "score", None) not in (
            ClassifierMixin.score,
            OneVsAllSVM.score,
        ):
            return super().score(X, y, sample_weight, **params)
        if isinstance(last, OneVsAllSVM):
            y, sample_weight = last._scored_labels(y, sample_weight)
        else:
            check_labels(y, allow_columns=True)
            warn_of_unknown(y, self)
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def _in_parts(self, method: str, X: Any, params: dict[str, Any]) -> Any:
        stages = Stages.of(steps_in(self))
        if params or not stages.can_stream:
            return getattr(super(), method)(X, **params)
        check_is_fitted(self)
        return _joined(stages.ask(method, X))

    @contextmanager
    def _fitting(self, X: Any, y: Any, params: dict[str, Any]) -> Iterator[Any]:
        """Check all that is quick to check, and yield `X` and `y` as the steps get them."""
        self._check_params()
        if takes_pictures(self) and not (isinstance(X, Sized) or is_bag(X)):
            X = list(iter_sources(X))  # to count them
        y = self._checked_labels(X, on_client(y), params)
        self._check_room(X, y)
        with restored_on_failure(self, *self._estimators()):
            yield X, y

    def _check_room(self, X: Any, y: Any) -> None:
        """An encoder counts its rows. With many classes, the SVMs are as large again."""
        extractor, rows, between, last = Stages.of(steps_in(self))
        if rows is None or between or not isinstance(last, OneVsAllSVM) or is_bag(X):
            return
        n_classes = len(set(np.ravel(last._read_labels(y)[0]).tolist()))
        width = rows._planned_width(extractor._describer().width if extractor else None)
        check_room(len(y), width, n_classes * (1 + last.novelty))  # weights, and class means

    def _last_step(self) -> tuple[str, Any]:
        """The last step inside any inner pipelines, after the prefix of its parameters."""
        prefix, last = "", self
        while isinstance(last, Pipeline) and last.steps:
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        return prefix, last

    def _outlier_param(self) -> dict[str, Any]:
        """The probes' rows are made when the SVM asks, since only then are the steps fitted."""
        prefix, last = self._last_step()
        if not (isinstance(last, OneVsAllSVM) and last.novelty and takes_pictures(self)):
            return {}
        if get_config()["enable_metadata_routing"]:
            prefix, is_taken = "", last.get_metadata_routing().consumes("fit", ["outliers"])
        else:
            is_taken = has_fit_parameter(last, "outliers")  # a subclass's fit may lack it
        return {f"{prefix}outliers": self._probe_rows} if is_taken else {}

    def _probe_rows(self) -> Any:
        with warnings.catch_warnings(action="ignore", category=BlankPictureWarning):
            # A user's own extractor may refuse some, as keypoint detectors do flat pictures.
            for pictures in (textured_probes() + dark_probes(), textured_probes()):
                with suppress(*INPUT_ERRORS):
                    return reduce(lambda X, step: step.transform(X), steps_in(self)[:-1], pictures)
        return None

    def _estimators(self) -> list[BaseEstimator]:
        return [value for value in self.get_params().values() if isinstance(value, BaseEstimator)]

    def _check_params(self) -> None:
        for estimator in self._estimators():
            if isinstance(estimator, Estimator):
                estimator._check_params()

    def _checked_labels(self, X: Any, y: Any, params: dict[str, Any]) -> Any:
        """The labels. An encoder that reads them gets None for all that are missing."""
        if not (self.steps and is_classifier(self)):
            return y
        if y is None:
            raise ValueError("A classifier requires y to be passed, but the target y is None.")
        if isinstance(X, Sized) and not isinstance(X, str | bytes):
            check_consistent_length(X, y)
        prefix, classifier = self._last_step()
        if not isinstance(classifier, OneVsAllSVM):
            check_labels(y, allow_columns=True)
            if np.ndim(y) == 1:
                warn_of_lookalikes(list(dict.fromkeys(np.asarray(y).tolist())))
            return y
        filled, is_missing = classifier._read_labels(y)
        filled = column_or_1d(filled)
        classifier._check_targets(filled, is_missing, params.get(f"{prefix}sample_weight"))
        if is_missing is None or not any(getattr(s, "nuisance", 0) for s in self._estimators()):
            return y
        return np.where(is_missing, None, filled.astype(object))
