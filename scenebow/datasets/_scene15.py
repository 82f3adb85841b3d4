"""The 15-Scene benchmark."""

import hashlib
import http.client
import os
import shutil
import tempfile
import urllib.request
import zipfile
from pathlib import Path
from typing import Any

from ._folder import load_image_folder

_PUBLISHED = "http://www-cvr.ai.uiuc.edu/ponce_grp/data/scene_categories/scene_categories.zip"
URLS = (_PUBLISHED, f"https://web.archive.org/web/20070829035029/{_PUBLISHED}")
MD5 = "58828019197b2ad0a7efb472e7a85c2a"


def fetch_scene15(data_home: str | os.PathLike[str] | None = None, return_X_y: bool = False) -> Any:
    """Download, verify and unpack 15-Scene once, and list its 4,485 pictures.

    The address and its MD5 come from other projects' loaders and are unconfirmed. If the download
    fails, put ``scene_categories.zip`` in `data_home` by hand. Classes keep the archive's names,
    such as ``bedroom``, ``CALsuburb`` and ``MITcoast``.

    The pictures were collected and labelled by Oliva and Torralba (2001), Fei-Fei and Perona
    (2005), and Lazebnik, Schmid and Ponce (2006).

    Parameters
    ----------
    data_home : path, optional
        Where to keep the data; by default scikit-learn's data folder.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a ``Bunch``.

    Returns
    -------
    Bunch
        As from `load_image_folder`.

    Examples
    --------
    This needs the network, so the tests do not run it.

    >>> from scenebow.datasets import fetch_scene15
    >>> X, y = fetch_scene15(return_X_y=True)  # doctest: +SKIP
    """
    from sklearn.datasets import get_data_home  # slow to import

    home = Path(get_data_home(data_home))
    folder, archive = home / "scene15", home / "scene_categories.zip"
    if not folder.is_dir():
        # Rename only complete files, so that an interrupted run leaves nothing partial behind.
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            if archive.exists():
                _verify(archive)
            else:
                _download(Path(scratch, archive.name), archive)
            with zipfile.ZipFile(archive) as contents:
                contents.extractall(Path(scratch, folder.name))
            try:
                Path(scratch, folder.name).rename(folder)
            except OSError:
                if not folder.is_dir():  # otherwise another process got there first
                    raise
    return load_image_folder(folder, return_X_y)


def _download(partial: Path, archive: Path) -> None:
    failures = []
    for url in URLS:
        try:
            with urllib.request.urlopen(url, timeout=30) as response, partial.open("wb") as file:
                shutil.copyfileobj(response, file)
            _verify(partial)
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"{url}: {error}")
        else:
            partial.replace(archive)
            return
    raise OSError(
        f"Could not download 15-Scene. Get {archive.name} (MD5 {MD5}) by hand and save it as "
        f"{archive}. Tried:\n" + "\n".join(failures)
    )


def _verify(archive: Path) -> None:
    with archive.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != MD5:
        raise OSError(f"{archive} is not the published archive: its MD5 is {found}, not {MD5}.")
