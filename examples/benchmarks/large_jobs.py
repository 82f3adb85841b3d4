""" "balanced" on many pictures: time, and the peak memory of the process (on Linux)."""

import multiprocessing
import tempfile
from collections import deque
from pathlib import Path

import numpy as np
from harness import run, timed
from PIL import Image
from sklearn.pipeline import Pipeline

from scenebow import label_pictures, make_scene_classifier


def megabytes(key):
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[key].split()[0]) * 1024 / 1e6


def measure(name, function, X, *more):
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    seconds, result = timed(function, X, *more)
    peak = megabytes("VmHWM")
    each = f"{seconds:.1f} s, {1000 * seconds / len(X):.2f} ms a picture"
    print(f"{name}, {len(X):,}: {each}; peak {peak:.0f} MB, {peak - before:.0f} more", flush=True)
    return result


def predict_here(train, paths):
    model = make_scene_classifier("balanced", 2, 0).fit(train[0][::10], train[1][::10])
    measure("predict", model.predict, np.resize(paths, 100_000))
    for _ in range(2):
        measure("predict", model.predict, paths)
        measure("label_pictures", lambda X: deque(label_pictures(model, X), 0), paths)
        measure("all rows at once", Pipeline(model.steps).predict, paths)


def predict(data):
    process = multiprocessing.get_context("spawn").Process(
        target=predict_here, args=(data.train, data.scene15[0])
    )
    process.start()
    process.join()


def crops(paths, folder, n_classes, per_class):
    """Each class is random crops of ten neighbouring pictures, so that many classes are alike."""
    random, X = np.random.default_rng(0), []
    for index, path in enumerate(paths[: 10 * n_classes]):
        image = Image.open(path)
        for copy in range(per_class // 10):
            left, top, right, bottom = random.uniform(0, 0.25, 4) * (image.size * 2)
            X.append(folder / f"{index}-{copy}.jpg")
            image.crop((left, top, image.width - right, image.height - bottom)).save(
                X[-1], quality=90
            )
    return X, np.arange(len(X)) // per_class


def fit(data):
    """At SUN397's size, and a quarter of it."""
    with tempfile.TemporaryDirectory() as folder:
        X, y = crops(data.scene15[0], Path(folder), 397, 50)
        model = make_scene_classifier("balanced", 2, 0).fit(X[:200:5], y[:200:5])
        for count in (5000, len(X)):
            rows = measure("encode", model[:-1].fit_transform, X[:count])
            measure(f"SVMs for {count // 50} classes", model[-1].fit, rows, y[:count])
            del rows


def many_classes(data):
    """Here the model is as large as the rows."""
    with tempfile.TemporaryDirectory() as folder:
        X = crops(data.scene15[0], Path(folder), 120, 10)[0]
        model = make_scene_classifier("accurate", 2, 0).fit(X[:20], np.arange(20) // 2)
        measure('"accurate" on 600 classes of 2', model.fit, X, np.arange(1200) // 2)


if __name__ == "__main__":
    run(__doc__, [predict, fit, many_classes])
