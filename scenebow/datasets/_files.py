"""Walking a folder, and telling pictures from other files."""

import heapq
import os
import re
import unicodedata
from operator import itemgetter
from pathlib import Path
from typing import Any

from .._pictures.errors import as_text
from .._runtime.extras import is_installed

# What systems and file servers keep among a user's folders.
_CLUTTER = re.compile(
    r"[#@$~](recently-)?(recycle|snapshot|eadir|sharebin|tmp$|gmt-).*|__macosx|__pycache__"
    r"|recycler|lost\+found|system volume information|network trash folder|temporary items"
    r"|thumbs\.db|desktop\.ini|icon\r"
)
# Fixed lists: what Pillow and mimetypes have registered depends on what else was imported.
_TEXT_EXTENSIONS = frozenset(
    "txt md rst csv tsv json jsonl xml xmp aae yaml yml toml log htm html css js py bat c h".split()  # noqa: SIM905
)
_PICTURES = frozenset(
    """jpg jpeg jpe jfif mpo png apng tif tiff webp avif avifs gif bmp dib jp2 j2k jpc jpf jpx j2c
    pbm pgm ppm pnm pfm psd qoi tga icb vda vst ico cur icns pcx dcx dds sgi bw rgb rgba ras xbm xpm
    fit fits fli flc blp ftc ftu gbr im msp pcd pxr""".split()  # noqa: SIM905
)
_HEIC = ("heic", "heif", "hif")


def nfc_name(name: str) -> str:
    """The name in Unicode NFC, since macOS stores accents decomposed."""
    return unicodedata.normalize("NFC", as_text(name))


def is_picture(path: str) -> bool:
    """Whether the extension is that of a format which can be read."""
    return _extension(path) in _PICTURES or (
        _extension(path) in _HEIC and is_installed("pillow_heif")
    )


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Whether it is a folder. ``entry.is_dir()`` is free, but raises on a symbolic link loop."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_ignored(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    is_text = _extension(name) in _TEXT_EXTENSIONS or name in ("readme", "license")
    return bool(name[0] == "." or _CLUTTER.fullmatch(name) or (is_text and not _is_folder(entry)))


def walk(folder: str) -> list[tuple[tuple[str, ...], Any]]:
    """List ``(folder names from the root, path)`` for each file, in sorted order.

    A folder is listed once, where the fewest links lead to it. Elsewhere it gives its own path,
    which ends in a separator, as an empty one does. One that cannot be listed gives its OSError.
    """
    root = Path(os.path.realpath(folder))
    seen = set(map(str, root.parents))  # a link can lead back up
    found: list[tuple[Any, tuple[str, ...], Any]] = []
    queue: list[tuple[int, int, Any, str]] = [(0, 0, (), folder)]
    while queue:
        n_links, depth, names, path = heapq.heappop(queue)
        place, real = tuple(name for name, _ in names), os.path.realpath(path)
        try:
            entries = [] if real in seen else _entries(path)
        except OSError as error:
            found.append((names, place, error))
            continue
        seen.add(real)
        if not entries:
            found.append((names, place, path + os.sep))
        for entry in entries:
            inner = (*names, (nfc_name(entry.name), entry.name))
            if _is_folder(entry):
                heapq.heappush(queue, (n_links + entry.is_symlink(), depth + 1, inner, entry.path))
            else:
                found.append((inner, place, entry.path))
    return [(place, path) for _, place, path in sorted(found, key=itemgetter(0))]


def folders_in(folder: Path) -> list[Path]:
    """The sub-folders that `walk` would enter."""
    return sorted(Path(entry) for entry in _entries(str(folder)) if _is_folder(entry))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return [entry for entry in entries if not _is_ignored(entry)]
