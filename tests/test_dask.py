"""Dask: as a joblib backend, and with bags and arrays that stay on the workers."""

import os
import pickle
import signal
import time
from contextlib import contextmanager

import dask
import dask.array as da
import dask.bag as db
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import Normalizer
from support import FEATURES, features

from scenebow import (
    BlankPictureWarning,
    DenseSIFTExtractor,
    OneVsAllSVM,
    ScenePipeline,
    SemiSupervisedSVM,
    TinyImageTransformer,
    make_scene_classifier,
)
from scenebow._solvers.cluster import trainer
from scenebow._solvers.cluster.chunks import round_rows, tiles_of


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@contextmanager
def killing_a_worker(client, marker, name):
    """The first worker to start three tasks of this name dies."""

    class DieOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing" and name in str(key)
            if self.started == 3:
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                time.sleep(0.01)
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    client.register_plugin(DieOnce(), name="die")
    yield
    client.unregister_worker_plugin("die")
    assert marker.exists()


def blobs(sizes, width, signal=0.15, dtype=np.float32):
    random, y = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    means = signal * random.standard_normal((len(sizes), width))
    return (means[y] + random.standard_normal((len(y), width))).astype(dtype), y


def objective(svm, X, y):
    signs = np.where(y[:, None] == svm.classes_[-len(svm.coef_) :], 1, -1)
    slacks = np.maximum(0, 1 - signs * (X @ svm.coef_.T.astype(float) + svm.intercept_))
    losses = slacks ** (2 if svm.loss == "squared_hinge" else 1)
    return svm.lam_ / 2 * np.square(svm.coef_, dtype=float).sum() + losses.mean(axis=0).sum()


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize(("sizes", "width"), [((300, 100), 600), ((200, 150, 90), 8)])
def test_the_objective_is_that_of_the_ordinary_fit(sizes, width, loss):
    X, y = blobs(sizes, width)
    expected, found = (OneVsAllSVM(loss=loss).fit(rows, y) for rows in (X, da.from_array(X, 70)))
    assert found.lam_ == pytest.approx(expected.lam_, rel=1e-4)
    assert objective(found, X, y) < 1.005 * objective(expected, X, y)


@pytest.mark.parametrize(("scale", "shift"), [(1e-40, 0), (1e40, 0), (1, 1e9)])
def test_scale_and_offset_change_no_label(scale, shift):
    X, y = load_digits(return_X_y=True)
    expected, X = OneVsAllSVM().fit(X, y).predict(X), X * scale + shift
    assert np.mean(OneVsAllSVM().fit(da.from_array(X, 900), y).predict(X) == expected) > 0.995


def test_corrections_probabilities_and_familiarity_are_the_ordinary_ones(monkeypatch):
    monkeypatch.setattr(trainer, "_GROUP_VALUES", 1500)  # two groups of classes
    X, y = blobs((150, 60, 20, 5), 600)
    X, y = np.r_[X, X[-5:]], np.r_[y, y[-5:]]
    X[:, 0], weights = 0.1, np.random.default_rng(0).integers(3, size=len(y))
    svm = OneVsAllSVM(class_weight="balanced", probability=True, novelty=True)
    fits = (clone(svm).fit(rows, y, weights, X[:2] + 1) for rows in (X, da.from_array(X, 60)))
    (expected, found), new = fits, blobs((30,) * 4, 600)[0]
    assert found.lam_ == pytest.approx(expected.lam_, rel=1e-4)
    assert_allclose(found.predict_proba(new), expected.predict_proba(new), atol=0.05)
    assert_allclose(found.score_samples(new), expected.score_samples(new), atol=0.1)
    for name in ("mean", "class_directions", "limits"):
        assert_allclose(found.familiarity_[name], expected.familiarity_[name], atol=0.01)
    assert found.familiarity_["feature_scales"][0] == 0


def test_wrong_labels_get_a_stronger_lam():
    X, y = blobs((150, 150), 600, signal=0.5)
    noisy = np.where(np.arange(300) % 4, y, 1 - y)
    clean, found = (OneVsAllSVM("auto").fit(da.from_array(X), each).lam_ for each in (y, noisy))
    assert found == pytest.approx(OneVsAllSVM("auto").fit(X, noisy).lam_, rel=1e-4)
    assert found > clean


def test_awkward_arrays_and_labels():
    X, y = blobs((50, 40, 30), 6, signal=3, dtype=int)
    rows, is_kept = da.from_array(X, (25, 4)), np.arange(120) >= 30
    svm = OneVsAllSVM(class_weight={2: 0}).fit(rows[da.from_array(is_kept, 25)], da.asarray(y[30:]))
    assert svm.score(rows[:90], da.asarray(y[:90])) > 0.95
    assert 2 not in svm.predict(rows)
    assert type(svm.predict(rows)) is np.ndarray
    assert_allclose(svm.decision_function(rows), svm.decision_function(X))
    assert OneVsAllSVM().fit(da.ones((120, 3)), y).predict(X[:1, :3]) == 0
    with pytest.warns(ConvergenceWarning):
        OneVsAllSVM(max_iter=2).fit(rows, y)
    for model, arguments, message in [
        (svm, (rows, y[1:]), "inconsistent numbers"),
        (svm, (rows[:, 0], y), "2D"),
        (svm, (da.where(rows > 0, np.nan, rows), y), "NaN"),
        (SemiSupervisedSVM(), (rows, [None, *y[1:]]), "in memory"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)


@pytest.mark.loops
def test_rows_are_rounded_unless_outliers_would_spoil_them():
    X = blobs((200,), 1031)[0]
    for dtype, error in [(np.int8, 0.02), (np.float32, 1e-3)]:
        chunks = [round_rows(X[at : at + 100], at, np.ones(100))[0] for at in (0, 100)]
        tiles = tiles_of(chunks, np.arange(3, 200, 2), np.zeros(1031), 1)
        assert chunks[0].codes.dtype == dtype
        assert_allclose(np.vstack([tile.dense() for _, tile in tiles]), X[3::2], atol=error)
        (_, tile), coefs = (
            next(tiles_of(chunks, np.arange(9), np.ones(1031), 2)),
            np.tri(3, 9, 0, "f4"),
        )
        tile.add_sums(coefs, sums := np.zeros((3, 1031), np.float32))
        assert_allclose(sums, coefs @ tile.dense(), rtol=1e-4, atol=1e-4)
        assert_allclose(tile.scores(X[4:7]), X[4:7] @ tile.dense().T, rtol=1e-3)
        X[[1, 101]] *= 1000


@pytest.mark.parametrize("name", FEATURES)
def test_a_bag_gives_the_same_rows_lazily(name, toy_files):
    X, model = toy_files[0], features(name)
    bag = db.from_sequence(["none", *X], partition_size=1).filter(os.path.exists)
    rows = model.fit_transform(bag.repartition(npartitions=19))
    assert isinstance(rows, da.Array)
    model.fit(X[:9])
    assert_array_equal(rows, features(name).fit_transform(X))


def test_small_partitions_are_joined_but_not_large_pictures(client, toy_files):
    extractor = DenseSIFTExtractor()
    paths = db.from_sequence(toy_files[0] * 30, partition_size=20)
    records = extractor.transform(paths)
    assert records.npartitions == 3
    assert records.count().compute() == 36 * 30
    large = db.range(3, npartitions=3).map(lambda _: np.zeros((6000, 6000), np.uint8))
    assert extractor.transform(large).npartitions == 3


def test_any_classifier_predicts_from_a_bag(toy_files):
    X, y = toy_files
    steps = [
        ("tiny", TinyImageTransformer()),
        ("unit", Normalizer()),
        ("end", LogisticRegression()),
    ]
    model, bag = ScenePipeline(steps).fit(X, y), db.from_sequence(X, npartitions=3)
    assert_allclose(model.predict_proba(bag), model.predict_proba(X), atol=1e-6)
    assert model.score(bag, y) == model.score(X, y)
    with pytest.warns(BlankPictureWarning, match="index 36"):
        model.predict(db.from_sequence([*X, np.zeros((9, 9))]))


def test_the_joblib_backend_changes_nothing(client, toy_files):
    for model in (*map(features, FEATURES), make_scene_classifier("fast", random_state=0)[:-1]):
        expected = model.fit_transform(toy_files[0])
        with joblib.parallel_config(backend="dask"):
            assert_array_equal(model.fit_transform(toy_files[0]), expected)
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_preset_from_a_bag_is_an_ordinary_model(client, toy_files, monkeypatch):
    (X, y), model = toy_files, make_scene_classifier("fast", random_state=0)
    expected = clone(model).fit(X, y)
    model = pickle.loads(pickle.dumps(model.fit(db.from_sequence(X, npartitions=5), y)))
    assert_array_equal(model[:-1].transform(X), expected[:-1].transform(X))
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=0.02)
    assert_allclose(model[-1].outliers_, expected[-1].outliers_)
    sent_back, compute = [], dask.compute

    def recording(*parts, **options):
        sent_back.append(compute(*parts, **options))
        return sent_back[-1]

    monkeypatch.setattr(dask, "compute", recording)
    assert_array_equal(model.predict(db.from_sequence(X, npartitions=5)), model.predict(X))
    assert 0 < len(pickle.dumps(sent_back)) < model[-1].n_features_in_


@pytest.mark.parametrize("name", ["tiny", "words"])
def test_a_bad_picture_is_named_and_all_is_as_it_was(client, name, toy_files, tmp_path):
    (X, y), bad = toy_files, tmp_path / "bad.png"
    model = ScenePipeline([*features(name).steps, ("svm", OneVsAllSVM())]).fit(X, y)
    before, bag = pickle.dumps(model), db.from_sequence([*X[:20], bad, *X[21:]], npartitions=4)
    for _ in ("missing", "damaged"):
        with pytest.raises(OSError, match=r"index 20 .*bad\.png"):
            model.fit(bag, y)
        bad.write_bytes(b"\x89PNG")
    assert pickle.dumps(model) == before


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_worker_changes_nothing(client, toy_files, tmp_path):
    X, y = toy_files
    model = ScenePipeline([("tiny", TinyImageTransformer(32)), ("svm", OneVsAllSVM())])
    expected = clone(model).fit(db.from_sequence(X, npartitions=2), y)[-1].coef_
    for name in ("encode_chunk", "on_block"):  # while encoding, and while training
        with killing_a_worker(client, tmp_path / name, name):
            model.fit(db.from_sequence(X, npartitions=2), y)
        assert_array_equal(model[-1].coef_, expected)
    with killing_a_worker(client, tmp_path / "joblib", ""), joblib.parallel_config(backend="dask"):
        rows = model[0].transform(X * 20)
    assert_array_equal(rows, model[0].transform(X * 20))
