"""The nuisance projection, and the presets that use it."""

import pickle

import joblib
import numpy as np
import pytest
from changes import COMMON, SAVED_AS, TURNS, changed
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFilter
from support import ENCODERS, features, texture, tiles

from scenebow import (
    BlankPictureWarning,
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    FunctionExtractor,
    make_scene_classifier,
)
from scenebow.datasets import load_image_folder


def blurred(picture):
    return np.asarray(Image.fromarray(picture).filter(ImageFilter.GaussianBlur(1)))


@pytest.mark.parametrize("name", ENCODERS)
def test_rows_lose_the_directions_in_which_changes_move_them(name, toy):
    X, soft = toy[0], [blurred(picture) for picture in toy[0]]
    plain, robust = (features(name, nuisance=count).fit(X) for count in (0, 4))
    axes, rows = robust[-1].nuisance_, plain.transform(X)
    assert_allclose(axes @ axes.T, np.eye(4), atol=1e-4)
    assert_allclose(robust.transform(X), rows - rows @ axes.T @ axes, atol=1e-5)
    drifts = [np.linalg.norm((m.transform(soft) - m.transform(X)).mean(0)) for m in (plain, robust)]
    assert drifts[1] < drifts[0] / 2


def test_it_is_the_same_from_generators_processes_and_the_cache(toy_files, tmp_path, decoded):
    def rows(X, **params):
        color = ColorHistogramTransformer()
        return features("fisher", nuisance=3, append=color, **params).fit_transform(X)

    X = toy_files[0]
    expected = rows(X)
    assert not np.array_equal(rows(X, random_state=1), expected)
    assert_array_equal(rows(iter(X), memory=tmp_path / "cache"), expected)
    with joblib.parallel_config("loky"):
        assert_array_equal(rows(X, n_jobs=2), expected)
    decoded.clear()
    assert_array_equal(rows(X, memory=tmp_path / "cache"), expected)
    assert not decoded


@pytest.mark.parametrize("repeats", [1, 8])
def test_fit_transform_reuses_the_rows_that_were_measured(repeats, toy, decoded):
    X = [*toy[0], np.zeros((40, 40))] * repeats  # fewer than are drawn, or more
    model = features("fisher", nuisance=3, append=ColorHistogramTransformer())
    model.fit(X)
    n_to_fit = len(decoded)
    with pytest.warns(BlankPictureWarning, match=f"^{repeats} of {len(X)} pictures"):
        rows = model.fit_transform(X)
    assert len(decoded) - 2 * n_to_fit == max(len(X) - 250, 0)
    with pytest.warns(BlankPictureWarning):
        assert_array_equal(rows, model.transform(X))


def test_it_takes_functions_and_odd_pictures():
    X = [texture((40, 40)) / 7000, texture((9, 200, 3)), texture((1, 1)), np.zeros((30, 30))]
    for extractor in (
        FunctionExtractor(lambda p: tiles(p) if min(p.shape) > 3 else None),
        DenseSIFTExtractor(),
    ):
        with pytest.warns(BlankPictureWarning):
            rows = ENCODERS["vlad"](nuisance=5).fit_transform(extractor.transform(X))
        assert np.isfinite(rows).all()


def test_thumbnails_among_the_pictures_get_more_directions(toy):
    def n_directions(X):
        return len(
            make_scene_classifier("fast", 2, 0)
            .set_params(encoder__nuisance=1)[:-1]
            .fit(X)[-1]
            .nuisance_
        )

    assert n_directions(toy[0]) == 1
    assert n_directions([toy[0][0][::3, ::3], *toy[0]]) == 1  # one stray picture decides nothing
    assert n_directions([p[::2, ::2] if i % 3 else p for i, p in enumerate(toy[0])]) == 4


@pytest.mark.parametrize(("count", "expected"), [(7, 0), (8, 1), (30, 3)])
def test_a_direction_takes_eight_pictures(count, expected, toy):
    found = features("fisher", nuisance=5).fit(toy[0][:count])[-1].nuisance_
    assert (0 if found is None else len(found)) == expected


@pytest.mark.parametrize("per_class", [1, 2, 4])
def test_a_preset_learns_from_a_handful(per_class, toy):
    X, y = (part[:: 12 // per_class] for part in toy)
    scores = [
        make_scene_classifier("fast", 2, 0, robust=r).fit(X, y).score(*toy) for r in (True, False)
    ]
    assert scores[0] >= scores[1] - 0.06


def test_a_stored_preset_does_not_grow_with_its_pictures(toy):
    models = [
        make_scene_classifier("fast", 2, 0).fit(*(np.tile(p, n) for p in toy)) for n in (2, 4)
    ]
    assert len(pickle.dumps(models[1])) == pytest.approx(len(pickle.dumps(models[0])), abs=20)


def test_without_robustness_blur_can_be_a_class(toy):
    X, y = [*toy[0], *map(blurred, toy[0])], np.repeat(["sharp", "blurred"], len(toy[0]))
    model = make_scene_classifier("fast", 2, 0, robust=False).fit(X[::2], y[::2])
    assert model["encoder"].nuisance_ is None
    assert model.score(X[1::2], y[1::2]) > 0.85


def test_the_fast_preset_survives_changes_to_real_pictures(real_data):
    train, test = (load_image_folder(real_data / "scene15" / p, True) for p in ("train", "test"))
    model, X, y = make_scene_classifier("fast", 2, 0).fit(*train), test[0][::10], test[1][::10]
    losses = model.score(X, y) - np.array([model.score(changed(X, c), y) for c in COMMON.values()])
    assert losses.mean() < 0.04


@pytest.mark.parametrize("change", SAVED_AS.values())
def test_a_class_is_not_learned_by_how_it_was_saved(real_data, change):
    X, y = load_image_folder(real_data / "sun8", return_X_y=True)
    train = [
        changed([p], change)[0] if c == "library" else p
        for p, c in zip(X[::2], y[::2], strict=True)
    ]
    model = make_scene_classifier("fast", 2, 0).fit(train, y[::2])
    assert (model.predict(X[1::2][y[1::2] == "library"]) == "library").mean() > 0.65


def test_aerial_views_can_be_turned(real_data):
    X, y = load_image_folder(real_data / "aerial7", return_X_y=True)
    model = make_scene_classifier("fast", 2, 0, upright=False).fit(X[::4], y[::4])
    turned = changed(X[1::4], TURNS["90°"])
    assert (model.predict(turned) == model.predict(X[1::4])).mean() > 0.9


def test_given_words_do_not_hide_that_it_needs_pictures():
    with pytest.raises(ValueError, match="nuisance needs the pictures"):
        ENCODERS["words"](vocabulary=np.eye(4), nuisance=2).fit([np.eye(4)])
