"""Finding copies and wrong labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from audits import COPIES, drawn
from changes import COMMON, changed, resized, saved
from numpy.testing import assert_allclose
from PIL import Image, ImageOps
from sklearn.linear_model import Ridge
from strangers import JUNK
from support import features, texture
from training_sets import with_wrong_labels

from scenebow import (
    ColorHistogramTransformer,
    OneVsAllSVM,
    auditing,
    find_duplicates,
    find_mislabelled,
    make_scene_classifier,
)
from scenebow._neighbours.label_noise import _held_out_ridge
from scenebow.datasets import load_image_folder


def pictures(count):
    return [Image.fromarray(texture((40, 50, 3), seed)).resize((200, 160)) for seed in range(count)]


def test_each_kind_of_copy_joins_its_original_only():
    X, kinds = pictures(30), [f for name, f in COPIES.items() if name != "white border"]
    copies = [change(picture) for change, picture in zip(kinds, X, strict=False)]
    expected = [[index, 30 + index] for index in range(len(copies))]
    assert find_duplicates(iter(X + copies)) == find_duplicates(X + copies, n_jobs=2) == expected
    assert find_duplicates([X[1], copies[1]]) == [[0, 1]]
    assert find_duplicates(X[:1]) == []


def test_a_model_finds_copies_with_other_margins():
    X = pictures(20)
    X.append(COMMON["black bars"](X[3]))
    assert find_duplicates(X) == []
    assert find_duplicates(X, make_scene_classifier("fast", random_state=0)) == [[3, 20]]


def test_more_copies_than_candidates_are_one_group():
    first, *others = pictures(12)
    families = first, saved(resized(first, 0.4), "JPEG", quality=30)
    X = [np.asarray(image) * (1 - step / 99) for image in families for step in range(15)]
    assert find_duplicates([*X, *[first] * 20, *others]) == [list(range(50))]


@pytest.mark.parametrize("kind", JUNK)
def test_different_junk_is_not_joined_but_the_same_is(kind):
    X = JUNK[kind](20, 0)
    assert find_duplicates([*X, X[4].copy()]) == [[4, 20]]


@pytest.mark.parametrize("side", [40, 120, 280])
def test_a_shared_outline_joins_nothing(side):
    is_inside = np.hypot(*np.mgrid[-150:150, -150:150]) < side / 2
    faint = (np.asarray(each.convert("L").resize((300, 300))) // 16 for each in pictures(40))
    X = [np.where(is_inside, each, 255) for each in faint]
    assert find_duplicates([*X, X[7][:, ::-1]]) == [[7, 40]]


@pytest.mark.parametrize("count", [2, 5, 20])
def test_other_things_before_one_background_are_no_copies(count):
    background, *things = pictures(30)
    frames = [background.copy() for _ in range(count)]
    for index, frame in enumerate(frames):
        frame.paste(things[index].resize((60, 60)), (5 * index, 40))
    assert find_duplicates([*frames, *things, COPIES["all four"](frames[0])]) == [[0, count + 29]]


@pytest.mark.parametrize("side", [1, 2, 4, 8])
def test_tiny_pictures_are_joined_only_if_equal(side):
    X = list(np.random.default_rng(0).random((60, side, side)))
    assert find_duplicates([*X, X[3]]) == [[3, 60]]


def test_the_held_out_ridge_is_a_fit_without_each_row():
    random = np.random.default_rng(0)
    points, targets = random.random((2, 12, 3), np.float32)
    weights = random.random(12, np.float32)
    found = _held_out_ridge(points, targets, weights)
    ridge = Ridge(np.cov(points.T, aweights=weights, bias=True).trace())
    for row, is_other in enumerate(~np.eye(12, dtype=bool)):
        ridge.fit(points, targets, weights * is_other)
        assert_allclose(found[row], ridge.predict(points)[row], atol=1e-5)


def test_a_wrong_label_heads_the_list_though_its_copies_agree(toy_files, capsys):
    X, y = toy_files
    assert find_mislabelled(X, y) == []
    assert capsys.readouterr().err == ""
    original = Image.open(X[0])
    copies = [ImageOps.mirror(original), resized(original, 0.9), original.convert("RGB")]
    found = find_mislabelled(X + copies, ["coffee", *y[1:], *["coffee"] * 3], verbose=True)
    out, err = capsys.readouterr()
    assert (out, "Encoding: 100%" in err) == ("", True)
    table = pd.DataFrame(found)
    assert list(table) == ["index", "name", "label", "suggested", "probability"]
    assert table["index"].tolist() == [0, 36, 37, 38]
    assert found[0][1:4] == (X[0], "coffee", "brick")
    assert found[1].name == "picture 36"
    assert found[0] == find_mislabelled(X, ["coffee", *y[1:]])[0]


def test_one_file_in_two_classes_comes_first(toy):
    X, y = [toy[0][-1], *toy[0]], ["brick", "grass", *toy[1][1:]]
    first, second = find_mislabelled(X, y, features("words"))[:2]
    assert first == (0, "picture 0", "brick", "grass", 1)
    assert (second.index, second.suggested) == (1, "brick")


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_classes_are_not_suspect(toy, count):
    X, y = toy
    assert y[24] not in [s.label for s in find_mislabelled(X[: 24 + count], y[: 24 + count])]
    few = np.arange(36) % 12 < count
    assert find_mislabelled(X[few], y[few]) == []


def test_a_mistyped_class_is_named(toy):
    with pytest.warns(UserWarning, match="Brick"):
        find_mislabelled(toy[0], ["Brick", *toy[1][1:]], features("tiny"))


def test_only_copies_in_different_classes(toy):
    assert [s.probability for s in find_mislabelled([toy[0][0]] * 2, [0, 1])] == [1]


def test_a_model_is_not_changed_and_a_fitted_one_is_not_fitted_again(toy, decoded):
    X, y = toy[0], np.r_[["grass"], toy[1][1:]]
    unfitted, fitted = (features("words") for _ in range(2))
    fitted.steps.append(("svm", OneVsAllSVM()))
    before, results = pickle.dumps((unfitted, fitted.fit(X, y))), []
    for model in (unfitted, fitted):
        decoded.clear()
        results.append((find_mislabelled(X, y, model, n_jobs=2)[0].index, len(decoded)))
    assert results == [(0, 72), (0, 36)]
    assert pickle.dumps((unfitted, fitted)) == before


def test_many_pictures_are_encoded_in_parts(toy, monkeypatch):
    monkeypatch.setattr(auditing, "_MOST_HELD", 30)
    monkeypatch.setattr(auditing, "MOST_SAMPLED", 24)
    for model in (features("words"), ColorHistogramTransformer()):
        assert find_mislabelled(toy[0], ["coffee", *toy[1][1:]], model)[0].index == 0


def test_bad_input_is_named(toy):
    X, y = toy
    for arguments, message in [
        ((X, y[1:]), "inconsistent numbers"),
        ((X, ["a"] * len(X)), "at least two classes"),
        ((X, [None, *y[1:]]), "index 0"),
        ((X, y, "fast"), "model must be"),
        ((X, y, features("words")[0]), "model must be"),
        ((X, y, OneVsAllSVM()), "model must be"),
        (([*X[1:], b"no picture"], y), "index 35"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            find_mislabelled(*arguments)


@pytest.mark.real
def test_real_copies(real_data):
    X = load_image_folder(real_data / "sun8").data
    copies = changed(X[::8], COPIES["all four"])
    assert find_duplicates([*X, *copies], n_jobs=2) == [[8 * i, 800 + i] for i in range(100)]


@pytest.mark.real
def test_real_wrong_labels_in_uneven_classes(real_data):
    X, y = load_image_folder(real_data / "sun8", return_X_y=True)
    X, y = X[drawn(y, True, 0)], y[drawn(y, True, 0)]
    noisy = with_wrong_labels(y, 0.1, 0)
    wrong, found = np.flatnonzero(noisy != y), find_mislabelled(X, noisy, n_jobs=2)
    assert np.isin(wrong, [suspect.index for suspect in found[: 2 * len(wrong)]]).mean() >= 0.9
    assert len(find_mislabelled(X, y, n_jobs=2)) < 0.05 * len(y)
