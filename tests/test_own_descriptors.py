"""Users' own local features, as values and through a function."""

import pickle
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from support import ENCODERS, texture, tiles

from scenebow import (
    BagOfWordsEncoder,
    BlankPictureWarning,
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    FunctionExtractor,
    LocalFeatures,
    OneVsAllSVM,
    dense_sift,
    read_image,
)
from scenebow.plot import EvidenceDisplay, WordMapDisplay, WordPatchesDisplay


def placed(name, **params):
    """An encoder that uses positions in every way that it can."""
    params |= {} if name == "words" else {"coordinates": True}
    return ENCODERS[name](pyramid=((1, 1), (3, 2)), **params)


def sift_features(picture):
    positions, descriptors = dense_sift(picture)
    return LocalFeatures(descriptors, positions=positions)


def keypoints(picture):
    positions = np.random.default_rng(0).uniform(0, min(picture.shape) - 5, (30, 2))
    patches = [picture[r : r + 4, c : c + 4].ravel() for r, c in positions.astype(int)]
    return LocalFeatures(patches, positions=positions + 1.5)


@pytest.mark.parametrize("name", ENCODERS)
def test_a_records_own_values_give_exactly_its_row(name, toy):
    records = DenseSIFTExtractor(scales=(1, 0.6), mirror=True).transform(toy[0][::6])
    computed = [record.compute() for record in records]
    own = [LocalFeatures(d, positions=p.tolist(), shape=list(shape)) for p, d, shape in computed]
    expected = placed(name).fit_transform(records)
    for X in (own, np.array(own), pd.Series(own), iter(own)):
        assert_array_equal(placed(name).fit_transform(X), expected)
    grouped = placed(name, scale_groups=2)
    assert_array_equal(grouped.fit_transform(computed), grouped.fit_transform(records))
    assert list(computed[0])[1] is computed[0].descriptors


@pytest.mark.loops
def test_a_grid_is_cut_into_regions_by_its_rows_and_columns():
    grid = np.zeros((4, 6, 5))
    grid[:2, 3:] = 1
    encoder = BagOfWordsEncoder(vocabulary=[[0] * 5, [1] * 5], pyramid=[(2, 2)], norm=None)
    for X in ([grid], grid[None], [np.asfortranarray(grid > 0)]):
        assert encoder.fit_transform(X).tolist() == [[6, 0, 0, 6, 6, 0, 6, 0]]


@pytest.mark.parametrize("name", ENCODERS)
def test_a_function_is_a_step_like_dense_sift(name, toy_files):
    def rows(extractor, **params):
        encoder = placed(name, append=ColorHistogramTransformer(), **params)
        return make_pipeline(extractor, encoder).fit_transform(toy_files[0][::3])

    expected = rows(DenseSIFTExtractor(max_side=50))
    extractor = FunctionExtractor(lambda picture: sift_features(picture), max_side=50)
    assert_allclose(rows(extractor), expected, atol=1e-3)
    for backend in ("threading", "loky"):
        with joblib.parallel_config(backend):
            assert_array_equal(rows(extractor, n_jobs=2), rows(extractor))


@pytest.mark.parametrize("picture", [texture((40, 60)), texture((40, 60, 3))])
@pytest.mark.parametrize("color", [False, True])
def test_what_the_function_gets_and_where_its_grid_lies(picture, color):
    seen = []
    for size in ({}, {"max_side": 30}, {"working_size": 98}):
        extractor = FunctionExtractor(lambda p: seen.append(p) or tiles(p), color=color, **size)
        features = extractor.transform([picture])[0].compute()
        assert features.shape == (40, 60)
        assert_allclose(features.positions.mean(axis=0), [19.5, 29.5], atol=1e-3)
    assert_array_equal(seen[0], read_image(picture, color))
    assert [p.shape[:2] for p in seen] == [(40, 60), (20, 30), (80, 120)]
    assert_allclose(seen[1].mean(axis=(0, 1)), seen[0].mean(axis=(0, 1)), atol=0.01)


def test_a_function_cross_validates_and_pickles(toy_files):
    model = make_pipeline(FunctionExtractor(sift_features), placed("words"), OneVsAllSVM())
    assert cross_val_score(model, *toy_files, cv=2).mean() > 0.7
    loaded = pickle.loads(pickle.dumps(model.fit(*toy_files)))
    assert_array_equal(loaded.predict(toy_files[0]), model.predict(toy_files[0]))


@pytest.mark.parametrize("name", ENCODERS)
def test_pictures_without_keypoints_keep_their_rows(name):
    extractor = FunctionExtractor(lambda picture: tiles(picture) if picture.any() else None)
    with pytest.warns(BlankPictureWarning, match="1 of 2"):
        rows = make_pipeline(extractor, placed(name)).fit_transform(
            [np.zeros((9, 9)), texture((40, 40))]
        )
    assert rows.any(axis=1).tolist() == [False, True]


def test_descriptors_below_zero_are_not_blank(recwarn):
    model = make_pipeline(FunctionExtractor(lambda p: -tiles(p)), ENCODERS["words"]())
    model.fit_transform([texture((40, 40))])
    assert not recwarn


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda picture: 1 / 0, "raised ZeroDivisionError"),
        (lambda picture: picture[:, :9], "width 9.* 16"),
        (lambda picture: tiles(picture) * np.nan, "NaN"),
        (lambda picture: tiles(picture).reshape(-1, 16), "needs the descriptors' positions"),
        (lambda picture: np.dstack([picture] * 3), "over 4 channels"),
        (dense_sift, "LocalFeatures"),
    ],
)
def test_a_functions_errors_name_the_picture(function, cause, tmp_path):
    Image.fromarray(texture((44, 40))).save(tmp_path / "odd.png")
    extractor = FunctionExtractor(lambda p: function(p) if len(p) == 44 else tiles(p))
    model = make_pipeline(
        extractor, placed("words") if "positions" in cause else ENCODERS["words"]()
    )
    X = [texture((40, 40)), tmp_path / "odd.png"]
    with pytest.raises((ValueError, TypeError), match=rf"index 1 .*odd.png.*{cause}"):
        model.fit(X[:1]).transform(X)
    with pytest.raises((ValueError, TypeError), match="Cannot use the picture"):
        model.fit(X)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"positions": np.zeros((3, 2)), "shape": (9, 9)}, r"positions must be of shape \(20, 2\)"),
        ({"positions": np.zeros((20, 2))}, "shape must be the picture's"),
        ({"positions": [[50, 5]] * 20, "shape": (10, 60)}, r"reverse any that are \(x, y\)"),
        ({"positions": np.full((20, 2), np.nan), "shape": (9, 9)}, "inside the picture"),
        ({"scale_indices": np.arange(20)}, "below n_scales=1"),
    ],
)
def test_features_that_do_not_add_up(params, cause):
    with pytest.raises(ValueError, match=f"index 0 .*{cause}"):
        ENCODERS["words"]().fit([LocalFeatures(np.eye(20), **params)])


def test_one_pictures_features_are_not_a_list():
    with pytest.raises(ValueError, match=r"Pass \[X\]"):
        ENCODERS["words"]().fit(LocalFeatures(np.eye(20)))


def test_the_cache_needs_a_key_and_follows_it(toy, tmp_path, decoded):
    def rows(function, cache_key):
        extractor = FunctionExtractor(partial(function), cache_key=cache_key)
        return make_pipeline(extractor, placed("words", memory=tmp_path)).fit_transform(toy[0])

    with pytest.raises(ValueError, match="cache_key"):
        rows(tiles, None)
    first = rows(lambda picture: tiles(picture), "plain")
    decoded.clear()
    assert_array_equal(rows(lambda picture: tiles(picture), "plain"), first)
    assert not decoded
    assert not np.array_equal(rows(lambda picture: tiles(picture**2), "squared"), first)


def test_the_cache_follows_positions(tmp_path):
    encoder = BagOfWordsEncoder(vocabulary=[[0]], pyramid=[(2, 1)], memory=tmp_path)
    for row, height, expected in [(1, 9, [1, 0]), (7, 9, [0, 1]), (7, 99, [1, 0])]:
        features = LocalFeatures([[0]], positions=[[row, 0]], shape=(height, 9))
        assert encoder.fit_transform([features]).tolist() == [expected]


@pytest.mark.parametrize(("function", "layout"), [(tiles, (18, 18)), (keypoints, (30,))])
def test_the_plots_take_grids_and_keypoints(function, layout, toy):
    model = make_pipeline(FunctionExtractor(function), placed("words"), OneVsAllSVM()).fit(*toy)
    assert WordMapDisplay.from_estimator(model, toy[0][0]).words.shape == layout
    is_shown = np.isfinite(WordPatchesDisplay.from_estimator(model, toy[0]).patches).all(
        axis=(2, 3)
    )
    n_pictures = np.count_nonzero(model[:-1].transform(toy[0])[:, : len(is_shown)], axis=0)
    assert_array_equal(is_shown.sum(axis=1), n_pictures.clip(max=6))
    score = model.decision_function(toy[0][:1])[0, 0] - model[-1].intercept_[0]
    evidence = EvidenceDisplay.from_estimator(model, toy[0][0], target="brick").evidence
    assert evidence.sum() == pytest.approx(score, abs=1e-4)
