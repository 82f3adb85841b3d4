"""Slips in labels and in folders are named, and never become classes unnoticed."""

import os
import shutil
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from support import texture

from scenebow import (
    OneVsAllSVM,
    PerClassShuffleSplit,
    ScenePipeline,
    TinyImageTransformer,
    label_pictures,
)
from scenebow.datasets import load_image_folder
from scenebow.report import write_report

X = [texture((20, 20), seed) for seed in range(4)]


def tiny(last=OneVsAllSVM):
    return ScenePipeline([("tiny", TinyImageTransformer(2)), ("last", last())])


FITS = [
    lambda y: OneVsAllSVM().fit(np.eye(4), y),
    lambda y: tiny().fit(X, y),
    lambda y: tiny(LogisticRegression).fit(X, y),
]


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", np.nan, "a"],
        ["a", "b", None, "a"],
        np.array([0, 1, np.nan, 0]),
        pd.Series(["a", "b", np.nan, "a"]),
        pd.Series([0, 1, None, 0], dtype="Int64"),
        pd.Categorical(["a", "b", None, "a"]),
        pd.DataFrame({"label": ["a", "b", None, "a"]}),
    ],
)
def test_a_missing_label_is_named_by_its_index(y, tmp_path):
    model = tiny().fit(X, list("abab"))
    for use in (
        *FITS,
        lambda y: model.score(X, y),
        lambda y: write_report(model, X, y, tmp_path / "report.html"),
        lambda y: next(PerClassShuffleSplit(1, 1).split(X, y)),
    ):
        with pytest.raises(ValueError, match=r"no label, at index 2\."):
            use(y)


@pytest.mark.parametrize("hold", [list, pd.Series, lambda tags: list(map(set, tags))])
@pytest.mark.parametrize("fit", FITS)
def test_tags_are_pointed_to_the_recipe(fit, hold):
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        fit(hold([["a"], ["a", "b"], ["b"], []]))


@pytest.mark.parametrize("other", ["garden ", "Garden", "garden\xa0", "garden - Copy"])
@pytest.mark.parametrize("fit", FITS)
def test_classes_that_look_alike_are_named_once(fit, other):
    with pytest.warns(UserWarning, match="look alike.*'garden'") as caught:
        assert len(fit(["garden", other, "coast", "coast"]).classes_) == 3
    assert len(caught) == 1


def test_labels_that_the_model_never_saw_are_named(tmp_path):
    model, y = tiny().fit(X, list("abab")), list("abaB")
    for use in (
        lambda: model.score(X, y),
        lambda: model[-1].score(np.eye(4), y),
        lambda: write_report(model, X, y, tmp_path / "report.html"),
    ):
        with pytest.warns(UserWarning, match="never saw the labels 'B',"):
            use()
    with warnings.catch_warnings(action="error"):
        model.score(X[:1], ["a"])


def fill(root, *folders):
    for seed, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for index in range(2):
            Image.fromarray(texture((20 + seed, 20), index)).save(root / folder / f"{index}.png")
    return root


def labels(root):
    return load_image_folder(root).target.tolist()


def test_a_file_servers_folders_are_no_classes(tmp_path):
    clutter = "#recycle", "@Recycle", "#snapshot", "@Recently-Snapshot", "~snapshot", "b/#recycle"
    fill(tmp_path, "#sunset", "b", "recycle", *clutter, "lost+found", "@GMT-2026.01.02-03.04.05")
    assert labels(tmp_path) == ["#sunset", "#sunset", "b", "b", "recycle", "recycle"]


@pytest.mark.parametrize("wrapper", ["", "images"])
@pytest.mark.parametrize("inside", ["backup", "coast", "coast/old/set"])
def test_a_copy_of_the_set_inside_itself_is_skipped(inside, wrapper, tmp_path):
    root = tmp_path / "set"
    clean = load_image_folder(fill(root / wrapper, "coast", "forest")).data.tolist()
    shutil.copytree(fill(tmp_path / "copy", "forest", "coast"), root / wrapper / inside / "copy")
    with pytest.warns(UserWarning, match="Skipped copies"):
        assert load_image_folder(root).data.tolist() == clean
    assert len(load_image_folder(root, depth=1).data) == 8


def test_one_class_is_a_copy_only_if_its_files_are(tmp_path):
    fill(tmp_path, "beach", "sunset/beach")
    assert labels(tmp_path) == ["beach", "beach", "sunset", "sunset"]
    shutil.copytree(tmp_path / "beach", tmp_path / "old" / "beach")
    with pytest.warns(UserWarning, match="Skipped copies"):
        assert labels(tmp_path) == ["beach", "beach", "sunset", "sunset"]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_folders_that_link_to_each_other_are_listed_once(tmp_path):
    names, root = list("abcdefg"), tmp_path / "set"
    fill(root, *names)
    fill(tmp_path, "outside")
    for name in names:
        (root / name / "up").symlink_to(tmp_path)
        for other in names:
            (root / name / f"to {other}").symlink_to(root / other)
    assert labels(root) == sorted(2 * names)
    assert len(list(label_pictures(tiny().fit(X, list("abab")), root))) == 14
    (tmp_path / "links").mkdir()
    for name in names:
        (tmp_path / "links" / name).symlink_to(root / name)
    assert labels(tmp_path / "links") == sorted(2 * names)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_can_be_stored(tmp_path):
    fill(tmp_path, os.fsdecode(b"caf\xe9"), "forest")
    model = tiny().fit(*load_image_folder(tmp_path, return_X_y=True))
    table = pd.DataFrame(label_pictures(model, tmp_path)).convert_dtypes()
    assert (table.name[0], table.label[0]) == (f"{tmp_path}/caf\\xe9/0.png", "caf\\xe9")
    table.to_csv(tmp_path / "labels.csv")
