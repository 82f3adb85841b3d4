import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import lsq_linear, minimize
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import features

from scenebow import OneVsAllSVM


@parametrize_with_checks([OneVsAllSVM()])
def test_scikit_learns_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = OneVsAllSVM(tol=1e-12)  # these compare two fits to seven digits
    check(estimator)


def histograms(count, width, n_classes=3):
    random = np.random.default_rng(0)
    y = np.arange(count) % n_classes
    profiles = random.gamma(20, size=(n_classes, width))
    X = random.gamma(profiles[y] / 10)
    return X / X.sum(axis=1, keepdims=True), y


def objective(w, b, X, signs, lam, power):
    return lam / 2 * w @ w + (np.maximum(0, 1 - signs * (X @ w + b)) ** power).mean()


@pytest.mark.loops
@given(st.integers(4, 120), st.integers(2, 30), st.sampled_from([1e-5, 1e-3, 1]), st.booleans())
def test_reaches_the_minimum_of_the_squared_hinge(count, width, lam, single):
    X, y = histograms(count, width)
    svm = OneVsAllSVM(lam).fit(X.astype(np.float32) if single else X, y)
    signs = np.where(y == 0, 1, -1)
    best = minimize(lambda v: objective(v[1:], v[0], X, signs, lam, 2), np.zeros(width + 1)).fun
    assert objective(svm.coef_[0], svm.intercept_[0], X, signs, lam, 2) <= best * 1.002


@pytest.mark.parametrize("shape", [(200, 5), (60, 200)])
@pytest.mark.parametrize("lam", [1e-6, 1e-4, 1])
def test_reaches_the_minimum_of_the_hinge(shape, lam):
    X, y = histograms(*shape)
    signs = np.where(y == 0, 1, -1)
    ours = OneVsAllSVM(lam, "hinge", tol=1e-5).fit(X, signs)
    exact = SVC(kernel="linear", C=1 / (lam * len(X)), tol=1e-6).fit(X, signs)
    values = [objective(m.coef_[0], m.intercept_[0], X, signs, lam, 1) for m in (ours, exact)]
    assert values[0] == pytest.approx(values[1], rel=2e-3)


def test_lam_means_what_it_means_to_vlfeat(vlfeat):
    X, y = histograms(300, 30)
    svm = OneVsAllSVM(1e-4, "hinge").fit(X, y)
    weights, biases = vlfeat.train_svms(X, y, 1e-4)
    signs = np.where(y == 0, 1, -1)
    ours = objective(svm.coef_[0], svm.intercept_[0], X, signs, 1e-4, 1)
    assert 0 <= objective(weights[0], biases[0], X, signs, 1e-4, 1) - ours <= 1e-2  # its tolerance


def test_the_default_follows_the_features_scale():
    X, y = histograms(90, 20)
    expected = OneVsAllSVM().fit(X, y).decision_function(X)
    moved = 1e4 * X + 77
    assert_allclose(OneVsAllSVM().fit(moved, y).decision_function(moved), expected, atol=1e-2)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("lam", [1e-8, 1e-6, 1e-2, 1e3])
@pytest.mark.parametrize("data", [histograms(750, 10, 15), load_iris(return_X_y=True)])
def test_converges_across_a_grid_of_lam(data, lam, loss):
    svm = OneVsAllSVM(lam, loss).fit(*data)
    assert svm.n_iter_ < svm.max_iter


@pytest.mark.loops
@given(st.integers(6, 300), st.integers(2, 100), st.integers(-3, 2), st.integers(2, 6))
def test_a_strong_penalty_that_pins_every_dual_still_ends(count, width, exponent, n_classes):
    X, y = histograms(count, width, n_classes)
    svm = OneVsAllSVM(10.0**exponent, "hinge", max_iter=2000).fit(np.sqrt(X), y)
    assert svm.n_iter_ < svm.max_iter


def test_says_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        OneVsAllSVM(max_iter=1).fit(*histograms(90, 20))


def test_class_weight_is_a_sample_weight():
    X, y = make_classification(120, 5, weights=[0.75], flip_y=0, class_sep=0.3, random_state=0)
    expected = OneVsAllSVM(probability=True, tol=1e-9).fit(X, y, np.where(y, 2, 2 / 3))
    for class_weight in ("balanced", {0: 2 / 3, 1: 2}):
        svm = OneVsAllSVM(class_weight=class_weight, tol=1e-9).fit(X, y)
        assert_allclose(svm.decision_function(X), expected.decision_function(X), atol=1e-6)
    assert svm.predict(X).sum() > OneVsAllSVM().fit(X, y).predict(X).sum()


def test_constant_features_give_the_commonest_class():
    X = np.full((9, 3), 0.1, np.float32)
    assert OneVsAllSVM().fit(X, list("abbbbbbcc")).predict(X[:1]).tolist() == ["b"]


def test_a_single_row_is_validated_like_any_other():
    svm = OneVsAllSVM().fit(*histograms(30, 4))
    for row, cause in [([1, 2, 3], "3 features"), ([1, 2, 3, np.nan], "NaN")]:
        with pytest.raises(ValueError, match=cause):
            svm.predict(np.array([row], np.float32))


def test_threads_change_nothing():
    X, y = histograms(200, 30, 6)
    assert_array_equal(OneVsAllSVM(n_jobs=2).fit(X, y).coef_, OneVsAllSVM().fit(X, y).coef_)


@pytest.mark.parametrize("shape", [(150, 40_000), (12_000, 500)])
def test_makes_no_copy_and_no_large_gram_matrix(shape):
    X, y = histograms(*shape)
    X = X.astype(np.float32)
    OneVsAllSVM().fit(X[:9], y[:9])  # compile first
    tracemalloc.start()
    score = OneVsAllSVM().fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.9
    assert peak < X.nbytes / 3


def overlapping(count, width, n_classes=3, dtype=np.float32):
    """Gaussian classes, with a few samples repeated under another label."""
    random, y = np.random.default_rng(0), np.arange(count) % n_classes
    X = (
        3
        + random.normal(0, 2 / width**0.5, (n_classes, width))[y]
        + random.normal(size=(count, width))
    )
    X[-3:] = X[:3]
    y[-3:] = (y[:3] + 1) % n_classes
    return X.astype(dtype), y


def exact_minimum(X, signs, lam):
    """The squared hinge's minimum, as least squares over the slacks."""
    basis = np.linalg.svd(X.astype(float) - X.mean(axis=0, dtype=float), full_matrices=False)
    rows = signs[:, None] * np.column_stack([basis[0] * basis[1], np.ones(len(X))])
    width = rows.shape[1]
    penalty = np.sqrt(lam * len(X) / 2) * np.eye(width - 1, width + len(X))
    matrix = np.vstack([np.hstack([rows, -np.eye(len(X))]), penalty])
    low = np.repeat([-np.inf, 0], [width, len(X)])
    wanted = np.repeat([1.0, 0], [len(X), width - 1])
    return 2 * lsq_linear(matrix, wanted, (low, np.inf), "bvls", tol=1e-14).cost / len(X)


@pytest.mark.loops
@pytest.mark.parametrize("shape", [(100, 4), (90, 20), (70, 45), (40, 300)])
@pytest.mark.parametrize("lam", [1e-8, 1e-5, 1e-2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_conflicting_labels_under_a_weak_penalty_take_few_passes(shape, lam, dtype):
    X, y = overlapping(*shape, dtype=dtype)
    svm, signs = OneVsAllSVM(lam, max_iter=600).fit(X, y), np.where(y == 0, 1, -1)
    reached = objective(svm.coef_[0].astype(float), svm.intercept_[0], X, signs, lam, 2)
    assert reached == pytest.approx(exact_minimum(X, signs, lam), rel=1e-3)


@pytest.mark.parametrize("shape", [(20_000, 60), (3000, 400)])
def test_many_overlapping_samples_take_few_passes(shape):
    X, y = overlapping(*shape)
    X[:, -1] = X[:, 0]  # a direction in which only rounding pulls
    signs, models = np.where(y == 0, 1, -1), [OneVsAllSVM(1e-8, max_iter=600) for _ in range(2)]
    models[0].fit(X, signs), models[1].set_params(tol=1e-6).fit(X.astype(float), signs)
    values = [
        objective(m.coef_[0].astype(float), m.intercept_[0], X, signs, 1e-8, 2) for m in models
    ]
    assert values[0] == pytest.approx(values[1], rel=1e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("shape", [(300, 40), (60, 900), (4200, 4300)])
def test_sparse_rows_give_what_dense_ones_do(shape, loss):
    X = sparse.random(*shape, density=min(0.1, 30 / shape[1]), format="csc", random_state=0)
    y = X @ np.random.default_rng(0).normal(size=shape[1]) > 0
    svm = OneVsAllSVM(loss=loss, tol=1e-5)
    expected = svm.fit(X.toarray(), y).decision_function(X.toarray())
    assert_allclose(svm.fit(X, y).decision_function(X), expected, atol=0.01)


def test_sparse_rows_stay_sparse():
    columns, y = np.random.default_rng(0).integers(10**6, size=(20_000, 5)), np.arange(20_000) % 2
    X = sparse.csr_array(
        (np.ones(10**5), columns.ravel(), np.arange(0, 10**5 + 1, 5)), (20_000, 10**6)
    )
    assert OneVsAllSVM().fit(X, y).score(X, y) > 0.99


def test_words_weighted_by_tf_idf(toy):
    model = make_pipeline(features("words", norm=None), TfidfTransformer(), OneVsAllSVM())
    assert model.fit(*toy).score(*toy) > 0.8


@pytest.mark.parametrize("shape", [(300, 5), (60, 200)])
@pytest.mark.parametrize(
    ("dtype", "factor"), [("f4", 1e20), ("f4", 1e-25), ("f8", 1e90), ("f8", 1e-90)]
)
def test_huge_and_tiny_features_give_the_same_scores(shape, dtype, factor):
    X, y = overlapping(*shape, dtype=dtype)
    for lam, scaled_lam in [("scale", "scale"), (0.1, 0.1 * factor**2)]:
        expected = OneVsAllSVM(lam).fit(X, y).decision_function(X)
        svm = OneVsAllSVM(scaled_lam).fit(X * factor, y)
        assert_allclose(svm.decision_function(X * factor), expected, atol=0.01)


@pytest.mark.parametrize(("dtype", "factor"), [("f4", 1e-40), ("f4", 1e36), ("f8", 1e200)])
def test_features_at_the_ends_of_their_type_are_refused(dtype, factor):
    X, y = overlapping(30, 5, dtype=dtype)
    with pytest.raises(ValueError, match="Rescale"):
        OneVsAllSVM().fit(X * factor, y)


def test_a_class_without_weight_is_never_chosen():
    X, y = overlapping(300, 5)
    assert set(OneVsAllSVM(class_weight={0: 0, 1: 1, 2: 1}).fit(X, y).predict(X)) == {1, 2}


def test_threads_change_nothing_in_newtons_method():
    X, y = overlapping(600, 4, 200)
    assert_array_equal(OneVsAllSVM(n_jobs=2).fit(X, y).coef_, OneVsAllSVM().fit(X, y).coef_)


@pytest.mark.parametrize("shape", [(40, 100), (100, 40)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("odd", ["column", "row", "constant", "sparse constant"])
def test_one_feature_or_sample_of_another_scale(shape, dtype, odd):
    X, y = overlapping(*shape, n_classes=2, dtype=dtype)
    if odd == "column":
        X[:, 0] *= 1e4
    elif odd == "row":
        X[5] *= 1e4
    else:
        X[:, 0] = 1e4 if odd == "sparse constant" else 1.7e9
    given = X
    if odd == "sparse constant":
        X = np.hstack([X, np.zeros((len(X), 9 * shape[1]), dtype)])
        given = sparse.csr_array(X)
    svm, signs = OneVsAllSVM(0.01).fit(given, y), 2 * y - 1
    reached = objective(svm.coef_[0].astype(float), svm.intercept_[0], X, signs, 0.01, 2)
    assert reached == pytest.approx(exact_minimum(X, signs, 0.01), rel=2e-3)


def test_rows_too_large_to_copy_are_centred_by_blocks(monkeypatch):
    X, y = overlapping(400, 20)
    expected = OneVsAllSVM(1e-4).fit(X + 500, y).coef_
    monkeypatch.setattr("scenebow._solvers.rows._MOST_COPIED", 0)
    assert_allclose(OneVsAllSVM(1e-4).fit(X + 500, y).coef_, expected, atol=1e-4)
