"""Training from a Dask bag, on two worker processes of one thread and 2 GB each."""

import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import dask.array as da
import dask.bag as db
import numpy as np
import psutil
from distributed import Client
from harness import run, timed
from large_jobs import crops, measure, megabytes
from PIL import Image
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import balanced_accuracy_score

from scenebow import OneVsAllSVM, make_scene_classifier
from scenebow._solvers.cluster.rows import ClusterRows

N_EPOCHS, PART_SIZE = 5, 500  # for SGDClassifier


@contextmanager
def two_workers():
    """Afterwards it prints the passes' median time, and their bytes on the loopback interface."""
    total, passes = ClusterRows.total, []

    def recorded(*arguments, **options):
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        seconds, result = timed(total, *arguments, **options)
        passes.append((seconds, psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before))
        return result

    ClusterRows.total = recorded
    options = {"threads_per_worker": 1, "memory_limit": "2GB", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, **options) as client:
        workers = set(client.nthreads())
        yield
        n_lost = len(workers - set(client.nthreads()))
    ClusterRows.total = total
    (seconds, n_bytes), most = np.median(passes, axis=0), np.max(passes, axis=0)[1]
    print(f"{len(passes)} passes of {seconds:.2f} s and {n_bytes / 1e6:.1f} MB", end=" ")
    print(f"(at most {most / 1e6:.1f}); {n_lost} workers lost")


def large(data):
    """200,000 crops of the training pictures. Encoding alone is timed on a fifth of them."""
    paths, labels = (part[np.arange(1500).reshape(15, 100).T.ravel()] for part in data.train)
    with tempfile.TemporaryDirectory() as folder, two_workers():
        X = list(map(str, crops(paths, Path(folder), 150, 1340)[0][:200_000]))
        y, model = labels.repeat(134)[:200_000], make_scene_classifier("balanced", None, 0)
        model[:-1].fit_transform(db.from_sequence(X[::400])).sum().compute()  # loads the loops
        bag = db.from_sequence(X)
        fifth = db.from_sequence(X[::5], npartitions=bag.npartitions // 5)
        alone = 5 * timed(lambda: model[:-1].transform(fifth).sum().compute())[0]
        seconds, _ = timed(measure, "fit", lambda _: model.fit(bag, y), X)
        print(f"{seconds / alone:.2f} times the {alone:.0f} s of encoding alone")
        predicted = model.predict(db.from_sequence(data.test[0]))
        print(f"accuracy {balanced_accuracy_score(data.test[1], predicted):.3f}")
        print(f"the client's peak: {megabytes('VmHWM'):.0f} MB")


def sgd_accuracy(rows, y, test_rows, y_test, alpha):
    mean, random = rows.mean(axis=0), np.random.default_rng(0)
    peer = SGDClassifier(alpha=alpha, average=len(y), n_jobs=2, random_state=0)
    for _ in range(N_EPOCHS):
        for part in np.array_split(random.permutation(len(y)), len(y) // PART_SIZE):
            peer.partial_fit(rows[part] - mean, y[part], np.unique(y))
    return balanced_accuracy_score(y_test, peer.predict(test_rows - mean))


def compare(preset, train, test):
    """SGDClassifier gets the penalty that is best on the test pictures."""
    model = make_scene_classifier(preset, 2, 0)
    seconds, ordinary = timed(clone(model).fit, *train)
    rows = ordinary[:-1].transform(train[0]), train[1], ordinary[:-1].transform(test[0]), test[1]
    with two_workers():
        on_cluster = timed(model.fit, db.from_sequence(map(str, train[0])), train[1])[0]
    scores = [balanced_accuracy_score(test[1], m[-1].predict(rows[2])) for m in (ordinary, model)]
    peers = [sgd_accuracy(*rows, factor / len(train[1])) for factor in (0.1, 0.5, 2.5)]
    print(f"ordinary {scores[0]:.4f} in {seconds:.0f} s; from a bag {scores[1]:.4f}", end=" ")
    print(f"in {on_cluster:.0f} s; SGDClassifier {np.round(peers, 4)}")


def few_classes(data):
    compare("balanced", data.train, data.test)


def many_classes(data):
    """A class is windows of half the side in four pictures: 16 to train on, and 8 to test."""
    random, X = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for path in random.permutation(data.scene15[0])[: 4 * 397]:
            image = Image.open(path)
            for corner in random.uniform(0, 0.5, (6, 2)):
                X.append(f"{folder}/{len(X)}.jpg")
                box = np.r_[corner, corner + 0.5] * (image.size * 2)
                image.crop(tuple(box)).save(X[-1], quality=90)
        X, y, is_test = np.array(X), np.arange(len(X)) // 24, np.arange(len(X)) % 3 == 0
        compare("fast", (X[~is_test], y[~is_test]), (X[is_test], y[is_test]))


def wide_pass(data):
    """Passes over 24,000 random rows of Places365's shape under "balanced", for an estimate."""
    rows = da.random.default_rng(0).random((24_000, 24_268), np.float32, chunks=(345, -1))
    with two_workers(), warnings.catch_warnings(action="ignore"):
        measure("5 passes", OneVsAllSVM(max_iter=5).fit, rows, np.arange(24_000) % 365)


if __name__ == "__main__":
    run(__doc__, [large, few_classes, many_classes, wide_pass])
