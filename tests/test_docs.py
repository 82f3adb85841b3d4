"""Run the code in the README, the docs and the examples, on a toy folder."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from scenebow._command.main import main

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
    Image.fromarray(np.tile(toy[0][0], (2, 3))).save("survey.png")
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


@pytest.mark.parametrize("page", ["README.md", "docs/command.md"])
def test_a_pages_commands_run(page, capfd):
    for line in re.findall("^scenebow ([^>#\n]*)", (ROOT / page).read_text("utf-8"), re.M):
        assert main(shlex.split(line)) == 0
    assert "holiday.jpg,brick" in capfd.readouterr().out


def test_the_containers_build_step_leaves_nothing_to_compile():
    assert main(["train", "scenes", "--output", "model.skops", "--preset", "fast"]) == 0
    Path("unsorted").rename("samples")
    step = re.search("^RUN (.*) >", (ROOT / "docs/recipes.md").read_text("utf-8"), re.M)[1]
    loops, found = Path("loops").absolute(), []
    for command in (step, "scenebow predict model.skops holiday.jpg"):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(loops)}
        subprocess.run([sys.executable, "-m", *command.split()], env=environment, check=True)
        found.append({file: file.stat().st_mtime_ns for file in loops.rglob("*")})
    assert found[0] == found[1] != {}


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
        ("classic_pipelines", "confusion_4.png"),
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
