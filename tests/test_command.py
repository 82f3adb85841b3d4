"""The scenebow command, and the files that it reads and writes."""

import csv
import errno
import io
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from strangers import noise
from support import run_python

from scenebow import OneVsAllSVM, load_model, make_scene_classifier, presets, save_model
from scenebow._command import arguments
from scenebow._command.folders import load_splits, load_with_any_labels
from scenebow._command.main import main
from scenebow.datasets import load_image_folder

TRAIN = "train", "scenes", "--output", "new", "--preset", "fast"


@pytest.fixture(scope="module")
def fitted(toy):
    return make_scene_classifier("fast", random_state=0).fit(*toy)


@pytest.fixture(autouse=True)
def scenes(toy, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, (picture, label) in enumerate(zip(*toy, strict=True)):
        Path("scenes", label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"scenes/{label}/{index}.png")
    save_model(fitted, "model")


@pytest.fixture
def run(capfd):
    def run(*words, status=0):
        try:
            assert main(words) == status
        except SystemExit as stop:
            assert stop.code == status  # noqa: PT017
        return capfd.readouterr()

    return run


def table_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def files_in(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()
    }


def test_help_imports_nothing_slow():
    script = """
        import runpy, sys
        try:
            runpy.run_module("scenebow", run_name="__main__")
        finally:
            print("numpy" in sys.modules)
    """
    printed = run_python(script, "train", "--help")
    assert "--unlabelled" in printed
    assert printed.endswith("False")
    assert tuple(presets._PRESETS) == arguments.PRESETS


def test_train_measures_on_held_out_pictures_and_then_learns_them(run, monkeypatch):
    seen, fit = [], OneVsAllSVM.fit
    monkeypatch.setattr(
        OneVsAllSVM, "fit", lambda s, X, *a, **k: seen.append(len(X)) or fit(s, X, *a, **k)
    )
    out, err = run(*TRAIN, "--no-upright")
    assert re.match(r"class .*\nbrick +12 +2 +100.0%", out)
    assert set(re.findall(r"([A-Za-z ]+): +\d+%", err)) == {"Checking", "Encoding"}
    model = load_model("new")
    assert (seen, model[-1].class_count_.tolist()) == ([30, 36], [12] * 3)
    assert (model["sift"].upright, model["encoder"].verbose) == (False, False)
    assert len(model[-1].outliers_) > 0


def test_train_never_learns_a_test_folder_even_among_the_unlabelled(run, monkeypatch):
    shutil.copytree("scenes", "set/train")
    shutil.copytree("scenes", "set/test", ignore=shutil.ignore_patterns("?.png"))
    Path("set/more").mkdir()
    Image.open("scenes/brick/0.png").rotate(90).save("set/more/turned.png")
    seen, fit = [], OneVsAllSVM.fit
    monkeypatch.setattr(
        OneVsAllSVM, "fit", lambda s, X, *a, **k: seen.append(len(X)) or fit(s, X, *a, **k)
    )
    assert re.search(r"brick +12 +2 ", run("train", "set", *TRAIN[2:], "--unlabelled", "set").out)
    assert seen == [37]


@pytest.mark.parametrize(
    "names",
    [
        *("Train Test", "train val", "training evaluation", "train dev"),
        *("seg_train/seg_train seg_test/seg_test", "a/train a/test"),
    ],
)
def test_splits_are_found_under_their_usual_names(run, names):
    train, test = names.split()
    shutil.copytree("scenes", f"set/{train}")
    shutil.copytree("scenes", f"set/{test}", ignore=shutil.ignore_patterns("?.png"))
    assert [len(part.paths) for part in load_splits("set")] == [36, 26]
    assert "of 26 pictures" in run("evaluate", "model", "set").out
    assert set(load_with_any_labels("set").labels) == {"brick", "coffee", "grass"}


def test_a_test_folder_that_cannot_measure_is_not_used(run, decoded):
    shutil.copytree("scenes", "set/train")
    shutil.copytree("scenes/brick", "set/test")
    assert [len(part.paths) for part in load_splits("set")] == [36]
    assert "no test or val" in run("evaluate", "model", "set", status=1).err
    shutil.copytree("scenes/brick", "set/val/Brick")
    assert "no test class" in run("train", "set", *TRAIN[2:], status=1).err
    assert not decoded


def test_copies_inside_the_input_are_not_labelled_again(run):
    for _ in range(2):
        assert len(table_of(run("predict", "model", "scenes", "--copy-to", "scenes/to").out)) == 36


def test_labels_that_read_as_dates_or_truths_stay_text(run, fitted, monkeypatch):
    monkeypatch.setattr(fitted[-1], "classes_", np.array(["Mar 1", "TRUE", "marsh"]))
    save_model(fitted, "model")
    labels = {row["label"] for row in table_of(run("predict", "model", "scenes").out)}
    assert labels == {"'Mar 1", "'TRUE", "marsh"}


def test_evaluate_prints_each_class_and_encodes_once(run, decoded):
    shutil.move("scenes/grass/30.png", "scenes/brick")
    out = run("evaluate", "model", "scenes", "--report", "pages/report.html").out
    assert re.search(r"brick +13 +92.3% +100.0%", out)
    assert len(decoded) == 36 + 2  # the mistake's evidence
    assert "Choosing a threshold" in Path("pages/report.html").read_text("utf-8")
    assert run("evaluate", "model", "scenes").out == out[: out.index("Report")]


def test_predict_goes_on_and_names_stay_text(run):
    Path("=in").mkdir()
    shutil.copy("scenes/brick/0.png", "=in/é, 1.png")
    Path("=in/cut.jpg").write_bytes(b"\xff\xd8")
    out, err = run("predict", "model", "=in", "scenes/grass/30.png")
    cut, whole, last = table_of(out)
    assert (Path(whole["name"]), whole["label"]) == (Path("=in/é, 1.png"), "brick")
    assert whole["name"].startswith("./")
    assert (cut["label"], "not a picture" in cut["error"], last["label"]) == ("", True, "grass")
    assert "1 of 3 files" in err


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_copies_stay_inside_and_overwrite_nothing(run, fitted, monkeypatch):
    monkeypatch.setattr(fitted[-1], "classes_", fitted.classes_.astype(object))
    fitted[-1].classes_[:] = "../=out", "Unfamiliar", ".."
    save_model(fitted, "model")
    Path("in").mkdir()
    shutil.copy("scenes/brick/1.png", "in/0.png")
    Image.fromarray(noise(1, 0)[0]).save("in/noise.png")
    before = files_in(".")
    for _ in range(2):
        out = run("predict", "model", "scenes", "in", "--copy-to", "sorted").out
    after, copies = files_in("."), files_in("sorted")
    assert {name: data for name, data in after.items() if not name.startswith("sorted")} == before
    assert len(copies) == 38
    assert set(os.listdir("sorted")) == {"_=out", "Unfamiliar (2)", "_", "unfamiliar"}
    assert copies["_=out/0 (2).png"] == before["in/0.png"]
    assert "unfamiliar/noise.png" in copies
    assert table_of(out)[0]["label"] == "'../=out"
    shutil.rmtree("sorted/_")
    Path("sorted/_").symlink_to("../in")
    assert "leads out" in run("predict", "model", "in", "--copy-to", "sorted", status=1).err


def test_audit_lists_and_shows_all_three(run):
    Path("scenes/brick/cut.jpg").write_bytes(b"\xff\xd8")
    ImageOps.mirror(Image.open("scenes/grass/30.png")).save("scenes/brick/a&b.png")
    before = files_in("scenes")
    out = run("audit", "scenes", "--report", "audit.html").out
    assert re.search(r"files: 1\n.*cut.jpg: it is .*a&b.png\n += .*30.png\n", out, re.DOTALL)
    assert re.search(r"100% wrong .*a&b.png: not brick, but grass", out)
    page = Path("audit.html").read_text("utf-8")
    assert (page.count("<img"), "a&amp;b" in page, os.getcwd() in page) == (3, True, False)
    assert files_in("scenes") == before
    assert "No classes" in run("audit", "scenes/brick", "--report", "audit.html").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train missing --output new", "missing: No such"),
        ("train scenes/brick --output new", "each class needs a sub-folder"),
        ("train scenes --output scenes", "a folder"),
        ("train scenes --output model/inside", "model/inside"),
        ("train scenes --output scenes/brick/0.png", "would replace"),
        ("train scenes --output new --unlabelled missing", "missing"),
        ("train scenes --output new --preset quick", "invalid choice"),
        ("train scenes", "--output"),
        ("evaluate missing scenes", "missing"),
        ("evaluate scenes/brick/0.png scenes", "not a model"),
        ("evaluate pickled scenes", "pickle"),
        ("evaluate bare scenes", "no classifier of pictures"),
        ("evaluate model scenes --report model", "would replace"),
        ("audit scenes --report model", "would replace"),
        ("train scenes --output new/", "names a folder"),
        ("predict model scenes --copy-to taken", "is a file"),
        ("predict model scenes missing", "missing"),
        ("predict model scenes --copy-to model", "model"),
        ("audit missing", "missing"),
        ("", "COMMAND"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(words, message, capfd, decoded, fitted):
    Path("pickled").write_bytes(pickle.dumps(fitted))
    save_model(fitted[-1], "bare")
    Path("taken").mkdir()
    Path("taken/grass").touch()
    before = files_in(".")
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(words.split()))
    out, err = capfd.readouterr()
    assert stop.value.code in (1, 2)
    assert (out, err.count("\n"), decoded) == ("", 1, [])
    assert message in err
    assert files_in(".") == before


def test_a_bad_picture_stops_training_before_any_is_encoded(run, decoded):
    Path("scenes/grass/z.jpg").write_bytes(b"\xff\xd8")
    assert re.search(r"scenebow: cannot read .*z.jpg: it is", run(*TRAIN, status=1).err)
    assert not decoded


@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left"), 1)]
)
def test_a_failed_write_keeps_the_old_model(run, monkeypatch, failure, status):
    def fail(_):
        raise failure

    Path("new").write_text("old")
    before = files_in(".")
    monkeypatch.setattr(os, "fsync", fail)
    assert "Traceback" not in run(*TRAIN, status=status).err
    assert files_in(".") == before


@pytest.mark.skipif(os.name != "posix", reason="needs EPIPE")
def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "scenebow", "predict", "model", "scenes"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert (done.returncode, "Error" in done.stderr) == (141, False)


def test_the_library_opens_what_the_command_wrote(run):
    run(*TRAIN)
    assert load_model("new").score(*load_image_folder("scenes", return_X_y=True)) > 0.95
