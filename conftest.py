"""Marks tests by what they need, and skips those of an extra that is absent."""

import os
from importlib.util import find_spec

import pytest

EXTRAS = {"hybrid": "onnxruntime", "network": "timm"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    may_skip = not os.environ.get("SCENEBOW_NO_SKIPS")
    lacking = [extra for extra, name in EXTRAS.items() if may_skip and not find_spec(name)]
    for item in items:
        if item.name.startswith("scenebow.network."):
            item.add_marker("network")
        if "real_data" in getattr(item, "fixturenames", ()):
            item.add_marker("real")
        for extra in filter(item.get_closest_marker, lacking):
            item.add_marker(pytest.mark.skip(reason=f"needs the {extra} extra"))
