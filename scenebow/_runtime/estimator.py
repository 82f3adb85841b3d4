"""The base of every estimator: versioned pickles, and fits that succeed whole or not at all."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._loops.arrays import Array

PICKLE_FORMAT = 3


class LaterFormatError(ValueError):
    """The estimator was stored by a later release."""


class Estimator(BaseEstimator):
    """A change to what an estimator stores raises the format, and migrates in `__setstate__`."""

    # What earlier formats lack, with the values that keep their behaviour.
    _added_in_format_2: ClassVar[dict[str, Any]] = {}
    _added_in_format_3: ClassVar[dict[str, Any]] = {}

    @abstractmethod
    def _check_params(self) -> None:
        """Raise for an invalid parameter."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_pickle_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored_format = state.pop("_pickle_format")
        if stored_format > PICKLE_FORMAT:
            raise LaterFormatError(
                f"This {type(self).__name__} was stored in format {stored_format}, by a later "
                f"scenebow than this one, which reads up to {PICKLE_FORMAT}. Upgrade scenebow."
            )
        state = self._from_format_1(state) if stored_format == 1 else state
        super().__setstate__(self._from_format_2(state) if stored_format <= 2 else state)

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        return self._added_in_format_2 | state

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        return self._added_in_format_3 | state


class PictureStep(Estimator):
    """A step that takes one item for each picture, and not a matrix."""

    @abstractmethod
    def _feature_names(self) -> list[str]:
        """Name the columns, or a descriptor's values."""

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the output's columns; for an extractor, the values of a descriptor.

        Parameters
        ----------
        input_features : ignored
            Pictures have no columns.

        Returns
        -------
        ndarray of str
            The names, in order.
        """
        self._check_params()
        return np.array(self._feature_names(), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class StatelessStep(PictureStep):
    """One that reads pictures and learns nothing."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn.

        Parameters
        ----------
        X, y : ignored
            Present for pipelines.

        Returns
        -------
        self
            The transformer.
        """
        self._fit_settings()
        return self

    def _fit_settings(self) -> None:
        self._check_params()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string = False, True
        return tags


@contextmanager
def restored_on_failure(*estimators: Any) -> Iterator[None]:
    """Put every attribute back if the block raises, or is interrupted."""
    states = [dict(vars(estimator)) for estimator in estimators]
    try:
        yield
    except BaseException:
        for estimator, state in zip(estimators, states, strict=True):
            estimator.__dict__ = state
        raise
