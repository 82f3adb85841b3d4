"""Run the code in the README, the docs and the examples, on a toy folder."""

import csv
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = pytest.mark.docs


@pytest.fixture(autouse=True)
def scenes(toy, tmp_path, monkeypatch):
    """The files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    for index, (picture, label) in enumerate(zip(*toy, strict=True)):
        Path("scenes", label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"scenes/{label}/{index}.png")
    shutil.copytree("scenes", "unsorted")
    Image.fromarray(toy[0][0]).save("holiday.jpg")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.network] * (page.stem == "networks"))
        for page in PAGES
        if BLOCK.search(page.read_text("utf-8"))
    ],
)
def test_a_pages_code_runs(page):
    exec(compile("\n".join(BLOCK.findall(page.read_text("utf-8"))), page, "exec"), {})


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run_example


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("quickstart", "report.html"),
        ("classic_pipelines", "confusion_3.png"),
        ("vocabulary_study", "vocabulary_study.png"),
        ("grid_search", "grid_search.png"),
        ("similar_pictures", "similar_pictures.png"),
        ("visual_words", "word_maps.png"),
    ],
)
def test_an_example_writes_what_it_says(run_example, name, written):
    assert written in run_example(name, "scenes")
    assert Path(written).stat().st_size > 10_000


def test_daisy_and_orb_each_learn_the_toy(run_example):
    scores = re.findall(r": (\d\.\d+)", run_example("own_descriptors", "scenes"))
    assert len(scores) == 2
    assert float(scores[0]) > 0.7


def test_the_spatial_pyramid_learns_the_toy(run_example):
    scores = re.findall(r": (\d\.\d+) ±", run_example("spatial_pyramid", "scenes"))
    assert [float(score) > 0.7 for score in scores] == [True, True]


def test_the_quickstart_without_a_folder_says_it_is_a_toy(run_example):
    printed = run_example("quickstart", "--preset", "fast")
    assert "toy" in printed
    assert re.search(r"gravel( +[\d.]+){3} +12", printed)


def test_from_a_folder_to_a_saved_model_to_a_table(run_example):
    run_example("train_and_predict", "train", "scenes", "model.joblib")
    Path("=in").mkdir()
    Path("holiday.jpg").rename("=in/é, 1.jpg")
    Path("=in/cut.jpg").write_bytes(b"\xff\xd8")
    printed = run_example("train_and_predict", "predict", "model.joblib", "=in")
    cut, whole = csv.DictReader(printed.removeprefix("\ufeff").splitlines())
    assert (whole["name"], whole["label"]) == (f"'{Path('=in/é, 1.jpg')}", "brick")
    assert (cut["label"], "not a picture" in cut["error"]) == ("", True)
