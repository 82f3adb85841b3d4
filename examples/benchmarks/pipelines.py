"""Whole jobs from files to labels on two threads: against the peer stack, and as they scale."""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
from harness import print_row, run, timed
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from scenebow import (
    BagOfWordsEncoder,
    DenseSIFTExtractor,
    OneVsAllSVM,
    PerClassShuffleSplit,
    make_scene_classifier,
)


def bag_of_words(step=5, **params):
    encoder = BagOfWordsEncoder(**{"random_state": 0, "n_jobs": 2} | params)
    return make_pipeline(DenseSIFTExtractor(step), encoder, OneVsAllSVM())


def timed_labels(model, train, test):
    """Seconds and accuracy, after a small run that loads the compiled code."""
    model.fit(train[0][::20], train[1][::20]).predict(test[0][::50])
    seconds, predicted = timed(lambda: model.fit(*train).predict(test[0]))
    return seconds, balanced_accuracy_score(test[1], predicted)


def against_peer(name, models, train, test, step):
    import peer_stack  # not at the top: its libraries would count towards our peak memory

    peer_stack.files_to_labels(train[0][::20], train[1][::20], test[0][:9], step)
    theirs, predicted = timed(peer_stack.files_to_labels, *train, test[0], step)
    for label, model in models.items():
        ours, score = timed_labels(model, train, test)
        note = f"{score:.3f} against {balanced_accuracy_score(test[1], predicted):.3f}"
        print_row(f"{name}, {label}", ours, "peer stack", theirs, note)


def files_to_labels(data):
    X, y = data.sun8
    halves = (X[::2], y[::2]), (X[1::2], y[1::2])
    for step in (5, 2):
        for name, split in [("15-Scene", (data.train, data.test)), ("sun8", halves)]:
            against_peer(name, {f"step {step}": bag_of_words(step)}, *split, step)


def presets(data):
    models = {name: make_scene_classifier(name, 2, 0) for name in ("fast", "balanced", "accurate")}
    for name in ("fast", "balanced"):
        models[f"{name}, upright=False"] = make_scene_classifier(name, 2, 0, upright=False)
    models["400 words"] = bag_of_words()
    against_peer("15-Scene", models, data.train, data.test, step=5)


def lam_search(data):
    times = []
    for lams in ([1e-4], np.logspace(-7, -1, 7)):
        with tempfile.TemporaryDirectory() as cache:
            model = bag_of_words(3, vocab_size=1000, memory=cache)
            cv = PerClassShuffleSplit(3, 50, 50, random_state=0)
            search = GridSearchCV(model, {"onevsallsvm__lam": lams}, cv=cv, refit=False)
            times.append(timed(search.fit, *data.scene15)[0])
    print(f"one λ {times[0]:.1f} s, seven {times[1]:.1f} s: {times[1] / times[0]:.2f} times")


def vocabulary_study(data):
    import peer_stack
    from vocabulary_study import FLOORS, print_table, study

    X, y = data.scene15
    ours, search = timed(study, X, y)
    print_table(search)

    def by_hand():
        sets = np.fromiter(peer_stack.in_threads(peer_stack.describe, X), object)
        return [
            [np.mean(peer_stack.classify(sets[a], y[a], sets[b], n, 20) == y[b]) for n in FLOORS]
            for a, b in search.cv.split(X, y)
        ]

    theirs, scores = timed(by_hand)
    note = f"the peer scores {np.mean(scores, axis=0).round(4)}"
    print_row("vocabulary study", ours, "peer stack", theirs, note)


def measure_here(name, model, train, test):
    seconds, _ = timed_labels(model, train, test)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    peak = int(status["VmHWM"].split()[0]) * 1024 / 1e6
    print(f"{name}: {seconds:.1f} s, peak {peak:.0f} MB", flush=True)


def measure_alone(*job):
    process = multiprocessing.get_context("spawn").Process(target=measure_here, args=job)
    process.start()
    process.join()


def memory(data):
    measure_alone("step 2", bag_of_words(2), data.train, data.test)
    for copies in (1, 10):
        train = [np.tile(part, copies) for part in data.scene15]
        few = [part[::100] for part in data.test]
        measure_alone(f"fit on {len(train[0]):,} paths", bag_of_words(), train, few)


if __name__ == "__main__":
    run(__doc__, [files_to_labels, presets, lam_search, vocabulary_study, memory])
