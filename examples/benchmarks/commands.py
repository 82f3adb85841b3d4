"""Each command beside the library call under it, both in a new process, with "fast"."""

import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from harness import compare, run

START = """
import scenebow as sb
from scenebow.datasets import load_image_folder
def load(folder, **options): return load_image_folder(folder, return_X_y=True, **options)
"""
TRAIN = """
model = sb.make_scene_classifier("fast", -1, 0).fit(*load({train!r}))
model.score(*load({test!r}))
sb.save_model(model, "model")
"""
EVALUATE = "sb.load_model('model').score(*load({test!r}))"
REPORT = """
from scenebow.report import write_report
write_report(sb.load_model("model"), *load({test!r}), "report.html", n_jobs=-1)
"""
AUDIT = "sb.find_mislabelled(*load({train!r}), n_jobs=-1)"


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def commands(data):
    first = Path(data.test[0][0]).resolve()
    one, folder = str(first), first.parents[2]
    names = {"train": str(folder / "train"), "test": str(folder / "test"), "one": one}
    jobs = [
        (["--help"], None),
        (["train", str(folder), "--output", "model", "--preset", "fast"], TRAIN),
        (["evaluate", "model", names["test"]], EVALUATE),
        (["evaluate", "model", names["test"], "--report", "report.html"], REPORT),
        (
            ["predict", "model", names["test"]],
            "[*sb.label_pictures(sb.load_model('model'), {test!r})]",
        ),
        (["predict", "model", one], "sb.load_model('model').predict([{one!r}])"),
        (["audit", names["train"]], AUDIT),
    ]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for words, code in jobs:
            library = partial(python, "-c", START + code.format(**names) if code else "")
            ours = partial(python, "-m", "scenebow", *words)
            compare(" ".join(words), ours, {"the library": library}, repeats=2)


if __name__ == "__main__":
    run(__doc__, [commands])
