"""Walking a folder, and telling pictures from other files."""

import os
import unicodedata
from collections.abc import Callable, Iterator

from .._pictures.pillow_images import has_heic_plugin

_CLUTTER = "__macosx|__pycache__|@eadir|$recycle.bin|thumbs.db|desktop.ini|icon\r".split("|")  # noqa: SIM905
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
    return unicodedata.normalize("NFC", name)


def is_picture(path: str) -> bool:
    """Whether the extension is that of a format which can be read."""
    return _extension(path) in _PICTURES or (_extension(path) in _HEIC and has_heic_plugin())


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Whether it is a folder. ``entry.is_dir()`` is free, but raises on a symbolic link loop."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_ignored(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    is_text = _extension(name) in _TEXT_EXTENSIONS or name in ("readme", "license")
    return name.startswith(".") or name in _CLUTTER or (is_text and not _is_folder(entry))


def walk(
    folder: str,
    on_error: Callable[[OSError], None] | None = None,
    place: tuple[str, ...] = (),
    parents: frozenset[str] = frozenset(),
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield ``(folder names from the root, path)`` for each file, in sorted order.

    An empty folder yields its own path, which ends in a separator. One that cannot be listed goes
    to `on_error`, or else raises.
    """
    real = os.path.realpath(folder)
    if real in parents:  # a symbolic link can lead back up
        return
    try:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not _is_ignored(entry)]
    except OSError as error:
        if on_error is None:
            raise
        on_error(error)
        return
    if not entries:
        yield place, folder + os.sep
    for entry in sorted(entries, key=lambda entry: (nfc_name(entry.name), entry.name)):
        if _is_folder(entry):
            yield from walk(entry.path, on_error, (*place, nfc_name(entry.name)), parents | {real})
        else:
            yield place, entry.path
