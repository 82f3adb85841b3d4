"""Probabilities, and how familiar a sample is."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from changes import changed, with_color_cast
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, config_context
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from strangers import JUNK
from support import ENCODERS, features, tiles

from scenebow import FunctionExtractor, OneVsAllSVM, ScenePipeline, make_scene_classifier
from scenebow._solvers.folds import held_out_folds
from scenebow.datasets import load_image_folder

BOTH = {"probability": True, "novelty": True}


def blobs(count, width, n_classes, spread):
    X, y = make_blobs(count, width, centers=n_classes, cluster_std=spread, random_state=0)
    return (X[::2], y[::2]), (X[1::2], y[1::2])


@pytest.mark.parametrize(("width", "n_classes", "spread"), [(900, 6, 65), (20, 2, 18), (8, 5, 7)])
def test_confidence_matches_accuracy_on_new_samples(width, n_classes, spread):
    train, (X, y) = blobs(2400, width, n_classes, spread)
    svm = OneVsAllSVM(**BOTH).fit(*train)
    probabilities = svm.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), svm.predict(X))
    assert 0.5 < svm.score(X, y) < 0.98
    assert probabilities.max(axis=1).mean() == pytest.approx(svm.score(X, y), abs=0.04)
    assert np.mean(svm.score_samples(X) >= svm.offset_) == pytest.approx(0.95, abs=0.03)


def test_equal_classes_keep_their_plain_svms():
    X, y = make_blobs(300, 50, centers=3, cluster_std=20, random_state=0)
    plain, svm = OneVsAllSVM().fit(X, y), OneVsAllSVM(class_weight="balanced", **BOTH).fit(X, y)
    assert_allclose(svm.coef_, plain.coef_, rtol=1e-12)
    assert_allclose(svm.intercept_, plain.intercept_, atol=1e-12)


@pytest.mark.parametrize("y", ["aabbc", "aab", "ab", "abc", "aaaaaab"])
def test_classes_of_one_sample(y):
    y = np.array(list(y))
    X = np.equal.outer(y, list("abc")) + np.random.default_rng(0).normal(0, 0.05, (len(y), 3))
    svm = OneVsAllSVM(1e-3, **BOTH).fit(X, y)
    assert_array_equal(svm.classes_[svm.predict_proba(X).argmax(axis=1)], y)
    assert 0.5 < svm.predict_proba(X).max() < 0.99  # so few cannot prove certainty
    assert np.isfinite(svm.score_samples(np.vstack([X, 0 * X]))).all()


def test_sparse_rows_and_weightless_samples_change_nothing(monkeypatch):
    (X, y), _ = blobs(400, 30, 3, 12)
    X = X * (abs(X) > 20)
    monkeypatch.setattr("scenebow._solvers.linear_svm._FOLD_TOL", 0)  # solvers stop differently
    svm = OneVsAllSVM(tol=1e-6, **BOTH)
    dense, thin = (clone(svm).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    junk = np.vstack([X, 50 + X]), np.concatenate([y, y[::-1]]), np.repeat([1, 0], len(y))
    for other, rows in [(thin, sparse.csr_array(X)), (svm.fit(*junk), X)]:
        assert_allclose(other.predict_proba(rows), dense.predict_proba(X), atol=0.02)
        assert_allclose(other.score_samples(rows), dense.score_samples(X), atol=1e-3)


@pytest.mark.parametrize(("count", "n_folds"), [(4, 2), (100, 5), (1500, 4), (50_000, 1)])
def test_folds_are_disjoint_and_no_more_than_enough(count, n_folds):
    folds = held_out_folds(np.arange(count) % 2, np.ones(count))
    held = np.concatenate(folds)
    assert (len(folds), len(set(held))) == (n_folds, len(held))
    assert min(count, 1200) <= len(held) <= 3000


@pytest.mark.parametrize("sizes", [[2] * 600, [10] * 150, [3, 40, 9000], [1, 2, 7]])
def test_the_first_fold_takes_from_every_class_and_no_fold_empties_one(sizes):
    labels = np.repeat(range(len(sizes)), sizes)
    folds = held_out_folds(labels, np.ones(len(labels)))
    taken = np.array([np.bincount(labels[fold], minlength=len(sizes)) for fold in folds])
    assert_array_equal(taken[0] > 0, np.array(sizes) > 1)
    assert (taken < sizes).all()
    assert len(folds) * len(sizes) <= max(150, len(sizes))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_weight_of_two_is_a_repeated_row(layout):
    (X, y), _ = blobs(120, 200, 4, 40)
    X = X * (abs(X) > 65)  # thin enough to stay sparse
    counts, svm = 1 + (np.arange(len(y)) % 3 > 0), OneVsAllSVM(**BOTH)
    weighted = clone(svm).fit(layout(X), y, counts)
    repeated = svm.fit(layout(X.repeat(counts, axis=0)), y.repeat(counts))
    assert repeated.temperature_ == pytest.approx(weighted.temperature_, rel=0.02)
    assert_allclose(repeated.score_samples(X), weighted.score_samples(X), atol=0.1)


def test_a_feature_that_never_varied_is_no_evidence():
    (X, y), _ = blobs(200, 30, 3, 12)
    svm = OneVsAllSVM(**BOTH).fit(np.c_[X, np.tile([0, 0.3], (len(X), 1))], y)
    scores = [svm.score_samples(np.c_[X, np.tile(new, (len(X), 1))]) for new in ([0, 0.3], [9, 9])]
    assert_allclose(*scores, atol=1e-9)


@pytest.mark.parametrize(
    ("dtype", "factor", "shift"), [("f8", 1, 1e8), ("f8", 1e-40, 0), ("f4", 1e19, 0)]
)
def test_familiarity_does_not_depend_on_the_unit_or_the_origin(dtype, factor, shift):
    (X, y), _ = blobs(200, 5, 3, 2)
    scores = [
        OneVsAllSVM(**BOTH).fit(rows, y, outliers=-rows[:1] + 2 * rows[1]).score_samples(rows)
        for rows in (X, (X * factor + shift).astype(dtype))
    ]
    assert_allclose(*scores, atol=0.05)


def test_an_outlier_marks_what_is_like_it_unless_a_class_is():
    (X, y), (new, _) = blobs(400, 300, 2, 20)
    own = X[y == 0].mean(axis=0)
    # It is further into the first class than that class's samples are.
    outlier = 2 * own + np.random.default_rng(1).normal(0, 60, 300)
    strangers = outlier + np.random.default_rng(2).normal(0, 20, (20, 300))
    svm = OneVsAllSVM(**BOTH)
    assert (svm.fit(X, y).score_samples(strangers) >= svm.offset_).all()
    assert (svm.fit(X, y, outliers=[outlier, own]).score_samples(strangers) < svm.offset_).all()
    assert np.mean(svm.score_samples(new) >= svm.offset_) > 0.9
    with pytest.raises(ValueError, match="outliers must be rows of 300 features"):
        svm.fit(X, y, outliers=[outlier[1:]])


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_gives_its_svm_the_probes_that_its_extractor_takes(toy, routing):
    def refusing_black(picture):
        assert picture.any()
        return tiles(picture, 16)

    for function, count in [(partial(tiles, side=16), 22), (refusing_black, 14)]:
        steps = FunctionExtractor(function), ENCODERS["words"](), OneVsAllSVM(novelty=True)
        with config_context(enable_metadata_routing=routing):
            model = ScenePipeline(make_pipeline(*steps).steps).fit(*toy)
        assert model[-1].outliers_.shape == (count, 12)


def test_probes_go_through_unions_and_nested_pipelines_unless_declined(toy):
    union, svm = make_union(features("tiny"), features("color")), OneVsAllSVM(novelty=True)
    model = ScenePipeline([("union", union), ("rest", make_pipeline(StandardScaler(), svm))])
    assert len(model.fit(*toy)[-1][-1].outliers_) == 22
    with config_context(enable_metadata_routing=True):
        assert len(model.fit(*toy)[-1][-1].outliers_) == 22
        svm.set_fit_request(outliers=False)
        assert len(model.fit(*toy)[-1][-1].outliers_) == 0


def test_neither_copies_the_rows():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).standard_normal((600, 100_000), np.float32) + np.c_[y].astype("f")
    OneVsAllSVM(**BOTH).fit(X[:9], y[:9])
    tracemalloc.start()
    OneVsAllSVM(**BOTH).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_each_is_there_only_when_asked_for():
    train, _ = blobs(40, 3, 2, 1)
    svm = OneVsAllSVM(**BOTH).fit(*train).set_params(probability=False, novelty=False).fit(*train)
    assert not any(hasattr(svm, name) for name in ("predict_proba", "score_samples", "offset_"))
    with pytest.raises(NotFittedError):
        svm.set_params(probability=True).predict_proba(train[0])


def test_a_small_class_of_text_is_familiar(toy):
    X, y = [*toy[0], *JUNK["text"](6, 0)], [*toy[1], *["page"] * 6]
    model = make_scene_classifier("fast", 2, 0).fit(X, y)
    assert np.mean(model.score_samples(JUNK["text"](30, 1)) >= model.offset_) >= 0.8
    assert np.mean(model.score_samples(JUNK["noise"](30, 1)) < model.offset_) >= 0.95


@pytest.mark.filterwarnings("ignore::scenebow.BlankPictureWarning")
def test_a_preset_keeps_scenes_and_rejects_what_is_none(real_data, decoded):
    X, y = load_image_folder(real_data / "sun8", return_X_y=True)
    model = make_scene_classifier("fast", 2, 0).fit(X[::4], y[::4])
    assert len(decoded) < 2 * len(X[::4])  # all once, and some for the codebook and the nuisance
    assert np.mean(model.score_samples(X[1::4]) >= model.offset_) > 0.9
    for make in JUNK.values():
        assert np.mean(model.score_samples(make(20, 0)) < model.offset_) >= 0.95


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_taken_for_foliage(real_data, seed):
    X, y = load_image_folder(real_data / "scene15" / "train", return_X_y=True)
    model = make_scene_classifier("balanced", 2, seed).fit(X[::2], y[::2])
    assert np.mean(model.score_samples(JUNK["noise"](60, seed)) < model.offset_) >= 0.95


@pytest.mark.filterwarnings("ignore::scenebow.BlankPictureWarning")
@pytest.mark.parametrize(("per_class", "n_draws"), [(5, 6), (50, 1)])
def test_two_classes_reject_junk_and_overlook_a_colour_cast(real_data, per_class, n_draws):
    X, y = load_image_folder(real_data / "scene15" / "train", return_X_y=True)
    classes, kept = ["Coast", "Forest"], []
    for seed in range(n_draws):
        pictures = np.random.default_rng(seed).permuted([X[y == name] for name in classes], axis=1)
        model = make_scene_classifier("balanced", 2, seed)
        model.fit(pictures[:, :per_class].ravel(), np.repeat(classes, per_class))
        for make in JUNK.values():
            assert np.mean(model.score_samples(make(20, seed)) < model.offset_) >= 0.95
        versions = pictures[:, 50:].ravel(), changed(pictures[:, 50:].ravel(), with_color_cast)
        kept.append([model.score_samples(new) >= model.offset_ for new in versions])
    plain, cast = np.swapaxes(kept, 0, 1)
    assert plain.mean() >= 0.9  # over the draws, since five pictures can all be unusual ones
    assert np.mean(plain == cast) >= 0.97
