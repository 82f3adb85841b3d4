"""An estimator's parameters as plain values, to key the cache and to detect a change."""

import hashlib
from functools import cache
from typing import Any

import numpy as np

# These say how an estimator runs. What `random_state` decided is in the fitted attributes.
RUNNING_PARAMS = ("n_jobs", "verbose", "memory", "random_state")
_MOST_LISTED = 8192  # values of an array; a larger one is stood for by its digest


def settings_of(estimator: Any, *omitted: str) -> dict[str, Any]:
    """Every parameter that can change the output, but for those `omitted`."""
    names = _param_names(estimator.__class__)
    return {name: plain(getattr(estimator, name)) for name in names if name not in omitted}


@cache
def _param_names(kind: Any) -> list[str]:
    return [name for name in kind._get_param_names() if name not in RUNNING_PARAMS]


def plain(value: Any) -> Any:
    """Numbers, text and tuples of them. Any other object becomes its name, or its type's."""
    if isinstance(value, np.ndarray) and value.size > _MOST_LISTED:
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple | dict):
        return tuple(map(plain, value.items() if isinstance(value, dict) else value))
    if isinstance(value, int | float | str | None):
        return value
    return getattr(value, "__name__", type(value).__name__)


def check_as_fitted(what: str, settings: dict[str, Any], fitted: dict[str, Any]) -> None:
    """Refuse a setting that has changed since `fit`, because later steps rely on it."""
    for name, value in fitted.items():
        if settings.get(name) != value:
            raise ValueError(
                f"The {what} has {name}={settings.get(name)!r}, but was fitted with "
                f"{name}={value!r}, so its rows would mean something else. Set it back, or fit "
                "again."
            )
