"""The page of ``scenebow audit``."""

import os
from typing import Any

from .._pictures.collection import map_pictures
from .._pictures.errors import as_text
from ._pictures import thumbnail
from ._rendering import write_page

_MOST, _MOST_COPIES = 200, 6  # of each list, and of a group


def write_audit(
    path: str,
    folder: str,
    pictures: Any,
    unreadable: dict[str, str],
    groups: list[list[int]],
    suspects: list[Any],
) -> None:
    """`groups` and `suspects` index the `pictures`. Names are shown from `folder` down."""
    copies = {index for group in groups[:_MOST] for index in group[:_MOST_COPIES]}
    shown = sorted(copies.union(suspect.index for suspect in suspects[:_MOST]))
    write_page(
        path,
        "audit.html",
        title=f"Audit of {as_text(os.path.basename(os.path.abspath(folder)))}",
        n_pictures=len(pictures) + len(unreadable),
        unreadable=[(as_text(os.path.relpath(p, folder)), why) for p, why in unreadable.items()],
        groups=groups,
        suspects=suspects,
        names={index: as_text(os.path.relpath(pictures[index], folder)) for index in shown},
        jpegs=dict(zip(shown, map_pictures(thumbnail, pictures, -1, indices=shown), strict=True)),
        most=_MOST,
        most_copies=_MOST_COPIES,
    )
