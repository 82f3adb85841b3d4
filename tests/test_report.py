import html
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import balanced_accuracy_score, precision_recall_fscore_support
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from support import features

from scenebow import OneVsAllSVM, make_scene_classifier
from scenebow.report import write_report

HOSTILE = '<img src=x onerror="document.title=1">&amp; {{ 7*7 }} ' + "long" * 20
MODELS = {
    "scores": lambda: make_pipeline(features("words"), OneVsAllSVM()),
    "probabilities": lambda: make_pipeline(features("words"), KNeighborsClassifier(3)),
    "wrapped": lambda: CalibratedClassifierCV(MODELS["scores"](), cv=2, ensemble=False),
    "labels only": lambda: VotingClassifier([("only", MODELS["scores"]())]),
}


@pytest.mark.parametrize("name", MODELS)
def test_any_classifier_is_scored_with_each_picture_encoded_once(name, toy, tmp_path, decoded):
    X, y = toy
    model, wrong = MODELS[name]().fit(X, y), np.roll(y, 3)
    decoded.clear()
    page = write_report(model, iter(X), wrong, tmp_path / "new" / "report.html").read_text("utf-8")
    assert len(decoded) == len(X) + 2 * page.count('alt="Its evidence"')
    assert f'"mean-accuracy">{balanced_accuracy_score(wrong, model.predict(X)):.1%}<' in page
    assert f'"accuracy">{model.score(X, wrong):.1%}<' in page


def test_examples_are_the_most_confident_of_their_kind(toy_files, tmp_path):
    X, y = toy_files
    model, truth = MODELS["scores"]().fit(X, y), np.roll(y, 6)
    page = write_report(model, X, truth, tmp_path / "report.html").read_text("utf-8")
    section = page.split('<section id="class-1">')[1].split("</section>")[0]
    ranked = np.argsort(-model.decision_function(X).max(axis=1))
    is_true, is_chosen = truth[ranked] == "brick", model.predict(X)[ranked] == "brick"
    kinds = is_true & is_chosen, ~is_true & is_chosen, is_true & ~is_chosen
    for shown, kind in zip(section.split("<h4>")[1:], kinds, strict=True):
        assert re.findall(r'alt="(\d+)\.png"', shown) == [str(i) for i in ranked[kind][:4]]
    assert "is <b>grass</b>" in section
    assert "taken for <b>coffee</b>" in section
    assert str(tmp_path) not in page


def test_a_preset_gets_precision_probabilities_evidence_and_settings(toy, tmp_path):
    (X, y), cache = toy, tmp_path / "cache"
    model = make_scene_classifier("fast", random_state=0, memory=cache).fit(X[::2], y[::2])
    truth = np.where(np.arange(len(y)) < 4, "grass", y)
    page = write_report(model, X, truth, tmp_path / "report.html").read_text("utf-8")
    scores = precision_recall_fscore_support(truth, model.predict(X), average=None)
    table = page.split('id="by-class"')[1].split("</table>")[0]
    assert re.findall(r">([\d.]+%)", table) == [f"{v:.1%}" for v in np.ravel(scores[:2], "F")]
    mistakes = page.split('id="mistakes"')[1].split("<h2>")[0]
    ranked = np.argsort(-model.predict_proba(X).max(axis=1))
    ranked = ranked[(model.predict(X) != truth)[ranked]][:6]
    assert re.findall(r"picture (\d+)", mistakes) == list(map(str, ranked))
    shown = model.predict_proba(X[ranked]).max(axis=1).clip(max=0.999)  # only all is 100%
    assert re.findall(r"</b>, ([\d.]+%)", mistakes) == [f"{share:.1%}" for share in shown]
    assert page.count('class="probability"') == page.count(' title="picture ')
    assert "vocab_size=64" in page
    assert "<dt>ColorHistogramTransformer" in page
    assert str(tmp_path) not in page


def test_training_sizes_and_what_each_threshold_keeps(toy, tmp_path):
    (X, y), truth = toy, np.roll(toy[1], 2)
    model = make_pipeline(features("tiny"), OneVsAllSVM(probability=True)).fit(X[5:], y[5:])
    page = write_report(model, X, truth, tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'</a><td class="number">(\d+)', page) == ["7", "12", "12"]
    is_right = (model.predict(X) == truth)[model.predict_proba(X).max(axis=1) >= 0.5]
    (row,) = (line for line in page.splitlines() if line.startswith('<tr><td class="number">0.5<'))
    expected = [f"{len(is_right) / len(X):.1%}", f"{is_right.mean():.1%}", str(sum(~is_right))]
    assert re.findall(">([\\d.%]+)", row)[1:] == expected
    assert 0 < len(is_right) < len(X)


def test_the_size_does_not_grow_with_the_test_set(toy, tmp_path):
    model = MODELS["scores"]().fit(*toy)
    X, y = toy[0], np.roll(toy[1], 6)
    small, large = (
        write_report(model, np.tile(X, n), np.tile(y, n), tmp_path / "r.html").stat().st_size
        for n in (4, 40)
    )
    assert large < 1.01 * small


def test_a_bad_path_is_found_before_any_picture_is_encoded(toy, tmp_path, decoded):
    model, earlier = MODELS["scores"]().fit(*toy), tmp_path / "earlier.html"
    earlier.write_text("kept")
    decoded.clear()
    for path in (tmp_path, earlier / "inside.html", tmp_path / ("long" * 99)):
        with pytest.raises(OSError, match=r"Errno|WinError"):
            write_report(model, *toy, path)
    assert not decoded
    for path in (earlier, tmp_path / "new.html"):
        with pytest.raises(ValueError, match="NaN"):
            write_report(model, [np.full((40, 40), np.nan)], ["brick"], path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_missing_jinja_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        write_report(None, [], [], "report.html")


# A frame gives an exact width, which headless Chromium's window does not go down to.
PROBE = """<!doctype html><body><iframe style="width: {width}px; border: 0" srcdoc="{page}" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.body.textContent = JSON.stringify({{
    title: page.title, overflow: root.scrollWidth - root.clientWidth,
    images: [...page.images].map(image => [image.src.slice(0, 5), image.naturalWidth]),
    classes: [...page.querySelectorAll('#by-class a')].map(link => link.textContent),
    files: [...page.querySelectorAll('figcaption small')].map(name => name.textContent),
  }})"></iframe>"""


@pytest.mark.parametrize("width", [360, 1280])
def test_in_a_browser_text_stays_text_and_nothing_overflows(width, need, toy_files, tmp_path):
    chromium = shutil.which("chromium")
    need(chromium, "chromium")
    X, y = toy_files[0], np.where(toy_files[1] == "brick", HOSTILE, toy_files[1])
    X = [shutil.copy(path, tmp_path / f"<b>'{index}.png") for index, path in enumerate(X)]
    model = MODELS["scores"]().fit(X, y)
    report = write_report(model, X, np.roll(y, 3), tmp_path / "report.html", title=HOSTILE)
    probe = tmp_path / "probe.html"
    probe.write_text(
        PROBE.format(width=width, page=html.escape(report.read_text("utf-8"))), "utf-8"
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        chromium,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        probe.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["title"] == HOSTILE
    assert seen["classes"] == [HOSTILE, "coffee", "grass"]
    assert all(name.startswith("<b>'") for name in seen["files"])
    assert {tuple(image) for image in seen["images"]} == {("data:", 72)}
    assert seen["overflow"] == 0
