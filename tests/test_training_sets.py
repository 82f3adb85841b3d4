"""Uneven classes, a few pictures, and wrong labels."""

import numpy as np
import pytest
from confidence import calibration_error
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.utils.class_weight import compute_sample_weight
from training_sets import uneven_splits, with_wrong_labels

from scenebow import OneVsAllSVM, explain, make_scene_classifier
from scenebow._solvers.calibration import _LogitModel
from scenebow._solvers.folds import held_out_folds
from scenebow._solvers.linear_svm import LocalTrainer
from scenebow._solvers.trainer import Settings
from scenebow.datasets import load_image_folder


def separable(sizes, signal=0.3):
    """Long rows, as the presets' are: (X, y) of these class sizes, and 200 new ones a class."""
    random = np.random.default_rng(0)
    means = signal * random.standard_normal((len(sizes), 1000))
    labels = (np.repeat(range(len(sizes)), counts) for counts in (sizes, 200))
    return [(means[y] + random.standard_normal((len(y), 1000)), y) for y in labels]


def recalls(svm, X, y):
    return recall_score(y, svm.predict(X), average=None)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("sizes", [(60, 4), (1, 60), (60, 30, 8, 3), (40, 1, 40, 1)])
def test_balanced_weights_find_the_small_classes(sizes, loss):
    train, test = separable(sizes)
    assert recalls(OneVsAllSVM(loss=loss).fit(*train), *test).min() < 0.2
    svm = OneVsAllSVM(loss=loss, class_weight="balanced", probability=True).fit(*train)
    assert recalls(svm, *test).min() > 0.7
    scores = test[0] @ svm.coef_.T + svm.intercept_
    assert_allclose(svm.decision_function(test[0]), scores.squeeze())
    assert_array_equal(svm.predict_proba(test[0]).argmax(axis=1), svm.predict(test[0]))


def test_a_dict_moves_the_odds_by_its_ratio():
    train, (X, _) = separable((30, 30, 30), signal=0.1)
    even, tilted = (
        OneVsAllSVM(1e-3, class_weight=weights, probability=True).fit(*train).predict_log_proba(X)
        for weights in (None, {0: 5})
    )
    assert np.mean((tilted - even) @ [1, -0.5, -0.5]) == pytest.approx(np.log(5), rel=0.4)


def test_sample_weights_count_inside_balanced_classes_or_balance_them():
    (X, y), test = separable((60, 30, 4))
    uneven = np.random.default_rng(0).uniform(0.2, 3, len(y))
    assert recalls(OneVsAllSVM(class_weight="balanced").fit(X, y, uneven), *test).min() > 0.9
    balancing = compute_sample_weight("balanced", y)
    assert recalls(OneVsAllSVM(probability=True).fit(X, y, balancing), *test).min() > 0.9


def test_repeating_a_small_class_does_not_make_it_large():
    (X, y), test = separable((60, 30, 4))
    copies = np.array([1, 2, 15])[y]
    svm = OneVsAllSVM(class_weight="balanced").fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert recalls(svm, *test).min() > 0.9


def test_overlapping_classes_lose_nothing():
    X, y = make_classification(9000, 10, n_informative=4, weights=[0.95], random_state=0)
    train, (X, y) = (X[:1000], y[:1000]), (X[1000:], y[1000:])
    ours = OneVsAllSVM(class_weight="balanced").fit(*train)
    plain = OneVsAllSVM().fit(*train, compute_sample_weight("balanced", train[1]))
    assert recalls(ours, X, y).mean() > recalls(plain, X, y).mean() - 0.01
    ours, plain = (OneVsAllSVM(probability=flag).fit(*train) for flag in (True, False))
    assert ours.score(X, y) > plain.score(X, y) - 0.002


def test_the_calibrations_gradient():
    random, labels = np.random.default_rng(0), np.repeat(range(4), [1, 3, 8, 20])
    weights = random.uniform(0.5, 2, len(labels))
    folds = held_out_folds(labels, weights)
    trainer = LocalTrainer(np.eye(len(labels)), labels, weights, Settings(True, 1e-3, 9, 1, None))
    model = _LogitModel(trainer, 0.01, folds, [random.normal(size=(len(f), 4)) for f in folds])
    at = np.array([0.5, 0.2, 1, 0.7])
    assert_allclose(model.loss(at)[1], approx_fprime(at, lambda p: model.loss(p)[0]), atol=1e-4)


@pytest.fixture(scope="module")
def scenes(real_data):
    """A thousand pictures' rows to train on, and five hundred others."""
    X, y = load_image_folder(real_data / "scene15" / "train", return_X_y=True)
    is_new, features = np.arange(len(y)) % 3 == 0, make_scene_classifier("fast", 2, 0)[:-1]
    rows = features.fit_transform(X[~is_new])
    return (rows, y[~is_new]), (features.transform(X[is_new]), y[is_new])


def scores_over_draws(svm, scenes, sizes):
    """The mean accuracy, and the mean share that is familiar."""
    found = []
    for _, train, (X, y) in uneven_splits(*scenes[0], sizes, 100):
        found.append([balanced_accuracy_score(y, svm.fit(*train).predict(X))])
        found[-1].append(np.mean(svm.score_samples(X) >= svm.offset_))
    return np.mean(found, axis=0)


@pytest.mark.parametrize("sizes", [(2, 1), (2, 1, 1, 1), (2, 2, 1, 1)])
def test_a_second_picture_does_not_take_the_other_classes(scenes, sizes):
    svm = make_scene_classifier()[-1]
    one_each, more = (scores_over_draws(svm, scenes, n)[0] for n in ([1] * len(sizes), sizes))
    assert more > one_each - 0.01


@pytest.mark.parametrize("lam", [1e-7, 1, 100])
def test_any_penalty_keeps_the_classes_and_the_familiar(scenes, lam):
    svm = make_scene_classifier()[-1]
    expected = scores_over_draws(svm, scenes, (15, 10, 5, 3))[0]
    accuracy, kept = scores_over_draws(svm.set_params(lam=lam), scenes, (15, 10, 5, 3))
    assert (accuracy > expected - 0.08, kept > 0.9) == (True, True)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weights_change_neither_what_is_familiar_nor_a_classs_size(n_classes):
    train, (X, y) = separable([40] * n_classes, signal=0.2)
    svm = OneVsAllSVM(class_weight={0: 30}, novelty=True).fit(*train)
    assert np.mean(svm.score_samples(X) >= svm.offset_) > 0.9
    one_heavy = np.r_[30, np.ones(len(train[1]) - 1)]
    assert OneVsAllSVM(probability=True).fit(*train, one_heavy).score(X, y) > 0.95


def test_wrong_labels_get_a_stronger_penalty(scenes):
    (X, y), test = scenes
    noisy = with_wrong_labels(y, 0.25, 0)
    clean, chosen = (make_scene_classifier()[-1].fit(X, labels) for labels in (y, noisy))
    assert chosen.lam_ > 3 * clean.lam_
    fixed = make_scene_classifier().set_params(svm__lam=5e-5)[-1].fit(X, noisy)
    assert fixed.lam_ == 5e-5
    assert chosen.score(*test) > fixed.score(*test) + 0.02


def test_a_preset_counts_uneven_classes_alike(real_data):
    sizes, scores = np.geomspace(60, 3, 8).round().astype(int), []
    for seed, train, (X, y) in uneven_splits(
        *load_image_folder(real_data / "sun8", True), sizes, 3
    ):
        model = make_scene_classifier("fast", 2, seed).fit(*train)
        scores.append(balanced_accuracy_score(y, model.predict(X)))
    assert np.mean(scores) > 0.83
    found = explain(model, X[0])
    assert found.score == pytest.approx(model.decision_function(X[:1]).max(), abs=1e-4)
    assert found.shares.sum() + found.appended + found.bias == pytest.approx(found.score, abs=1e-3)


@pytest.mark.parametrize(("per_class", "most"), [(1, 0.25), (2, 0.12)])
def test_the_default_preset_is_calibrated_on_a_few_pictures(real_data, per_class, most):
    confidence, is_right = [], []
    pictures = load_image_folder(real_data / "sun8", True)
    for seed, train, (X, y) in uneven_splits(*pictures, [per_class] * 8, 3):
        model = make_scene_classifier("balanced", 2, seed).fit(*train)
        probabilities = model.predict_proba(X[::6])
        confidence += list(probabilities.max(axis=1))
        is_right += list(model.classes_[probabilities.argmax(axis=1)] == y[::6])
    assert calibration_error(np.array(confidence), np.array(is_right)) <= most
