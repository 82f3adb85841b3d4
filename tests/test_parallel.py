import os
import threading
import tracemalloc

import joblib
import pytest
from numpy.testing import assert_array_equal
from support import FEATURES, features, texture
from threadpoolctl import threadpool_info, threadpool_limits

from scenebow._runtime.parallel import map_in_batches
from scenebow._runtime.threads import single_threaded_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


needs_blas = pytest.mark.skipif(not blas_threads(), reason="Apple's BLAS shows no threads")


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_change_nothing(name, backend, toy_files):
    expected = features(name).fit_transform(toy_files[0])
    with joblib.parallel_config(backend):
        assert_array_equal(features(name, n_jobs=2).fit_transform(toy_files[0]), expected)


def where(n_jobs):
    def place(item):
        return os.getpid(), threading.get_ident(), *blas_threads()

    return set(map_in_batches(lambda batch: list(map(place, batch)), range(8), n_jobs))


@needs_blas
def test_n_jobs_and_parallel_config_mean_what_they_do_in_scikit_learn():
    here = os.getpid(), threading.get_ident(), 1
    assert where(None) == {here}
    with joblib.parallel_config(n_jobs=2):
        configured = where(None)
        assert where(1) == {here}
    for places in (where(2), configured):
        assert here not in places
        assert {(process, blas) for process, _, blas in places} == {(os.getpid(), 1)}
    with joblib.parallel_config("loky", n_jobs=2):
        assert os.getpid() not in {place[0] for place in where(None)}


@needs_blas
def test_overlapping_callers_leave_blas_as_it_was():
    with threadpool_limits(2, "blas"):
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_memory_does_not_follow_the_descriptors():
    picture = texture((200, 200))
    model = features("words", samples_per_image=20).fit([picture])
    descriptor_bytes = 300 * model[0].transform([picture])[0].descriptors.nbytes
    model.transform([picture])  # compile first
    tracemalloc.start()
    model.fit_transform([picture] * 300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < descriptor_bytes / 10


@pytest.mark.parametrize("count", [2, 9, 37, 1000])
@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_batches_cover_the_items_in_order_and_end_small(count, n_jobs):
    batches = list(map_in_batches(lambda batch: [batch], list(range(count)), n_jobs))
    assert [item for batch in batches for item in batch] == list(range(count))
    if count == 1000:
        assert len(batches[0]) == 32
        assert (max(map(len, batches[-2:])) <= 4) == (n_jobs > 1)
