"""Imports of the networks' libraries, with their telemetry switched off first."""

import os
from functools import cache
from typing import Any

from .._runtime.extras import import_extra

_OF_NETWORK_EXTRA = ("timm", "torch")


@cache
def library(name: str) -> Any:
    """The module, or an ImportError that names the smallest extra that brings it."""
    # Each library reads its variable once, when it is first imported.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    module = import_extra(name, "network" if name in _OF_NETWORK_EXTRA else "hybrid")
    # The caller may have imported it before, and some Windows builds read no variable.
    if name == "onnxruntime":
        module.disable_telemetry_events()
    elif name == "huggingface_hub":
        import_extra(f"{name}.constants").HF_HUB_DISABLE_TELEMETRY = True
    return module
