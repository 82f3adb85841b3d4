"""Every release must open what earlier ones stored. Never rewrite a file in data/stored.

For a new format, run this file to add its files.
"""

import contextlib
import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from support import ENCODERS, SMALL_NETWORK, distances, run_python, texture, tiles

from scenebow import (
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    FunctionExtractor,
    IntersectionKernel,
    NetworkExtractor,
    NetworkTransformer,
    OneVsAllSVM,
    ScenePipeline,
    TinyImageTransformer,
    load_model,
    make_scene_classifier,
    save_model,
)
from scenebow._runtime.estimator import PICKLE_FORMAT

STORED = Path(__file__).resolve().parent / "data" / "stored"


def kinds_with_networks():
    settings = {"model": SMALL_NETWORK, "size": 64, "precision": "float32"}
    pooled = NetworkTransformer(**settings)
    encoder = ENCODERS["vlad"](append=[ColorHistogramTransformer(bands=1), pooled])
    return {"pooled": [pooled], "layer": [NetworkExtractor(**settings), encoder]}


def plain_kinds():
    sift = DenseSIFTExtractor(step=(4, 3), scales=(1, 0.7), root=True, mirror=True, working_size=64)
    extras = {"pca_components": 6, "coordinates": True, "pyramid": ((1, 1), (2, 1))}
    color = ColorHistogramTransformer(bands=1, weight=0.3)
    regions = {"pyramid": extras["pyramid"], "scale_groups": 2}
    return {
        "tiny": [TinyImageTransformer(4)],
        "color": [color],
        "words": [DenseSIFTExtractor(), ENCODERS["words"]()],
        "vlad": [sift, ENCODERS["vlad"](**extras)],
        "fisher": [sift, ENCODERS["fisher"](**extras, scale_groups=2, append=color)],
        "words, all options": [sift, ENCODERS["words"](**regions, append=color)],
        "vlad, all options": [sift, ENCODERS["vlad"](**extras | regions, append=color)],
        "fisher, tiny image": [sift, ENCODERS["fisher"](**extras, append=TinyImageTransformer(3))],
        "weighted levels": [sift, ENCODERS["words"](**regions, pyramid_weights=(1, 2))],
        "kernel": [DenseSIFTExtractor(), ENCODERS["words"](), IntersectionKernel()],
        "preset, turned": list(
            make_scene_classifier("fast", 1, 0, upright=False).set_params(encoder__vocab_size=4)
        )[:-1],
        "preset": list(make_scene_classifier("fast", 1, 0).set_params(encoder__vocab_size=8))[:-1],
    }


def other_options():
    """Those that `plain_kinds` leaves at their defaults."""
    sift = DenseSIFTExtractor(window="gaussian", max_side=48, cues=True)
    raw = {"power": 1, "block_norm": 0, "samples_per_image": 40, "pca_components": 6}
    both = [ColorHistogramTransformer(1, 0.5), TinyImageTransformer(3)]
    words = np.random.default_rng(0).integers(60, size=(6, 128))
    return {
        "given words": [sift, ENCODERS["words"](vocabulary=words, norm="l1", nuisance=1)],
        "counts": [sift, ENCODERS["words"](norm="l2", samples_per_image=None, memory="cache")],
        "vlad": [sift, ENCODERS["vlad"](**raw, whiten=0.5, cue_weight=0.2, nuisance=1)],
        "fisher": [sift, ENCODERS["fisher"](**raw, norm=None, append=both, nuisance=1)],
        "function": [
            FunctionExtractor(partial(tiles, side=5), color=True, working_size=40, trim=True),
            ENCODERS["vlad"](norm=None, pca_components=6),
        ],
        "keyed function": [
            FunctionExtractor(tiles, max_side=40, cache_key="1"),
            ENCODERS["vlad"](),
        ],
    }


def other_network_options():
    settings = {"model": SMALL_NETWORK, "size": 64, "precision": "float32"}
    turned = NetworkTransformer(**settings, weight=0.5, upright=False)
    encoder = ENCODERS["vlad"](append=[ColorHistogramTransformer(bands=1), turned], nuisance=1)
    return {
        "turned": [turned],
        "layer": [NetworkExtractor(**settings, layer=1, trim=True), encoder],
    }


def store_models(path, kinds, per_class, picture=lambda seed: texture((50, 60, 3), seed)):
    labels = list("abc" * per_class)
    pictures = list(map(picture, range(len(labels))))
    models = {}
    for name, steps in kinds.items():
        svm = make_scene_classifier()[-1] if "preset" in name else OneVsAllSVM()
        if name == "given words":
            svm = OneVsAllSVM(1e-6, "hinge", class_weight={"a": 2})
        model = ScenePipeline(make_pipeline(*clone(steps), svm).steps).fit(pictures, labels)
        # Steps only: how a Pipeline is stored is up to scikit-learn.
        models[name] = (
            list(model),
            model[:-1].transform(pictures),
            model.decision_function(pictures),
        )
    with path.open("xb") as file:
        pickle.dump((pictures, labels, models), file, protocol=4)


def confidence_of(path):
    """Each preset's probabilities and familiarity, for its own rows and then for damaged ones."""
    found = {}
    for name, ([*_, svm], rows, _) in pickle.loads(path.read_bytes())[2].items():
        if svm.probability:
            rows = np.vstack([rows, np.roll(rows, 1, axis=1), rows * (rows > 0.1)])
            found[name] = np.c_[svm.predict_proba(rows), svm.score_samples(rows) - svm.offset_]
    return found


def check_stored(path):
    pictures, labels, models = pickle.loads(Path(path).read_bytes())
    for steps, rows, scores in models.values():
        model = make_pipeline(*steps)
        assert_allclose(model[:-1].transform(pictures), rows, atol=0.02)
        assert np.linalg.norm(model[:-1].transform(pictures) - rows, axis=1).max() < 0.05
        assert_allclose(model.decision_function(pictures), scores, atol=0.02)
        assert_array_equal(model.predict(pictures), np.unique(labels)[scores.argmax(axis=1)])
        if model[-1].probability:
            assert_array_equal(model.classes_[model.predict_proba(pictures).argmax(axis=1)], labels)
        assert repr(clone(model)) == repr(model)
    return len(models)


@pytest.mark.parametrize("number", range(1, PICKLE_FORMAT + 1))
def test_every_format_opens_and_predicts_as_it_did(number):
    assert sum(map(check_stored, STORED.glob(f"format{number}*.pickle"))) >= 9


@pytest.mark.parametrize("number", range(2, PICKLE_FORMAT + 1))
def test_stored_presets_are_as_confident_as_they_were(number):
    expected = np.load(STORED / f"confidence{number}.npz")
    found = confidence_of(STORED / f"format{number}.pickle")
    assert set(found) == set(expected) == {"preset", "preset, turned"}
    for name, values in found.items():
        assert_allclose(values, expected[name], rtol=1e-3, atol=1e-3)
        is_familiar = values[:, -1] >= 0
        assert is_familiar[:9].all()
        assert not is_familiar[9:].all()


@pytest.mark.network
@pytest.mark.parametrize("number", range(2, PICKLE_FORMAT + 1))
def test_stored_networks_open_and_predict_as_they_did(number):
    assert sum(map(check_stored, STORED.glob(f"networks{number}*.pickle"))) >= 4


@pytest.mark.network
@pytest.mark.parametrize("name", ["pooled", "layer"])
def test_a_stored_network_gets_deep_pixels_as_it_did(name):
    steps = pickle.loads((STORED / "networks2.pickle").read_bytes())[2][name][0][:-1]
    counts = 51200 + 3 * texture((50, 60)).astype(np.uint16)
    rows = make_pipeline(*steps).transform([counts, (counts / 257).round().astype(np.uint8)])
    assert_allclose(rows[0], rows[1], atol=1e-3)


@pytest.mark.hybrid
def test_a_stored_hybrid_opens_and_keeps_its_labels():
    """It ran in PyTorch then, and runs in int8 now."""
    pictures, _, models = pickle.loads((STORED / "hybrid2.pickle").read_bytes())
    for steps, rows, scores in models.values():
        model = make_pipeline(*steps)
        assert distances(model[:-1].transform(pictures), rows).max() < 0.12
        assert_array_equal(model.predict(pictures), model.classes_[scores.argmax(axis=1)])
    assert list(models) == ["hybrid preset"]


@pytest.mark.parametrize("number", range(3, PICKLE_FORMAT + 1))
def test_saved_files_open_and_predict_as_they_did(number):
    expected = np.load(STORED / f"saved{number}.npz")
    for name in ("preset", "words"):
        model = load_model(STORED / f"saved{number}_{name}.skops")
        assert_allclose(model.predict_proba(expected["pictures"]), expected[name], atol=0.02)
        assert_array_equal(model.predict(expected["pictures"][:6]), list("abcabc"))
        assert (model.score_samples(expected["pictures"][:6]) >= model.offset_).all()


@pytest.mark.parametrize("path", sorted(STORED.glob("format*.pickle")), ids=lambda path: path.stem)
def test_every_stored_kind_without_code_goes_through_a_saved_file(path, tmp_path):
    pictures, _, models = pickle.loads(path.read_bytes())
    for steps, _, scores in models.values():
        if not isinstance(steps[0], FunctionExtractor):
            save_model(make_pipeline(*steps), tmp_path / "model")
            found = load_model(tmp_path / "model").decision_function(pictures)
            assert_allclose(found, scores, atol=0.02)


def store_saved_files(number):
    pictures, labels = [texture((50, 60, 3), seed) for seed in range(9)], [*"abcabc", *[None] * 3]
    preset = make_scene_classifier("fast", 1, 0, semi_supervised=True)
    preset.set_params(encoder__vocab_size=2).fit(pictures, labels)
    svm = OneVsAllSVM(probability=True, novelty=True)
    words = ScenePipeline(
        [("sift", DenseSIFTExtractor()), ("words", ENCODERS["words"]()), ("svm", svm)]
    )
    models = {"preset": preset, "words": words.fit(pictures[:6], labels[:6])}
    for name, model in models.items():
        save_model(model, STORED / f"saved{number}_{name}.skops")
    found = {name: model.predict_proba(pictures) for name, model in models.items()}
    np.savez_compressed(STORED / f"saved{number}.npz", pictures=pictures, **found)


def test_a_stored_extractor_trims_as_it_did():
    old = pickle.loads((STORED / "format2.pickle").read_bytes())[2]["preset"][0][0]
    pictures = [np.pad(texture((30, 40)), widths) for widths in (5, [(9, 0), (0, 0)], 60)]
    for extractor in (old, pickle.loads(pickle.dumps(old))):
        shapes = [record.shape for record in extractor.transform(pictures)]
        assert shapes == [(30, 40), (39, 40), (150, 40)]
    assert {record.shape for record in clone(old).transform(pictures)} == {(30, 40)}


def test_a_cpu_without_any_vector_extension_predicts_the_same(tmp_path):
    script = """
        import sys
        from scenebow._loops.byte_products import AVAILABLE
        from test_stored_models import check_stored
        print(AVAILABLE, check_stored(sys.argv[1]))
    """
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python(script, STORED / "format1.pickle", **plain) == "False 5"


def test_a_later_format_asks_for_an_upgrade():
    state = OneVsAllSVM().__getstate__() | {"_pickle_format": PICKLE_FORMAT + 1}
    with pytest.raises(ValueError, match="Upgrade scenebow"):
        OneVsAllSVM().__setstate__(state)


def store_options(number):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # for the cache
        store_models(STORED / f"format{number}_options.pickle", other_options(), 3)
    store_models(STORED / f"networks{number}_options.pickle", other_network_options(), 3)
    steps = list(make_scene_classifier("fast", 1, 0).set_params(encoder__vocab_size=2))[:-1]
    store_models(STORED / f"format{number}_appearance.pickle", {"preset": steps}, 8, dimmed)


def dimmed(seed):
    """In a one-sided margin, and with one brightness for each class."""
    return np.pad(texture((24, 24), seed) // 2 ** (seed % 3), [(0, 4), (0, 0)])


if __name__ == "__main__":
    newest = STORED / f"format{PICKLE_FORMAT}.pickle"
    store_models(newest, plain_kinds(), 3)  # enough pictures for a nuisance direction
    np.savez(STORED / f"confidence{PICKLE_FORMAT}.npz", **confidence_of(newest))
    store_models(STORED / f"networks{PICKLE_FORMAT}.pickle", kinds_with_networks(), 2)
    store_options(PICKLE_FORMAT)
    store_saved_files(PICKLE_FORMAT)
