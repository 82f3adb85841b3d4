"""Checks of parameters, whose errors name the parameter, what it must be, and the value."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value; as in scikit-learn, it is both kinds of error."""


def require(valid: bool, name: str, expected: str, value: Any) -> None:
    """Raise unless `valid`."""
    if not valid:
        raise ParameterError(f"{name} must be {expected}; got {value!r}.")


def is_count(value: Any) -> bool:
    """Whether `value` is a whole number of at least 1."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def is_number(value: Any) -> bool:
    """Whether `value` is a finite number."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_filled_sequence(value: Any) -> bool:
    """Whether `value` is a list, tuple or array with something in it."""
    listed = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(listed, Sequence) and not isinstance(listed, str | bytes) and len(listed) > 0


def _is_among(value: Any, choices: tuple[str | None, ...]) -> bool:
    return (value is None or isinstance(value, str)) and value in choices


def _or(choices: tuple[str | None, ...]) -> str:
    return "".join(f" or {choice!r}" for choice in choices)


def check_count(name: str, value: Any, *others: str | None) -> None:
    """Require a whole number of at least 1, or one of `others`."""
    valid = is_count(value) or _is_among(value, others)
    require(valid, name, "an integer of at least 1" + _or(others), value)


def check_count_up_to(name: str, value: Any, most: int, least: int = 1) -> None:
    """Require a whole number from `least` to `most`."""
    valid = isinstance(value, Integral) and is_number(value) and least <= int(value) <= most
    require(valid, name, f"an integer from {least} to {most}", value)


def check_positive(name: str, value: Any, *others: str | None) -> None:
    """Require a finite number above 0, or one of `others`."""
    valid = (is_number(value) and value > 0) or _is_among(value, others)
    require(valid, name, "a positive number" + _or(others), value)


def check_share(name: str, value: Any) -> None:
    """Require a number from 0 to 1."""
    require(is_number(value) and 0 <= value <= 1, name, "a number from 0 to 1", value)


def check_choice(name: str, value: Any, *choices: str | None) -> None:
    """Require one of `choices`."""
    require(_is_among(value, choices), name, _or(choices).removeprefix(" or "), value)


def check_flag(name: str, value: Any) -> None:
    """Require True or False."""
    require(isinstance(value, bool | np.bool_), name, "True or False", value)


def check_learned(estimator: Any, name: str, *shape: int | None) -> Any:
    """A fitted attribute, which must be a float32 array of this shape. None stands for any length.

    Compiled loops check no index, and a model's file may be damaged or forged.
    """
    array = getattr(estimator, name)
    check_intact(name, has_shape(array, *shape))
    return array


def has_shape(array: Any, *shape: int | None) -> bool:
    """Whether it is a float32 array of this shape, and not empty."""
    is_array = isinstance(array, np.ndarray) and array.dtype == np.float32 and array.size > 0
    return (
        is_array
        and array.ndim == len(shape)
        and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    )


def check_intact(name: str, valid: bool) -> None:
    """Raise unless a fitted attribute is `valid`."""
    if not valid:
        raise ValueError(f"The model is damaged: its {name} does not fit the rest of it.")


def check_running(n_jobs: Any, verbose: Any) -> None:
    """Check the two settings that every long stage has."""
    valid = n_jobs is None or (isinstance(n_jobs, Integral) and is_count(abs(int(n_jobs))))
    require(valid, "n_jobs", "None or an integer other than 0", n_jobs)
    require(isinstance(verbose, Integral | np.bool_), "verbose", "True or False", verbose)


def check_seed(random_state: Any) -> None:
    """Require what scikit-learn takes as a ``random_state``."""
    valid = isinstance(random_state, np.random.RandomState | None) or (
        isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    )
    expected = "None, an integer from 0 to 2**32 - 1, or a numpy.random.RandomState"
    require(valid, "random_state", expected, random_state)
