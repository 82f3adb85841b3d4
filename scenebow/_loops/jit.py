"""The Numba decorators for all loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from .machine_code import MachineCodeCache

# No approximate square roots or reciprocals: their results differ between CPU makers.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def compiled(function: Callable[..., Any], nogil: bool = True) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk if any cache folder is writable."""
    loop = numba.njit(nogil=nogil, **_OPTIONS)(function)
    with suppress(RuntimeError):
        loop._cache = MachineCodeCache(function)
    return loop


def compiled_with_gil(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a short loop that keeps the GIL, since reacquiring it would take longer."""
    return compiled(function, nogil=False)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other loops call, and that is cached as a part of them.

    It is inlined: otherwise the compiling process and those that load the cache would run
    different copies, which may round differently.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(**options, **_OPTIONS)(function)
