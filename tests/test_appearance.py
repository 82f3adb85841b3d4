"""What robustness removes comes back for classes that differ in nothing else."""

import pickle

import numpy as np
import pytest
from changes import changed, thumbnail
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from removed import APPEARANCES
from support import texture

from scenebow import explain, label_pictures, make_scene_classifier
from scenebow._pictures.appearance import measure_appearance
from scenebow._pictures.decoding import Picture
from scenebow.datasets import load_image_folder


@pytest.fixture(scope="module")
def bright_or_dark():
    y = np.arange(60) % 2
    return [texture((48, 48), seed) // (1 + 2 * int(dark)) for seed, dark in enumerate(y)], y


@pytest.fixture(scope="module")
def model(bright_or_dark):
    X, y = bright_or_dark
    return make_scene_classifier("fast", 2, 0).fit(X[:40], y[:40])


def test_brightness_can_be_a_class(model, bright_or_dark):
    X, y = bright_or_dark
    assert model.score(X[40:], y[40:]) == 1
    names = model[:-1].get_feature_names_out()
    assert len(names) == model["svm"].n_features_in_
    assert list(names[-2:]) == ["appearance0", "appearance1"]


def test_every_interface_gives_the_same(model, bright_or_dark):
    X = bright_or_dark[0][40:44]
    scores = model.decision_function(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)
    assert [result.label for result in label_pictures(model, X)] == list(model.predict(X))
    found = explain(model, X[1])
    assert_allclose(found.shares.sum() + found.appended + found.bias, scores[1], atol=1e-4)


def test_the_cache_tells_labels_apart(bright_or_dark, tmp_path):
    X, y = (part[:40] for part in bright_or_dark)
    steps = make_scene_classifier("fast", 2, 0, memory=tmp_path)[:-1]
    rows = steps.fit_transform(X, y)
    for unrelated in (None, np.arange(40) // 20, np.eye(2)[y], np.linspace(0, 1, 40)):
        assert_array_equal(steps.fit_transform(X, unrelated), rows[:, :-2])
    assert_array_equal(steps.fit(X, y).transform(X), rows)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1, 3), (9, 9, 3)])
def test_any_picture_has_finite_measures(shape):
    for pixels in (texture(shape), np.zeros(shape, np.float32), np.ones(shape, np.float32)):
        assert np.isfinite(measure_appearance(Picture(pixels, shape[:2]))).all()


@pytest.mark.parametrize("name", [name for name in APPEARANCES if name != "clean or noisy"])
def test_real_pictures_are_told_apart_by_it(name, real_data):
    paths = np.random.default_rng(0).permutation(load_image_folder(real_data / "sun8", True)[0])
    changes = APPEARANCES[name]
    y = np.arange(20 * len(changes) + 40) % len(changes)
    X = [np.asarray(changes[c](Image.open(p).reduce(2))) for p, c in zip(paths, y, strict=False)]
    assert make_scene_classifier("fast", 2, 0).fit(X[40:], y[40:]).score(X[:40], y[:40]) > 0.9


def test_a_hard_class_of_thumbnails_does_not_bring_it_back(real_data):
    X, y = (part[::5] for part in load_image_folder(real_data / "scene15/train", True))
    X = [changed([p], thumbnail)[0] if c == "Bedroom" else p for p, c in zip(X, y, strict=True)]
    assert make_scene_classifier("fast", 2, 0)[:-1].fit(X, y)[-1].appearance_ is None
