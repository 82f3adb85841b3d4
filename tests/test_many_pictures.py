"""Predicting in parts, refusing what cannot fit, and labelling folders and streams."""

import os
import pickle
import tracemalloc
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.utils import Bunch
from support import ENCODERS, features, saved, texture

from scenebow import (
    BlankPictureWarning,
    DenseSIFTExtractor,
    OneVsAllSVM,
    ScenePipeline,
    label_pictures,
    labelling,
    make_scene_classifier,
)
from scenebow._pictures import collection
from scenebow._runtime import memory
from scenebow._transformers import base
from scenebow.report import write_report


@pytest.fixture(scope="module")
def preset(toy):
    return make_scene_classifier("fast", 2, 0).fit(toy[0][::2], toy[1][::2])


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(base, "_PART_BYTES", 5 * 4 * 7372)


@pytest.mark.parametrize("cached", [False, True])
def test_parts_give_what_the_whole_gives(cached, preset, toy, tmp_path, small_parts, capsys):
    (X, y), model = toy, pickle.loads(pickle.dumps(preset))
    model.set_params(encoder__memory=tmp_path if cached else None, encoder__verbose=True)
    whole = Pipeline(preset.steps)
    for method in ("decision_function", "predict_proba", "predict_log_proba", "score_samples"):
        assert_allclose(getattr(model, method)(iter(X)), getattr(whole, method)(X), atol=1e-4)
    capsys.readouterr()
    weights, wrong = np.arange(len(y)), np.roll(y, 3)
    assert model.score(X, wrong, weights) == whole.score(X, wrong, weights)
    shown = capsys.readouterr().err
    assert (shown.count("\n"), "36/36" in shown) == (1, True)
    with pytest.warns(BlankPictureWarning, match="2 of 38") as caught:
        model.predict([np.zeros((9, 9)), *X, np.zeros((9, 9))])
    assert [warning.message.indices for warning in caught] == [(0, 37)]
    with pytest.raises(ValueError, match="index 36"):
        model.predict([*X, np.full((9, 9), np.nan)])


def test_pandas_output_still_predicts(toy):
    model = make_scene_classifier("fast", random_state=0).set_output(transform="pandas")
    X, y = toy[0][::4], toy[1][::4]
    assert_array_equal(model.fit(X, y).predict(X), y)
    assert [result.label for result in label_pictures(model, X)] == list(y)


@pytest.mark.parametrize("job", ["predict", "report", "label"])
def test_memory_stays_flat(job, tmp_path):
    steps = [DenseSIFTExtractor(), ENCODERS["vlad"](pyramid=[(16, 16)]), OneVsAllSVM()]
    X, y = [texture((40, 40), seed) for seed in range(4)], [0, 1, 0, 1]
    model = ScenePipeline(list(zip("abc", steps, strict=True))).fit(X, y)
    tracemalloc.start()
    if job == "report":
        write_report(model, X * 500, y * 500, tmp_path / "report.html")
    else:
        list(model.predict(X * 500) if job == "predict" else label_pictures(model, X * 500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.36 * 2000 * model[-1].n_features_in_ * 4


@pytest.mark.parametrize("kind", ["pictures", "descriptors"])
def test_a_generator_is_not_held_whole(kind, monkeypatch):
    monkeypatch.setattr(collection, "MOST_HELD_BYTES", 2**21)
    if kind == "pictures":
        first, X = ("tiny", features("tiny")), [texture((500, 500), seed) for seed in range(2)]
    else:
        first, X = ("words", ENCODERS["words"]()), [texture((2000, 125), seed) for seed in range(2)]
    model = ScenePipeline([first, ("svm", OneVsAllSVM())]).fit(X, [0, 1])
    tracemalloc.start()
    labels = model.predict(X[index % 2].copy() for index in range(400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels.tolist() == [0, 1] * 200
    assert peak < base._PART_BYTES + 0.15 * 400 * X[0].nbytes
    with pytest.raises(ValueError, match="index 30 "):
        model.predict(iter([*X * 15, np.full(X[0].shape, np.nan)]))


@pytest.mark.parametrize("name", ["fast", "accurate", *ENCODERS])
def test_rows_that_cannot_fit_are_refused_before_any_picture_is_read(
    name, toy, decoded, monkeypatch
):
    model = features(name) if name in ENCODERS else make_scene_classifier(name)[:-1]
    model[1].set_params(vocab_size=4, pyramid=[(20, 20)])
    length = model.fit_transform(toy[0][:3]).shape[1]
    monkeypatch.setattr(memory, "memory_ceiling", lambda: 40 * length)
    decoded.clear()
    for run in (clone(model).fit_transform, model.transform):
        with pytest.raises(MemoryError, match=f"9,000 rows of {length:,} .* holds 10 such.*dask"):
            run([toy[0][0]] * 9000)
    assert not decoded


@pytest.mark.parametrize(
    ("group", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("2:cpu:/\n1:memory:/slurm/job/step", "memory/slurm/job/memory.limit_in_bytes"),
    ],
)
def test_a_control_groups_limit_counts(group, file, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(group)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("max\n")
    assert memory.free_memory() > 1e6
    (tmp_path / file).write_text("1000\n")
    assert memory.free_memory() == 0


def test_the_check_stops_no_job_that_could_finish(monkeypatch):
    def fail():
        raise RuntimeError("no performance counters")

    psutil, giga = memory.psutil, 10**9
    monkeypatch.setattr(memory.sys, "platform", "linux")
    monkeypatch.setattr(memory, "_group_limit", lambda: 4 * giga)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: Bunch(total=9 * giga, available=0))
    monkeypatch.setattr(psutil, "swap_memory", lambda: Bunch(total=giga, free=0))
    mapped = Bunch(rss=4 * giga, shared=3 * giga)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: mapped)
    memory.check_room(1000, giga // 1000)
    with pytest.raises(MemoryError, match=r"at most 4\.0 GB"):
        memory.check_room(1001, giga // 1000)
    with monkeypatch.context() as patch:
        patch.setattr(memory.sys, "platform", "darwin")
        memory.check_room(9000, giga)
    monkeypatch.setattr(psutil, "swap_memory", fail)
    memory.check_room(9000, giga)


@pytest.fixture
def inbox(toy, tmp_path):
    """Twelve pictures, of which two are unreadable, among other things."""
    (tmp_path / "inbox" / "more").mkdir(parents=True)
    (tmp_path / "inbox" / "unused").mkdir()
    names = [f"{index:02}.png" for index in range(11)] + ["more/last.PNG"]
    paths = [tmp_path / "inbox" / name for name in names]
    for path, picture in zip(paths, toy[0][1::3], strict=True):
        Image.fromarray(picture).save(path)
    paths[3].write_bytes(b"")
    paths[9].write_bytes(paths[9].read_bytes()[:999])
    for clutter in ("notes.txt", ".hidden.png", "Thumbs.db"):
        (tmp_path / "inbox" / clutter).write_text("x")
    return tmp_path / "inbox", paths


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_folder_is_labelled_past_its_unreadable_files(backend, preset, inbox, decoded):
    folder, paths = inbox
    with parallel_config(backend=backend):
        table = pd.DataFrame(label_pictures(preset, folder))
    assert len(decoded) == (11 if backend == "threading" else 0)
    assert list(table.columns) == ["name", "label", "probability", "familiar", "error"]
    assert list(map(Path, table.name)) == paths
    assert table.error.dropna().str.extract("(empty|truncated)")[0].to_dict() == {
        3: "empty",
        9: "truncated",
    }
    assert table.loc[[3, 9], "label":"familiar"].isna().all(axis=None)
    good = table.drop([3, 9])
    assert_array_equal(good.label, preset.predict(good.name))
    assert_allclose(good.probability, preset.predict_proba(good.name).max(axis=1), atol=1e-4)
    assert_array_equal(good.familiar, preset.score_samples(good.name) >= preset.offset_)


@pytest.mark.parametrize(
    "start", [features("tiny"), make_union(features("tiny"), features("color"))]
)
def test_what_a_model_cannot_give_is_none(start, inbox, toy):
    model = make_pipeline(start, OneVsAllSVM()).fit(*toy)
    results = list(label_pictures(model, str(inbox[0])))
    assert [index for index, result in enumerate(results) if result.error] == [3, 9]
    assert results[9].error.startswith("the file is truncated")
    assert results[-1][1:] == (model.predict(inbox[1][-1:])[0], None, None, None)


def test_nothing_in_a_folder_is_lost_or_stops_the_work(preset, inbox, monkeypatch):
    folder, paths = inbox
    paths[0].rename(folder / "00 no extension")
    (folder / "a.mp4").write_text("x")
    (folder / "b.png").symlink_to("b.png")

    def scandir(path, scandir=os.scandir):
        if str(path).endswith("more"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    first, *_, clip, link, locked = label_pictures(preset, folder)
    assert (first.label, "not a picture" in clip.error, bool(link.error)) == ("brick", True, True)
    assert (Path(locked.name), locked.error) == (folder / "more", "Permission denied")


def test_one_picture_a_class_says_nothing_of_familiarity(toy):
    model = make_scene_classifier("fast", random_state=0).fit(*(part[::12] for part in toy))
    assert next(label_pictures(model, toy[0])).familiar is None


def test_an_endless_camera_that_reuses_its_buffer(preset, toy):
    frame, taken = np.empty_like(toy[0][0]), count()

    def camera():
        for picture in cycle(toy[0][[0, -1]]):
            frame[:] = picture
            next(taken)
            yield frame

    results = list(islice(label_pictures(preset, camera()), 20))
    assert [result.label for result in results] == ["brick", "grass"] * 10
    assert results[7].name == "picture 7"
    assert next(taken) < 50


def test_a_slow_source_is_answered_at_once_and_a_file_may_vanish(preset, inbox, monkeypatch):
    def moving():
        for path in inbox[1][:2]:
            yield path
            path.unlink()

    assert next(label_pictures(preset, moving())).error == "No such file or directory"
    monkeypatch.setattr(labelling, "_LONGEST_WAIT", -1)
    paths = iter(inbox[1][4:])
    assert len(list(islice(label_pictures(preset, paths), 3))) == 3
    assert next(paths) == inbox[1][7]


def test_odd_items_are_results_and_a_failing_source_loses_nothing(preset, toy):
    def source():
        yield from [
            None,
            saved(toy[0][0], "PNG"),
            np.zeros((50, 50)),
            np.zeros((5, 5, 9)),
            toy[0][0],
        ]
        raise RuntimeError("unplugged")

    results = []
    with (
        pytest.warns(BlankPictureWarning, match="index 2"),
        pytest.raises(RuntimeError, match="unp"),
    ):
        results.extend(label_pictures(preset, source()))
    assert [bool(result.error) for result in results] == [True, False, False, True, False]
    assert results[2].familiar is False
    assert list(label_pictures(preset, [])) == []


def test_faults_of_the_model_or_the_call_are_raised_at_once(preset, inbox):
    with pytest.raises(NotFittedError):
        label_pictures(clone(preset), inbox[0])
    with pytest.raises(ValueError, match="root=False"):
        label_pictures(pickle.loads(pickle.dumps(preset)).set_params(sift__root=False), inbox[0])
    for place, kind in [(inbox[1][0], NotADirectoryError), ("nowhere", FileNotFoundError)]:
        with pytest.raises(kind, match="not a folder"):
            label_pictures(preset, place)
    with pytest.raises(ValueError, match="label_pictures"):
        preset.predict(inbox[0])


def test_the_svms_of_many_classes_are_counted_too(monkeypatch):
    monkeypatch.setattr(memory, "memory_ceiling", lambda: 5e8)
    paths, model = ["never read.jpg"] * 1200, make_scene_classifier("accurate")
    with pytest.raises(FileNotFoundError):
        model.fit(paths, np.arange(1200) % 3)
    with pytest.raises(MemoryError, match="1,200 more for the model"):
        model.fit(paths, np.arange(1200) // 2)


def test_the_svms_of_many_classes_take_little_more_than_they_store():
    X = np.random.default_rng(0).standard_normal((800, 30_000), np.float32)
    svm = make_scene_classifier()[-1].fit(X[:8], np.arange(8) // 2)
    tracemalloc.start()
    svm.fit(X, np.arange(800) // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * svm.coef_.nbytes
