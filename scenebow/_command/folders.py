"""The pictures that a command line names."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .._loops.arrays import Array
from .._pictures.collection import decoding_error, map_pictures
from .._pictures.errors import cause_of, name_of
from ..datasets import list_pictures, load_image_folder

_SPLITS = ("train", "test")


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
    """The folder's pictures; or those of its ``train`` and its ``test``, if it has both."""
    roots = [Path(folder, name) for name in _SPLITS] if _has_splits(folder) else [Path(folder)]
    return [Pictures(*load_image_folder(root, return_X_y=True)) for root in roots]


def load_with_any_labels(folder: str) -> Pictures:
    """All the folder's pictures. Their labels are empty unless it has classes."""
    with suppress(ValueError):  # it has no class folders
        found = Pictures(*load_image_folder(folder, True, depth=2 if _has_splits(folder) else None))
        if len(set(found.labels)) > 1:
            return found
    paths = list_pictures(folder)
    return Pictures(paths, np.full(len(paths), ""))


def _has_splits(folder: str) -> bool:
    return all(Path(folder, name).is_dir() for name in _SPLITS)


def unreadable_among(paths: Any) -> dict[int, str]:
    """Why each cannot be read, without the index that means nothing on a command line."""
    errors = map_pictures(decoding_error, list(paths), -1, "Checking")
    return {index: cause_of(error) for index, error in enumerate(errors) if error}


def check_readable(paths: Any) -> None:
    """Reading is quick beside encoding, so a bad file is found before that."""
    if problems := unreadable_among(paths):
        index, cause = next(iter(problems.items()))
        others = f" (nor {len(problems) - 1} more, which scenebow audit lists)" * (
            len(problems) > 1
        )
        raise ValueError(
            f"cannot read {name_of(paths[index])}{others}: {cause.split('. ')[0].rstrip('.')}."
        )
