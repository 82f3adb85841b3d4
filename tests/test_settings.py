"""Every parameter reaches the cache's key, and cannot change unnoticed after fitting."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from support import ENCODERS, SMALL_NETWORK, features, texture, tiles

from scenebow import (
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    FunctionExtractor,
    NetworkExtractor,
    NetworkTransformer,
    TinyImageTransformer,
)


def windows(picture, side=4, step=1, corner=(0, 0)):
    return tiles(picture[corner[0] :, corner[1] :], side)[::step]


SIFT = partial(DenseSIFTExtractor, 8, scales=(1, 0.7), cues=True)
NETWORK = {"model": SMALL_NETWORK, "size": 32, "precision": "float32"}
MODELS = {
    "tiny": lambda: [TinyImageTransformer()],
    "color": lambda: [ColorHistogramTransformer()],
    "words": lambda: [SIFT(), ENCODERS["words"](append=TinyImageTransformer(2))],
    "vlad": lambda: [SIFT(), ENCODERS["vlad"](append=[ColorHistogramTransformer(1)])],
    "fisher": lambda: [SIFT(), ENCODERS["fisher"]()],
    "function": lambda: [FunctionExtractor(windows, cache_key="1"), ENCODERS["words"]()],
    "network": lambda: [NetworkTransformer(**NETWORK)],
    "layer": lambda: [NetworkExtractor(**NETWORK, layer=1), ENCODERS["vlad"]()],
}
# Another value for each parameter that is no flag. A new one fails the tests until it is here.
OTHER = {
    **{"size": 48, "bands": 2, "weight": 2.0, "append": ColorHistogramTransformer(2)},
    **{"step": 7, "bin_size": 4, "window": "gaussian", "scales": (1, 0.8), "contrast_floor": 0.1},
    **{"max_side": 50, "working_size": 60, "function": partial(windows, side=3), "cache_key": "2"},
    **{"vocab_size": 4, "samples_per_image": 9, "vocabulary": np.eye(128)[:5] * 99, "norm": None},
    **{"pyramid": [(2, 1)], "pyramid_weights": [2], "scale_groups": 2, "nuisance": 1},
    **{"pca_components": 5, "whiten": 0.5, "cue_weight": 0.3, "power": 1, "block_norm": 0},
    **{"min_posterior": 0.5, "shrinkage": 3, "random_state": 1, "layer": 2},
    **{"model": "mobilenetv3_small_050.lamb_in1k", "precision": "bfloat16", "device": "cpu:0"},
}
ONLY_RUNNING = ("n_jobs", "verbose", "memory")
MAY_DIFFER = ("step", "max_side", "precision", "device", "random_state", "vocabulary")
NO_EFFECT = ("cues", "pyramid_weights", "cache_key", "device")  # on these models' rows
every_model = pytest.mark.parametrize(
    "kind",
    [pytest.param(k, marks=[pytest.mark.network] * (k in ("network", "layer"))) for k in MODELS],
)


@pytest.fixture(scope="module")
def X():
    """The fewest that give a nuisance direction, with frames to trim."""
    return [np.pad(texture((60, 70, 3), seed), [(5, 5), (5, 5), (0, 0)]) for seed in range(8)]


def changes(kind):
    """Each parameter's full name, its own name, and another value for it."""
    model = make_pipeline(*MODELS[kind]())
    for name, value in model.get_params().items():
        own = name.rpartition("__")[2]
        is_unusable = kind in ("function", "layer") and "extractor" not in name
        if "__" in name and own not in ONLY_RUNNING and not is_unusable:
            yield name, own, (not value) if isinstance(value, bool) else OTHER[own]


@every_model
def test_every_parameter_recomputes(kind, X, tmp_path):
    plain, cached = (make_pipeline(*MODELS[kind]()) for _ in range(2))
    cached[-1].set_params(memory=tmp_path)
    before = cached.fit_transform(X)
    for name, own, value in changes(kind):
        models = (clone(model).set_params(**{name: value}) for model in (plain, cached))
        expected, found = (model.fit_transform(X) for model in models)
        assert_array_equal(found, expected, name)
        assert own in NO_EFFECT or not np.array_equal(found, before), name


@every_model
def test_every_parameter_is_held_to_its_fitted_value(kind, X):
    stored = pickle.dumps(make_pipeline(*MODELS[kind]()).fit(X))
    for name, own, value in changes(kind):
        model = pickle.loads(stored).set_params(**{name: value})
        if own in MAY_DIFFER:
            model.transform(X)
            continue
        named = {"model": "digest", "append": r"append\w*"}.get(own, own)
        with pytest.raises(ValueError, match=f"{named}=.*fitted with"):
            model.transform(X)


@pytest.mark.parametrize("change", [{"step": 2}, {"corner": (1, 2)}, {"corner": np.array([2, 1])}])
def test_a_partials_arguments_recompute_under_one_key(change, X, tmp_path):
    def rows(function, memory):
        steps = FunctionExtractor(function, cache_key="1"), ENCODERS["words"](memory=memory)
        return make_pipeline(*steps).fit_transform(X)

    before, changed = rows(partial(windows, step=1), tmp_path), partial(windows, **change)
    assert_array_equal(rows(changed, tmp_path), rows(changed, None))
    assert not np.array_equal(rows(changed, None), before)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", ["tiny", "words"])
def test_a_copy_keeps_its_cache_and_a_loaded_ones_stays_off(name, duplicate, X, tmp_path, decoded):
    model = features(name, memory=tmp_path)
    model.fit_transform(X)
    for source, n_decoded in [(model, 0), (pickle.loads(pickle.dumps(model)), len(X))]:
        decoded.clear()
        make_pipeline(*map(duplicate, source)).transform(X)
        assert len(decoded) == n_decoded


def test_words_that_are_edited_in_place_are_used(X):
    model = features("words")
    before = model.fit_transform(X)
    model[-1].vocabulary_[:] = model[-1].vocabulary_[::-1].copy()
    assert_allclose(model.transform(X), before[:, ::-1], atol=0.02)
