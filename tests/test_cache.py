import errno
import hashlib
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import FEATURES, features, texture

import scenebow
from scenebow import (
    BlankPictureWarning,
    ColorHistogramTransformer,
    OneVsAllSVM,
    PerClassShuffleSplit,
    TinyImageTransformer,
)
from scenebow._pictures import decoding
from scenebow._rows import plan


@pytest.fixture
def memory(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize("name", FEATURES)
def test_a_second_run_decodes_nothing_whatever_n_jobs(name, toy_files, memory, decoded):
    train, test = toy_files[0][::2], toy_files[0][1::2]
    expected = features(name).fit(train).transform(test)
    assert_array_equal(features(name, memory=memory).fit(train).transform(test), expected)
    decoded.clear()
    again = features(name, memory=joblib.Memory(str(memory), verbose=0), n_jobs=2, verbose=True)
    assert_array_equal(again.fit(train).transform(test), expected)
    assert not decoded


def test_a_search_over_lam_encodes_each_split_once(toy_files, memory, decoded):
    def search(lams, memory):
        decoded.clear()
        model = make_pipeline(features("words", memory=memory), OneVsAllSVM())
        cv = PerClassShuffleSplit(2, 6, random_state=0)
        found = GridSearchCV(model, {"onevsallsvm__lam": lams}, cv=cv, refit=False).fit(*toy_files)
        return found.cv_results_["mean_test_score"].tolist(), len(decoded)

    scores, work = search([1e-4, 1e-2, 1], memory)
    assert scores == search([1e-4, 1e-2, 1], None)[0]
    assert work == search([1], None)[1]


@pytest.mark.parametrize("name", ["tiny", "words"])
def test_a_file_overwritten_with_the_same_size_and_time(name, tmp_path, memory):
    first, second = tmp_path / "first.bmp", tmp_path / "second.bmp"
    for seed, path in enumerate([first, second]):
        Image.fromarray(texture((50, 50), seed)).save(path)
        os.utime(path, (0, 0))
    before = features(name, memory=memory).fit_transform([first])
    shutil.copy2(second, first)
    after = features(name, memory=memory).fit_transform([first])
    assert_array_equal(after, features(name).fit_transform([second]))
    assert not np.array_equal(after, before)


def test_a_pipelines_own_cache_sees_an_overwritten_file(toy_files, memory):
    X, y = toy_files
    model = make_pipeline(*features("words"), OneVsAllSVM(), memory=str(memory)).fit(X, y)
    shutil.copy2(X[-1], X[0])
    expected = features("words").fit(X)[-1].vocabulary_
    assert_array_equal(sklearn.clone(model).fit(X, y)[1].vocabulary_, expected)


def test_a_cache_that_cannot_be_written_does_not_stop_a_model(toy, memory):
    memory.touch()
    with pytest.warns(UserWarning, match="memory= cannot be written"):
        rows = TinyImageTransformer(memory=memory / "inside").transform(toy[0])
    assert_array_equal(rows, TinyImageTransformer().transform(toy[0]))


def test_a_file_overwritten_during_the_run_is_not_stored(toy_files, memory, monkeypatch):
    first, second = toy_files[0][:2]
    monkeypatch.setattr(
        plan, "decode", lambda path, shape: decoding.decode(shutil.copy(second, path), shape)
    )
    with pytest.raises(OSError, match="changed while"):
        TinyImageTransformer(memory=memory).transform([first])
    assert not list(memory.rglob("output.pkl"))


def test_changed_arrays_and_images(memory):
    array, image = texture((40, 40)), Image.fromarray(texture((40, 40), 1)).copy()
    cached, plain = TinyImageTransformer(memory=memory), TinyImageTransformer()
    for change in (lambda: None, lambda: array[:9].fill(0), lambda: image.paste(0, (0, 0, 9, 9))):
        change()
        assert_array_equal(cached.transform([array, image]), plain.transform([array, image]))


def test_a_new_version_recomputes(toy, memory, decoded, monkeypatch):
    TinyImageTransformer(memory=memory).transform(toy[0])
    monkeypatch.setattr(scenebow, "__version__", "99")
    TinyImageTransformer(memory=memory).transform(toy[0])
    assert len(decoded) == 2 * len(toy[0])


def test_without_a_seed_the_first_draw_is_reused(toy, memory):
    first, second = (features("words", random_state=None, memory=memory) for _ in range(2))
    assert_array_equal(first.fit_transform(toy[0]), second.fit_transform(toy[0]))


def test_the_blank_warning_is_repeated(memory):
    for _ in range(2):
        with pytest.warns(BlankPictureWarning):
            TinyImageTransformer(memory=memory).transform([np.zeros((9, 9))])


def test_a_half_written_entry_is_recomputed(toy, memory):
    expected = features("words", memory=memory).fit_transform(toy[0])
    entries = list(memory.rglob("output.pkl"))
    assert len(entries) == 2
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-200])
    assert_array_equal(features("words", memory=memory).fit_transform(toy[0]), expected)


def test_concurrent_workers_share_it(toy_files, memory):
    X = toy_files[0]
    expected = features("words").fit_transform(X)
    jobs = [features("words", memory=memory / "processes").fit_transform for _ in range(4)]
    results = joblib.Parallel(2)(joblib.delayed(job)(X) for job in jobs)
    with ThreadPoolExecutor(4) as pool:
        results += pool.map(lambda _: features("words", memory=memory).fit_transform(X), range(4))
    for rows in results:
        assert_array_equal(rows, expected)


def test_a_cold_fit_transform_hashes_each_file_once(toy_files, memory, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: hashed.append(1) or file_digest(*a))
    features("words", memory=memory).fit_transform(toy_files[0])
    assert len(hashed) == len(toy_files[0])


@pytest.mark.parametrize("compress", [False, True])
def test_an_entry_with_a_zeroed_block_is_recomputed_and_mended(toy, memory, decoded, compress):
    tiny = TinyImageTransformer(memory=joblib.Memory(str(memory), compress=compress))
    expected = tiny.transform(toy[0])
    (entry,) = memory.rglob("output.pkl")
    with entry.open("r+b") as file:
        file.seek(8192)
        file.write(bytes(4096))
    for _ in range(2):
        assert_array_equal(tiny.transform(toy[0]), expected)
    assert len(decoded) == 2 * len(toy[0])


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_failed_and_killed_writes_leave_nothing_for_good(toy, memory, monkeypatch):
    def fill_the_disk(result, file, compress):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(joblib, "dump", fill_the_disk)
    with pytest.warns(UserWarning, match="No space"):
        TinyImageTransformer(memory=memory).transform(toy[0])
    assert not files_in(memory)
    monkeypatch.undo()
    (partials,) = memory.rglob("partial")
    for name in ("killed", "busy"):
        (partials / name).touch()
    os.utime(partials / "killed", (0, 0))
    TinyImageTransformer(memory=memory).transform(toy[0])
    assert sorted(path.name for path in files_in(memory)) == ["busy", "output.pkl"]


@pytest.mark.parametrize("name", ["tiny", "words"])
def test_a_loaded_model_serves_without_writing_until_it_is_refitted(name, toy, memory):
    stored = pickle.dumps(features(name, memory=memory).fit(toy[0]))
    for resume in (lambda m: m.fit(toy[0]), lambda m: m[-1].set_params(memory=memory)):
        shutil.rmtree(memory, ignore_errors=True)
        loaded = pickle.loads(stored)
        loaded.transform(toy[0][:2])
        assert not memory.exists()
        resume(loaded)
        before = len(files_in(memory))
        loaded.transform(toy[0][:2])
        assert len(files_in(memory)) == before + 1


def test_a_search_over_the_appended_weight_encodes_once(toy, memory, decoded):
    def rows(weight, memory):
        color = ColorHistogramTransformer(weight=weight)
        return features("fisher", append=color, memory=memory).fit_transform(toy[0])

    expected, _ = rows(0.7, None), rows(0.3, memory)
    decoded.clear()
    assert_array_equal(rows(0.7, memory), expected)
    assert not decoded


def test_joblib_bounds_and_clears_it(toy, memory):
    for tidy in (lambda m: m.reduce_size(bytes_limit=1), lambda m: m.clear(warn=False)):
        TinyImageTransformer(memory=memory).transform(toy[0])
        assert list(memory.rglob("output.pkl"))
        tidy(joblib.Memory(str(memory)))
        assert not list(memory.rglob("output.pkl"))
