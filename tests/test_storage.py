"""Model files that run no code."""

import copy
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from support import features, run_python, tiles

import scenebow
from scenebow import (
    FunctionExtractor,
    IntersectionKernel,
    OneVsAllSVM,
    TinyImageTransformer,
    load_model,
    save_model,
    storage,
)
from scenebow._codebooks.words import WordSearch
from scenebow._runtime import estimator


def test_every_estimator_that_holds_no_code_is_trusted():
    public = (getattr(scenebow, name) for name in scenebow.__all__)
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)}
    names = {f"{kind.__module__}.{kind.__name__}" for kind in kinds - {FunctionExtractor}}
    assert names == {name for name in storage._TRUSTED if name.startswith("scenebow")}


def test_a_file_names_no_cache_and_a_loaded_model_has_none(toy, tmp_path):
    model = make_pipeline(*features("words", memory=tmp_path / "cache"), OneVsAllSVM()).fit(*toy)
    save_model(model, tmp_path / "model")
    assert b"cache" not in (tmp_path / "model").read_bytes()
    assert model[1].memory == tmp_path / "cache"
    skops.io.dump(model.set_params(bagofwordsencoder__memory="theirs"), tmp_path / "other")
    model[1].memory = None
    for loaded in map(load_model, (tmp_path / "model", tmp_path / "other")):
        assert loaded[1].memory is None
        assert_array_equal(loaded.decision_function(toy[0]), model.decision_function(toy[0]))


def test_an_installed_pytorch_is_not_imported(tmp_path):
    (tmp_path / "torch.py").write_text("print('imported'); raise ImportError")
    code = """
        import sys
        from scenebow import load_model
        print(None in sys.modules.values())
    """
    assert run_python(code, PYTHONPATH=str(tmp_path)) == "False"


def test_code_is_neither_saved_nor_loaded(tmp_path):
    path, marker = tmp_path / "model", tmp_path / "ran"

    class Touches:
        def __reduce__(self):
            return Path.touch, (marker,)

    with pytest.raises(TypeError, match="FunctionExtractor"):
        save_model(FunctionExtractor(tiles), path)
    assert not path.exists()
    whole = skops.io.dumps(OneVsAllSVM())
    for contents, message in [
        (pickle.dumps(Touches()), "pickle"),
        (skops.io.dumps(FunctionTransformer(os.getcwd)), "getcwd"),
        (skops.io.dumps(make_pipeline(SVC())), "SVC"),
        (skops.io.dumps(OneVsAllSVM(lam=np.array([np.exp], object))), "ufunc"),
        (skops.io.dumps([1]), "no estimator"),
        (whole[: len(whole) // 2], "damaged"),
        (b"", "not a model"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            load_model(path)
    assert not marker.exists()


def test_scikit_learns_containers_and_plain_parameters_are_saved(toy, tmp_path):
    words = features("words", random_state=np.random.RandomState(0), pyramid=np.array([[2, 1]]))
    union = make_union(FrozenEstimator(words.fit(toy[0])), TinyImageTransformer(np.int64(4)))
    model = make_pipeline(union, OneVsAllSVM(class_weight={toy[1][0]: 2})).fit(*toy)
    save_model(model, tmp_path / "model")
    found = load_model(tmp_path / "model").decision_function(toy[0])
    assert_array_equal(found, model.decision_function(toy[0]))


@pytest.mark.parametrize("name", ["words", "vlad", "fisher"])
def test_arrays_that_do_not_fit_each_other_are_refused(name, toy):
    options = {"pca_components": 8, "whiten": 0.5, "cue_weight": 0.2} if name != "words" else {}
    model = features(name, nuisance=1, append=TinyImageTransformer(3), **options)
    model[0].cues, n_refused = True, 0
    for attribute, value in vars(model.fit(toy[0])[-1]).items():
        if isinstance(value, np.ndarray):
            for forged in (value[..., :-1], value[None], value.astype(np.float16)):
                other = copy.deepcopy(model)
                setattr(other[-1], attribute, forged)
                with pytest.raises(ValueError, match="damaged"):
                    other.transform(toy[0][:1])
                n_refused += 1
    assert n_refused == 3 * {"words": 3, "vlad": 8, "fisher": 10}[name]
    for attribute in ("n_features_in_", "n_odd_")[: 1 + (name == "fisher")]:
        other = copy.deepcopy(model)
        setattr(other[-1], attribute, None if attribute == "n_features_in_" else 99)
        with pytest.raises(ValueError, match=attribute):
            other.transform(toy[0][:1])


def test_an_svm_that_lost_a_class_is_refused():
    svm = OneVsAllSVM().fit(np.eye(3), [*"abc"])
    svm.classes_ = svm.classes_[:2]
    with pytest.raises(ValueError, match="damaged"):
        svm.predict(np.eye(3))


def test_familiarity_that_is_not_whole_is_refused():
    svm = OneVsAllSVM(novelty=True).fit(np.eye(3), [*"abc"])
    whole = svm.familiarity_
    for forged in ([], {}, whole | {"outliers": []}, whole | {"weights": np.ones(2)}):
        svm.familiarity_ = forged
        with pytest.raises(ValueError, match="damaged"):
            svm.score_samples(np.eye(3))


def test_a_kernel_of_another_width_is_refused():
    kernel = IntersectionKernel().fit(np.ones((2, 3)))
    kernel.rows_ = np.ones((2, 64), np.float32)
    with pytest.raises(ValueError, match="damaged"):
        kernel.transform(np.ones((1, 3)))


def test_costs_that_overflow_choose_no_padding_word():
    search = WordSearch(np.full((3, 8), 1e30, np.float32))
    with np.errstate(all="ignore"):
        assert search(np.zeros((1, 8), np.float32)) < 3


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    save_model(OneVsAllSVM(), tmp_path / "model")
    monkeypatch.setattr(estimator, "PICKLE_FORMAT", 2)
    with pytest.raises(ValueError, match=r"^This OneVsAllSVM .* Upgrade scenebow"):
        load_model(tmp_path / "model")


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    save_model(OneVsAllSVM(lam=2), link)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, load_model(real).lam) == (
        True,
        0o600,
        2,
    )
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]
