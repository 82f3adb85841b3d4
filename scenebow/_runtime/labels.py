"""Checks of class labels, for the slips that scikit-learn passes over or explains badly."""

import re
import unicodedata
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from .._loops.arrays import Array

_TAGS = (
    "y has several tags for a picture. Turn them into columns with MultiLabelBinarizer, and end "
    "the model in OneVsRestClassifier, as the guide's 'Several tags, or a number' shows."
)
LEARN_FROM_THEM = (
    " To learn from them, use make_scene_classifier(..., semi_supervised=True) or "
    "SemiSupervisedSVM."
)
_COLLECTIONS = list | tuple | set | frozenset | np.ndarray
_COPY_SUFFIX = re.compile(r"( -)? copy( \(?\d+\)?)?$| \(\d+\)$")  # as file managers add
_MOST_NAMED = 10


def check_labels(y: Any, allow_columns: bool = False, advice: str = "") -> None:
    """Refuse tags and missing labels. It must see `y` before NumPy turns a NaN into ``"nan"``."""
    if y is None or sparse.issparse(y):
        return
    if (missing := find_missing(_as_array(y, allow_columns))).any():
        indices = np.unique(missing.nonzero()[0]).tolist()
        raise ValueError(
            f"y has None or NaN, and no label, at index {_listed(indices)}. Label those pictures, "
            f"or leave them out.{advice}"
        )


def fill_missing_labels(y: Any) -> tuple[Any, Array | None]:
    """`y` with one of its own labels for each None, NaN and -1; and where those were, if any."""
    if y is None or sparse.issparse(y):
        return y, None
    values = _as_array(y, allow_columns=False)
    missing = find_missing(values)
    # An array of text holds -1 as "-1".
    missing[~missing] = [value in (-1, "-1") for value in values[~missing].tolist()]
    if not missing.any():
        longest = values.itemsize // 4 if values.dtype.kind == "U" else None  # the rest is cut off
        marks = {mark[:longest] for mark in ("None", "nan", "-1")}
        if slips := marks.intersection(values.ravel().tolist()):
            raise ValueError(
                f"y has no missing label, but has the text {_listed(sorted(slips))}. An array of "
                "text cannot hold None, NaN or -1. Use y.astype(object) before you assign them."
            )
        return y, None
    if missing.all():
        raise ValueError("y has no labels at all. Label at least one picture of each class.")
    filled = np.where(missing, values[~missing][:1], values)
    return np.array(filled.tolist()), missing.ravel()


def _as_array(y: Any, allow_columns: bool) -> Array:
    values = np.atleast_1d(y if isinstance(y, np.ndarray) else np.asarray(y, dtype=object))
    has_columns = values.ndim == 2 and values.shape[1] > 1 and not allow_columns
    if has_columns or (
        values.dtype == object and any(isinstance(value, _COLLECTIONS) for value in values.flat)
    ):
        raise ValueError(_TAGS)
    return values


def find_missing(values: Array) -> Array:
    """Where the array has None, NaN or pandas's NA."""
    if values.dtype != object:
        return values != values
    return np.fromiter(map(_is_missing, values.flat), bool).reshape(values.shape)


def _is_missing(value: Any) -> bool:
    is_itself = value == value  # pandas's NA gives NA
    return value is None or not (is_itself is True or is_itself is np.True_)


def warn_of_lookalikes(classes: Any) -> None:
    """Name classes that differ only as a slip would make them. They may be meant."""
    groups = defaultdict(list)
    for name in np.ravel(classes).tolist():
        if isinstance(name, str):
            folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
            groups[_COPY_SUFFIX.sub("", folded)].append(name)
    if alike := [names for names in groups.values() if len(names) > 1]:
        message = f"These are separate classes, though their names look alike: {_listed(alike)}."
        warnings.warn(message, stacklevel=3)
    if blanks := groups["nan"] + groups[""]:
        message = f"The class {_listed(blanks)} looks like a missing label that became text."
        warnings.warn(message, stacklevel=3)


def warn_of_unknown(y: Any, model: Any) -> None:
    """Name the labels that a model cannot predict, since each counts as a mistake."""
    classes = getattr(model, "classes_", None)
    if not isinstance(classes, np.ndarray) or np.shape(y)[1:] not in ((), (1,)):
        return
    if unknown := sorted(set(np.ravel(y).tolist()) - set(classes.tolist()), key=str):
        message = f"The model never saw the labels {_listed(unknown)}, so those count as wrong."
        warnings.warn(message, stacklevel=3)


def _listed(values: list[Any]) -> str:
    return ", ".join(map(repr, values[:_MOST_NAMED])) + (", ..." if values[_MOST_NAMED:] else "")
