"""Folders of pictures, with a sub-folder for each class or without classes."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._loops.arrays import Array
from .._pictures.errors import name_of
from .._pictures.sources import check_not_url
from .._runtime.checks import check_count
from ._files import is_picture, walk
from ._layout import Place, classes_at, find_classes, find_copies


def load_image_folder(
    root: str | os.PathLike[str], return_X_y: bool = False, *, depth: int | None = None
) -> Any:
    """List the pictures under a folder that has one sub-folder for each class.

    Files come in sorted order, and deeper folders belong to the class above them. Pictures are
    known by their extension, in either case; none is decoded. Hidden files, system clutter and
    text files are ignored. One warning lists whatever else was skipped, such as videos, and
    pictures outside any class. Another lists copies of class folders that lie inside the set,
    unless `depth` is given.

    Parameters
    ----------
    root : path
        The folder.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a ``Bunch``.
    depth : int, optional
        How many folders down the classes are; folders of one name there are one class. By
        default 1, but a lone wrapping folder is looked into, and so are folders that file classes
        by their first letter, as in ``a/abbey`` and ``c/church/indoor``.

    Returns
    -------
    Bunch
        ``data`` holds the absolute paths and ``target`` each one's class name, as arrays.
        ``target_names`` holds the sorted class names, and ``skipped`` the paths warned about.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from scenebow.datasets import load_image_folder
    >>> with tempfile.TemporaryDirectory() as root:
    ...     for name in ("forest", "coast"):
    ...         pathlib.Path(root, name).mkdir()
    ...         Image.new("L", (32, 32)).save(pathlib.Path(root, name, "1.png"))
    ...     X, y = load_image_folder(root, return_X_y=True)
    >>> y.tolist()
    ['coast', 'forest']
    """
    check_count("depth", depth, None)
    root, files = _list_files(root)
    copies = set() if depth else find_copies([file[:2] for file in files if file[2]])
    if copies:
        listed = ", ".join(sorted(os.path.join(*copy) for copy in copies)[:20])
        warnings.warn(f"Skipped copies of class folders, in {root}: {listed}", stacklevel=2)
        files = [file for file in files if not _is_in(file[0], copies)]
    files.sort(key=lambda file: bool(file[0]))  # the warning lists the root's own files first
    places = {place for place, _, readable in files if readable}
    classes = find_classes(root, places) if depth is None else classes_at(depth, places)
    paths, labels, skipped = [], [], []
    for place, path, readable in files:
        if readable and place in classes:
            paths.append(path)
            labels.append(classes[place])
        elif not path.endswith(os.sep) or _could_be_a_class(place, places, depth):
            skipped.append(path)
    report = (
        f"Skipped {len(skipped)} that are outside any class folder, are empty or repeated "
        "classes, or have an extension that is not a readable picture's (for HEIC, install "
        f"pillow-heif): {_listed(skipped)}"
    )
    if not paths:
        problem = f"Found no pictures in sub-folders of {root}; each class needs a sub-folder."
        error = ValueError(f"{problem} {report}" if skipped and not places else problem)
        error.add_note("list_pictures lists a folder that has no classes.")
        raise error
    if skipped:
        warnings.warn(report, stacklevel=2)
    return collection(np.array(paths, dtype=object), labels, return_X_y, skipped=skipped)


def list_pictures(folder: str | os.PathLike[str]) -> Array:
    """List the pictures in a folder and all its sub-folders, whatever their classes.

    Files are chosen and ordered as by `load_image_folder`. One warning lists those that are
    skipped, such as videos.

    Parameters
    ----------
    folder : path
        The folder.

    Returns
    -------
    ndarray of shape (n_pictures,)
        The absolute paths.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from scenebow.datasets import list_pictures
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.new("L", (32, 32)).save(pathlib.Path(folder, "1.png"))
    ...     [pathlib.Path(path).name for path in list_pictures(folder)]
    ['1.png']
    """
    root, files = _list_files(folder)
    paths = [path for _, path, readable in files if readable]
    skipped = [path for _, path, readable in files if not (readable or path.endswith(os.sep))]
    report = (
        f"Skipped {len(skipped)} whose extension is not a readable picture's (for HEIC, install "
        f"pillow-heif): {_listed(skipped)}"
    )
    if not paths:
        raise ValueError(f"Found no pictures in {root}.{f' {report}' if skipped else ''}")
    if skipped:
        warnings.warn(report, stacklevel=2)
    return np.array(paths, dtype=object)


def _list_files(folder: str | os.PathLike[str]) -> tuple[Path, list[tuple[Place, str, bool]]]:
    """The absolute folder; and each file's place, its path, and whether it is a picture."""
    check_not_url(os.fspath(folder))
    root = Path(folder).expanduser().absolute()
    found = walk(str(root))
    for _, path in found:
        if isinstance(path, OSError):
            raise path
    return root, [(place, path, is_picture(path)) for place, path in found]


def _listed(paths: list[str]) -> str:
    return ", ".join(map(name_of, paths[:20])) + (", ..." if paths[20:] else "")


def collection(data: Any, labels: Any, return_X_y: bool, **more: Any) -> Any:
    """A loader's result: ``(data, target)`` or a ``Bunch``."""
    target = np.array(labels)
    if return_X_y:
        return data, target
    return Bunch(data=data, target=target, target_names=np.unique(target), **more)


def _could_be_a_class(empty: Place, filled: set[Place], depth: int | None) -> bool:
    """Whether an empty folder is more than a leftover inside a class that has pictures."""
    if depth is not None:
        return len(empty) == depth
    return bool(empty) and not _is_in(empty[:-1], filled)


def _is_in(place: Place, folders: set[Place]) -> bool:
    return any(place[:count] in folders for count in range(1, len(place) + 1))
