import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from support import run_python

import scenebow
from scenebow import BagOfWordsEncoder, DenseSIFTExtractor, OneVsAllSVM, make_scene_classifier
from scenebow.datasets import load_image_folder


@pytest.mark.parametrize("preset", ["fast", "balanced", "accurate"])
def test_a_preset_is_a_pipeline_that_learns_from_nine_pictures(preset, toy):
    model = make_scene_classifier(preset, n_jobs=2, random_state=0)
    assert type(model) is scenebow.ScenePipeline
    assert list(model.named_steps) == ["sift", "encoder", "svm"]
    assert all(type(step).__name__ in scenebow.__all__ for step in model)
    X, y = toy
    assert model.fit(X[::4], y[::4]).score(X[1::4], y[1::4]) > 0.7


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(ValueError, match=r"'fast' or 'balanced' or 'accurate' or .*; got 'best'"):
        make_scene_classifier("best")


def test_only_a_hybrid_needs_an_extra():
    script = """
        import sys
        from scenebow import make_scene_classifier
        from scenebow.datasets import load_toy_scenes

        X, y = (part[::9] for part in load_toy_scenes(return_X_y=True))
        make_scene_classifier("fast").fit(X, y)
        print(sorted({"torch", "timm", "huggingface_hub", "onnxruntime"} & set(sys.modules)))
        sys.modules["huggingface_hub"] = None
        try:
            make_scene_classifier("hybrid").fit(X, y)
        except ImportError as error:
            print(error)
    """
    imported, error = run_python(script).splitlines()
    assert imported == "[]"
    assert 'pip install ".[hybrid]"' in error


def test_a_large_photograph_gets_its_thumbnails_label(toy, tmp_path):
    model = make_scene_classifier("fast", random_state=0).fit(toy[0][::2], toy[1][::2])
    thumbnails = toy[0][1::6]
    paths = [tmp_path / f"{index}.jpg" for index in range(len(thumbnails))]
    for thumbnail, path in zip(thumbnails, paths, strict=True):
        Image.fromarray(thumbnail).resize((2200, 2200)).save(path, quality=95)
    assert_array_equal(model.predict(paths), model.predict(thumbnails))


def test_colour_changes_nothing_on_grey_pictures(toy):
    X, y = (part[toy[1] != "coffee"] for part in toy)
    model = make_scene_classifier("fast", random_state=0)
    with_color = model.fit(X[::2], y[::2]).decision_function(X)
    without = model.set_params(encoder__append=None).fit(X[::2], y[::2]).decision_function(X)
    assert np.allclose(with_color, without, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "floor"),
    [
        (
            make_pipeline(DenseSIFTExtractor(), BagOfWordsEncoder(random_state=0), OneVsAllSVM()),
            0.72,
        ),
        (make_scene_classifier("fast", random_state=0), 0.865),
    ],
)
def test_accuracy_on_15_scene(real_data, model, floor):
    train, test = (load_image_folder(real_data / "scene15" / p, True) for p in ("train", "test"))
    with parallel_config(n_jobs=2):
        assert balanced_accuracy_score(test[1], model.fit(*train).predict(test[0])) >= floor
