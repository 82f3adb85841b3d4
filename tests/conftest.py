import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import vlfeat as vlfeat_module
from hypothesis import settings
from PIL import Image

from scenebow._extraction import record
from scenebow._pictures import decoding
from scenebow._rows import plan
from scenebow.datasets import load_toy_scenes

plt.switch_backend("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """Skip for want of something, unless CI has promised that nothing is wanting."""

    def need(present, what):
        if not present:
            (pytest.fail if os.environ.get("SCENEBOW_NO_SKIPS") else pytest.skip)(f"needs {what}")

    return need


@pytest.fixture(scope="session")
def vlfeat(need):
    need(vlfeat_module.available(), "libvl")
    return vlfeat_module


@pytest.fixture(scope="session")
def real_data(need):
    folder = Path(os.environ.get("SCENEBOW_DATA", "."))
    need((folder / "scene15").is_dir(), "SCENEBOW_DATA, a folder with scene15/ and sun8/")
    return folder


@pytest.fixture(scope="session")
def toy():
    """36 small pictures of three classes, grey and colour."""
    X, y = load_toy_scenes("train", return_X_y=True)
    kept = np.isin(y, ["brick", "coffee", "grass"])
    return X[kept], y[kept]


@pytest.fixture
def toy_files(toy, tmp_path):
    paths = [str(tmp_path / f"{index}.png") for index in range(len(toy[0]))]
    for picture, path in zip(toy[0], paths, strict=True):
        Image.fromarray(picture).save(path)
    return paths, toy[1]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def decoded(monkeypatch):
    """A list that grows by one for each picture that a transformer decodes."""
    sources = []

    def counting(source, least_shape):
        sources.append(source)
        return decoding.decode(source, least_shape)

    for module in (record, plan):
        monkeypatch.setattr(module, "decode", counting)
    return sources
