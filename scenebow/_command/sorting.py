"""Copying pictures into a folder for each label. Nothing is ever overwritten or moved."""

import filecmp
import ntpath
import re
import shutil
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from .._runtime.files import check_writable
from ..labelling import PictureLabel

_UNFAMILIAR = "unfamiliar"
_LONGEST_NAME = 60  # characters, of up to four bytes each


class Sorter:
    """Each label gets a folder of its own, directly inside `root`, whatever its text."""

    def __init__(self, root: str, labels: list[Any]) -> None:
        check_writable(Path(root, _UNFAMILIAR + ".test"))
        self._root, self._names, taken = Path(root), {}, {_UNFAMILIAR}
        for label in labels:
            names = _numbered(_safe_name(str(label)), "")
            self._names[label] = next(name for name in names if _folded(name) not in taken)
            taken.add(_folded(self._names[label]))
        for name in (*self._names.values(), _UNFAMILIAR):
            if (self._root / name).resolve().parent != self._root.resolve():
                raise ValueError(f"{self._root / name} is a link that leads out of {root}.")
            if (self._root / name).is_file():
                raise ValueError(f"{self._root / name} is a file, where a folder is needed.")

    def add(self, path: str, result: PictureLabel) -> None:
        """Copy a picture, unless an earlier run did."""
        folder = self._root / (
            _UNFAMILIAR if result.familiar is False else self._names[result.label]
        )
        folder.mkdir(exist_ok=True)
        for name in _numbered(Path(path).stem, Path(path).suffix):
            target = folder / name
            try:
                target.touch(exist_ok=False)
            except FileExistsError:
                if target.is_file() and filecmp.cmp(path, target, shallow=False):
                    return
                continue
            try:
                shutil.copy2(path, target)
            except BaseException:
                target.unlink()
                raise
            return


def _safe_name(label: str) -> str:
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", label)[:_LONGEST_NAME].strip(". ") or "_"
    return f"_{name}" if ntpath.isreserved(name) else name


def _folded(name: str) -> str:
    """Some file systems tell neither case nor the forms of an accent apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _numbered(stem: str, suffix: str) -> Iterator[str]:
    yield stem + suffix
    yield from (f"{stem} ({number}){suffix}" for number in count(2))
