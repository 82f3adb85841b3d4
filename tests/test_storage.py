"""Model files that run no code."""

import os
import pickle
from pathlib import Path

import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import features, tiles

import scenebow
from scenebow import FunctionExtractor, OneVsAllSVM, load_model, save_model, storage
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


def test_code_is_neither_saved_nor_loaded(tmp_path):
    path, marker = tmp_path / "model", tmp_path / "ran"

    class Touches:
        def __reduce__(self):
            return Path.touch, (marker,)

    with pytest.raises(TypeError, match=r"support\.tiles"):
        save_model(FunctionExtractor(tiles), path)
    assert not path.exists()
    whole = skops.io.dumps(OneVsAllSVM())
    for contents, message in [
        (pickle.dumps(Touches()), "pickle"),
        (skops.io.dumps(FunctionTransformer(os.getcwd)), "getcwd"),
        (skops.io.dumps([1]), "no estimator"),
        (whole[: len(whole) // 2], "damaged"),
        (b"", "not a model"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            load_model(path)
    assert not marker.exists()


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
