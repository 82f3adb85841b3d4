"""Imports of the libraries that only an extra installs."""

import importlib
from functools import cache
from importlib.util import find_spec
from typing import Any


@cache
def is_installed(name: str) -> bool:
    """Whether an optional module can be found, without importing it."""
    return find_spec(name) is not None


def import_extra(name: str, extra: str = "plot") -> Any:
    """Import an optional module, or raise an ImportError that names the extra to install."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"This needs {name.partition('.')[0]}, which comes with scenebow's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a checkout of scenebow.'
        ) from error
