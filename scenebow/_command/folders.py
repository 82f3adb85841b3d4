"""The pictures that a command line names."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .._loops.arrays import Array
from .._pictures.collection import decoding_error, map_pictures
from .._pictures.errors import cause_of, name_of
from ..datasets import list_pictures, load_image_folder
from ..datasets._files import folders_in
from ..datasets._layout import find_splits


class Pictures(NamedTuple):
    """Paths, and their labels."""

    paths: Array
    labels: Array

    def at(self, index: Any) -> Pictures:
        """Some of them."""
        return Pictures(self.paths[index], self.labels[index])

    @classmethod
    def joined(cls, parts: list[Pictures]) -> Self:
        """All of them."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def load_splits(folder: str) -> list[Pictures]:
    """The folder's pictures; or those of its training split, and of any test split."""
    return list(map(_load, find_splits(Path(folder)) or [Path(folder)]))


def load_test(folder: str) -> Pictures:
    """The folder's pictures, or those of its test split."""
    splits = find_splits(Path(folder))
    if len(splits) == 1:
        raise ValueError(f"{folder} has no test or val folder with a sub-folder for each class.")
    return _load(splits[-1] if splits else Path(folder))


def load_with_any_labels(folder: str) -> Pictures:
    """The pictures of all its splits. Their labels are empty unless it has classes."""
    splits, found = find_splits(Path(folder)), []
    for root in folders_in(splits[0].parent) if splits else [Path(folder)]:
        try:
            found.append(_load(root))
        except ValueError as error:
            if splits or folders_in(root):
                warnings.warn(str(error), stacklevel=1)
    if found and len(set((joined := Pictures.joined(found)).labels)) > 1:
        return joined
    paths = list_pictures(folder)
    return Pictures(paths, np.full(len(paths), ""))


def check_same_classes(known: Iterable[Any], test: Pictures, folder: str) -> None:
    """Refuse test pictures of which none could be labelled rightly."""
    if not set(map(str, known)) & set(test.labels):
        raise ValueError(f"no test class in {folder} has the name of one that is learned.")


def _load(root: Path) -> Pictures:
    return Pictures(*load_image_folder(root, return_X_y=True))


def unreadable_among(paths: Any) -> dict[int, str]:
    """Why each cannot be read, without the advice that follows, which is for Python."""
    errors = map_pictures(decoding_error, list(paths), -1, "Checking")
    causes = {index: cause_of(error) for index, error in enumerate(errors) if error}
    return {index: cause.split(". ")[0].rstrip(".") + "." for index, cause in causes.items()}


def check_readable(paths: Any) -> None:
    """Reading is quick beside encoding, so a bad file is found before that."""
    if problems := unreadable_among(paths):
        index, cause = next(iter(problems.items()))
        n_others = len(problems) - 1
        others = f" (nor {n_others} more, which scenebow audit lists)" if n_others else ""
        raise ValueError(f"cannot read {name_of(paths[index])}{others}: {cause}")
