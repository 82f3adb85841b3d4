"""Learning from samples without labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from confidence import calibration_error
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from strangers import noise
from support import texture

from scenebow import OneVsAllSVM, ScenePipeline, SemiSupervisedSVM, explain, make_scene_classifier
from scenebow._neighbours import semi_supervised
from scenebow.datasets import load_image_folder

DIGITS = load_digits(return_X_y=True)
X, y = (part[:500] for part in DIGITS)  # the first ten are one of each class
X_TEST, Y_TEST = (part[1000:] for part in DIGITS)


def hidden(labels, count, mark=None):
    return [*labels[:count], *[mark] * (len(labels) - count)]


@parametrize_with_checks(
    [SemiSupervisedSVM(tol=1e-12)],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "it has -1 as a class"},
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [10, 30])
def test_unlabelled_samples_help(count):
    alone = OneVsAllSVM(class_weight="balanced").fit(X[:count], y[:count]).score(X_TEST, Y_TEST)
    model = SemiSupervisedSVM(probability=True, novelty=True).fit(X, hidden(y, count))
    assert model.score(X_TEST, Y_TEST) > alone + 0.05
    is_right = model.predict(X_TEST) == Y_TEST
    assert calibration_error(model.predict_proba(X_TEST).max(axis=1), is_right) < 0.12


def test_every_mark_of_a_missing_label_gives_one_model():
    expected, text = SemiSupervisedSVM().fit(X, hidden(y, 20)), y.astype(str)
    assert expected.classes_.dtype.kind == "i"
    for given in [
        np.array(hidden(y, 20, -1)),
        np.array(hidden(y, 20, np.nan)),
        pd.Series(hidden(y, 20), dtype="Int64"),
        hidden(text, 20, np.nan),
        hidden(text, 20, -1),
        np.array(hidden(text, 20, -1)),
        pd.Series(hidden(text, 20), dtype="category"),
    ]:
        model = SemiSupervisedSVM().fit(X, given)
        assert_array_equal(model.coef_, expected.coef_)
        assert_array_equal(model.classes_.astype(float), range(10))


def test_without_the_option_minus_one_is_a_class_and_the_error_names_it():
    assert OneVsAllSVM().fit(X, hidden(y, 20, -1)).classes_[0] == -1
    with pytest.raises(ValueError, match="semi_supervised=True"):
        make_scene_classifier().fit(["never read.jpg"] * 3, ["a", "b", None])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([None] * 3, "no labels at all"),
        (["a", None, -1], "only one class"),
        (np.array(["coast", "forest", "None"]), r"astype\(object\)"),
        (np.array(["cat", "dog", None], "U3"), "'Non'"),
    ],
)
def test_bad_labels_are_refused_before_any_picture_is_read(labels, message):
    with pytest.raises(ValueError, match=message):
        make_scene_classifier(semi_supervised=True).fit(["never read.jpg"] * 3, labels)


def test_with_all_labels_or_weightless_others_it_is_the_plain_svm():
    expected = OneVsAllSVM().fit(X[:50], y[:50]).coef_
    assert_array_equal(SemiSupervisedSVM().fit(X[:50], y[:50]).coef_, expected)
    weights = np.arange(len(y)) < 50
    assert_array_equal(SemiSupervisedSVM().fit(X, hidden(y, 50), weights).coef_, expected)


def test_unlabelled_copies_of_labelled_samples_change_nothing():
    expected = SemiSupervisedSVM(probability=True).fit(X, hidden(y, 30)).predict_proba(X_TEST)
    model = SemiSupervisedSVM(probability=True).fit(np.r_[X, X[:30]], hidden([*y, *y[:30]], 30))
    assert abs(model.predict_proba(X_TEST) - expected).max() < 0.05


def test_one_more_label_hardly_moves_the_confidence():
    models = (SemiSupervisedSVM(probability=True).fit(X, hidden(y, count)) for count in (10, 11))
    before, after = (model.predict_proba(X_TEST).max(axis=1).mean() for model in models)
    assert abs(after - before) < 0.05


def test_inside_an_inner_pipeline():
    model = ScenePipeline(
        [("scale", StandardScaler()), ("rest", make_pipeline(SemiSupervisedSVM()))]
    )
    assert model.fit(X, hidden(y, 30)).score(X_TEST, Y_TEST) > 0.7


def test_clusters_that_cut_across_the_classes_do_no_harm():
    random = np.random.default_rng(0)
    centres, labels = 3 * random.standard_normal((40, 60)), np.arange(3000) % 2
    rows = random.standard_normal((3000, 61))
    rows[:, 1:] += centres[random.integers(40, size=3000)]
    rows[:, 0] = 0.3 * rows[:, 0] + 2 * labels
    test = rows[1000:], labels[1000:]
    alone = OneVsAllSVM("auto").fit(rows[:100], labels[:100]).score(*test)
    assert alone > 0.7
    model = SemiSupervisedSVM("auto").fit(rows[:1000], hidden(labels[:1000], 100))
    assert model.score(*test) > alone - 0.01


@pytest.mark.parametrize("n_unlabelled", [1, 2, 5])
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], [0, 0, 1], [0, 0, 1, 1, 2]])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_tiny_and_repeated_sets(labels, n_unlabelled, spread):
    truth = np.r_[labels, np.zeros(n_unlabelled, int)]
    rows = np.eye(4)[truth] + spread * np.random.default_rng(0).standard_normal((len(truth), 4))
    model = SemiSupervisedSVM("auto", probability=True, novelty=True)
    assert_array_equal(model.fit(rows, hidden(truth, len(labels))).predict(rows), truth)
    assert np.isfinite(model.score_samples(rows)).all()


def test_class_weights_move_the_odds_and_zero_removes_a_class():
    even, tilted, without = (
        SemiSupervisedSVM(class_weight=weights, probability=True).fit(X, hidden(y, 30))
        for weights in (None, {0: 5}, {0: 0})
    )
    shifts = tilted.predict_log_proba(X_TEST) - even.predict_log_proba(X_TEST)
    assert np.mean(shifts[:, 0] - shifts[:, 1]) == pytest.approx(np.log(5), rel=0.1)
    assert 0 not in without.predict(X_TEST)


def test_sparse_rows_threads_and_a_sample_of_the_guesses(monkeypatch):
    expected = SemiSupervisedSVM().fit(X, hidden(y, 30))
    assert_array_equal(SemiSupervisedSVM(n_jobs=2).fit(X, hidden(y, 30)).coef_, expected.coef_)
    wide = sparse.hstack([X, sparse.csr_array((len(X), 900))], "csr")
    model = SemiSupervisedSVM(novelty=True).fit(wide, hidden(y, 30))
    assert np.mean(model.predict(wide) == expected.predict(X)) > 0.97
    monkeypatch.setattr(semi_supervised, "_MOST_GUESSED", 300)
    model = SemiSupervisedSVM(novelty=True).fit(X, hidden(y, 30))
    assert np.mean(model.predict(X) == expected.predict(X)) > 0.95


def test_in_a_search_only_labelled_samples_are_scored():
    model = make_pipeline(StandardScaler(), SemiSupervisedSVM())
    search = GridSearchCV(model, {"semisupervisedsvm__lam": [0.01, 0.1]}, cv=2)
    assert search.fit(X, np.array(hidden(y, 100, -1))).best_score_ > 0.8


def test_a_preset_is_an_ordinary_model(toy):
    pictures, labels = toy
    given = np.where(np.arange(len(labels)) % 6, None, labels)
    model = make_scene_classifier("fast", random_state=0, semi_supervised=True)
    model = pickle.loads(pickle.dumps(model.fit([*pictures, *noise(20, 0)], [*given, *[-1] * 20])))
    assert model.score(pictures, labels) > 0.9
    assert model.score(pictures, given) == 1
    assert (model.score_samples(noise(5, 1)) < model.offset_).all()
    assert_allclose(
        explain(model, pictures[0]).score, model.decision_function(pictures[:1]).max(), 1e-4
    )
    plain = make_scene_classifier("fast", random_state=0).fit(pictures, labels)
    assert len(pickle.dumps(model[-1])) < 1.01 * len(pickle.dumps(plain[-1]))


def test_a_few_labels_among_many_pictures_still_show_classes_of_appearance():
    tints = [("black", "white"), ("#301800", "#ffe8c0")]
    labels = np.arange(500) % 2
    greys = (Image.fromarray(texture((48, 48), seed)) for seed in range(500))
    pictures = [ImageOps.colorize(grey, *tints[i]) for grey, i in zip(greys, labels, strict=True)]
    model = make_scene_classifier("fast", 2, 0, semi_supervised=True)
    model.set_params(sift__working_size=64).fit(pictures[:450], hidden(labels[:450], 20, -1))
    assert model["encoder"].appearance_.shape[1] == 2
    assert model.score(pictures[450:], labels[450:]) > 0.95


@pytest.mark.real
def test_one_label_a_class_of_real_pictures(real_data):
    paths, labels = load_image_folder(real_data / "sun8", return_X_y=True)
    order = np.arange(800).reshape(8, 100).T.ravel()
    rows = make_scene_classifier("fast", 2, 0)[:-1].fit_transform(paths[order])
    labels, test = labels[order][:560], (rows[560:], labels[order][560:])
    model = make_scene_classifier(semi_supervised=True)[-1].fit(rows[:560], hidden(labels, 8))
    assert model.score(*test) > OneVsAllSVM().fit(rows[:8], labels[:8]).score(*test) + 0.15
    assert 0.01 < np.mean(model.score_samples(test[0]) < model.offset_) < 0.12
