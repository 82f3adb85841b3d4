"""Imports of optional libraries, such as those that only an extra installs."""

import importlib
import sys
from collections.abc import Iterable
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


def import_without(name: str, unwanted: Iterable[str]) -> Any:
    """Import a module, while the optional modules that it would load for nothing seem missing."""
    hidden = [module for module in unwanted if module not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return importlib.import_module(name)
    finally:
        for module in hidden:
            del sys.modules[module]
