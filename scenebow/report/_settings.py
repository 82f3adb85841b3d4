"""A model's settings, as text that gives no folder away."""

import os
import textwrap
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._runtime.pipelines import steps_of
from .._runtime.settings import RUNNING_PARAMS

_LONGEST = 100


def settings_of(model: Any) -> list[tuple[str, str]]:
    """The kind of each step, and of all that it holds, with its parameters."""
    return [line for step in steps_of(model) for line in _lines(step)]


def _lines(estimator: Any) -> list[tuple[str, str]]:
    params = estimator.get_params(deep=False) if isinstance(estimator, BaseEstimator) else {}
    shown, inner = [], []
    for name, value in params.items():
        held = _estimators_in(value)
        inner += [line for each in held for line in _lines(each)]
        if not held and (name not in RUNNING_PARAMS or name == "random_state"):
            shown.append(f"{name}={_text(value)}")
    return [(type(estimator).__name__, ", ".join(shown)), *inner]


def _estimators_in(value: Any) -> list[BaseEstimator]:
    if isinstance(value, list | tuple):
        return [found for item in value for found in _estimators_in(item)]
    return [value] if isinstance(value, BaseEstimator) else []


def _text(value: Any) -> str:
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isabs(value)):
        return repr(os.path.basename(os.path.normpath(value)))
    if isinstance(value, np.ndarray):
        return f"array of shape {value.shape}"
    if callable(value):
        function = getattr(value, "func", value)  # of a functools.partial
        return getattr(function, "__name__", type(function).__name__)
    return textwrap.shorten(repr(value), _LONGEST, placeholder=" …")
