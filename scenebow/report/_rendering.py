"""Filling in a page's template. Users' text stays text."""

import os
import re
from typing import Any

from .._runtime.extras import import_extra
from .._runtime.files import replacing


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Write the page whole, or leave an earlier one as it is."""
    jinja2 = import_extra("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scenebow.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, breakable=_breakable)
    page = environment.get_template(template).render(values)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))  # file names need not be UTF-8


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def _breakable(name: Any) -> str:
    """Escaped text whose lines may break after a slash or an underscore, and so between words."""
    return import_extra("markupsafe").Markup("<wbr>").join(re.split("(?<=[_/])", str(name)))
