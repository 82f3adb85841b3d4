"""The search for neighbours, and the principal components that it runs on."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from scenebow._loops.matching import best_correlations, measure_details
from scenebow._neighbours.search import find_neighbours
from scenebow._solvers.embedding import PrincipalAxes


def exact(points, queries, count):
    return NearestNeighbors(metric="cosine").fit(points).kneighbors(points[queries], count + 1)


@pytest.mark.loops
@pytest.mark.parametrize(("n_points", "count"), [(2, 1), (17, 16), (1500, 7)])
def test_a_few_points_get_their_exact_neighbours(n_points, count):
    points = np.random.default_rng(0).standard_normal((n_points, 9)).astype(np.float32)
    distances, indices = exact(points, slice(None), count)
    found = find_neighbours(points, count, 2)
    assert_array_equal(found.indices, indices[:, 1:])
    assert_allclose(found.cosines, 1 - distances[:, 1:], atol=1e-5)


def test_missing_neighbours_are_marked():
    cosines = find_neighbours(np.array([[1, 0], [0, 0]], np.float32), 3, 1).cosines
    assert cosines.tolist() == [[0, -np.inf, -np.inf]] * 2


def test_many_points_get_nearly_all_in_linear_memory_on_any_threads():
    points = make_blobs(30_000, 32, centers=40, cluster_std=8, random_state=0)[0].astype("f4")
    find_neighbours(points[:99], 10, 1)
    tracemalloc.start()
    found = find_neighbours(points, 10, 2).indices
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * points.nbytes
    expected = exact(points, slice(200), 10)[1][:, 1:]
    assert np.mean([np.isin(*pair) for pair in zip(expected, found, strict=False)]) > 0.95
    assert_array_equal(find_neighbours(points, 10, 1).indices, found)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_the_leading_axes_are_those_of_pca(kind):
    X = np.random.default_rng(0).standard_normal((300, 60)) * 0.8 ** np.arange(60) + 5
    found = PrincipalAxes.of(kind(X), 20).project(kind(X))
    assert_allclose(abs(found[:, :5]), abs(PCA(5).fit_transform(X)), atol=1e-3)


@pytest.mark.loops
@pytest.mark.parametrize("side", [3, 32])
def test_details_match_under_every_symmetry(side):
    grey, other = np.random.default_rng(0).random((2, side, side), np.float32)
    pictures = [np.rot90(each, turns) for each in (grey, grey.T) for turns in range(4)] + [other]
    fields, found = np.empty((9, side - 1, side - 1), np.int8), np.empty(9, np.float32)
    for picture, field in zip(pictures, fields, strict=True):
        measure_details(picture.copy(), field)
    best_correlations(
        fields, np.zeros(9, int), np.arange(9), found, is_patched := np.empty(9, bool)
    )
    assert not is_patched[:8].any()
    assert_allclose(found[:8], 1, atol=1e-3)
    assert found[8] < (0.2 if side > 3 else 0.99)
