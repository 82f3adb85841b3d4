"""The hybrid presets, beside pretrained networks with LinearSVC, on two threads.

A network learns nothing here, so the accuracy jobs reuse each row that it has given in this run.
"""

import hashlib
import pickle
import subprocess
import sys
import tempfile
from functools import cache

import numpy as np
from accuracy import print_row as print_means
from accuracy import print_spread, score, splits
from changes import COMMON, changed
from harness import compare, print_row, run, timed
from peer_network import CLIP, DINO, MOBILENET, PeerNetwork, classifier
from pipelines import timed_labels
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from scenebow import NetworkTransformer, make_scene_classifier
from scenebow._networks.network import Network

HYBRIDS = ("hybrid", "hybrid-accurate")
PEERS = {
    "MobileNetV3": (MOBILENET, 224),
    "DINOv2 112": (DINO, 112),
    "CLIP": (CLIP, 224),
    "DINOv2 224": (DINO, 224),
}
CHANGED_PER_CLASS = 15
FIRST_LABEL = """
import pickle, sys
pickle.load(open(sys.argv[1], "rb")).predict(sys.argv[2:])
print(*(line for line in open("/proc/self/status") if "VmHWM" in line))
"""
run_network = Network.run


def transformer(data):
    Network.run = run_network
    for name, settings in PEERS.items():
        ours, theirs = NetworkTransformer(*settings, n_jobs=2), PeerNetwork(*settings)
        for label, X in [("256 pictures", data.sun8[0][:256]), ("one", data.sun8[0][:1])]:
            jobs = (lambda model=model, X=X: model.transform(X) for model in (ours, theirs))
            compare(f"{name}, {label}", next(jobs), {"peer": next(jobs)}, 4, len(X))


def files_to_labels(data):
    Network.run = run_network
    (X, y), (X_test, y_test) = data.train, data.test

    def labels(peer):
        return classifier().fit(peer.transform(X), y).predict(peer.transform(X_test))

    for name, settings in PEERS.items():
        peer = PeerNetwork(*settings)
        peer.transform(X[:16])
        theirs, predicted = timed(labels, peer)
        print(f"| {name} | {theirs:.1f} s | {balanced_accuracy_score(y_test, predicted):.3f} |")
    for preset in HYBRIDS:
        ours, accuracy = timed_labels(make_scene_classifier(preset, 2, 0), data.train, data.test)
        print_row(preset, ours, name, theirs, f"{ours / theirs:.3f} of it; {accuracy:.3f}")


def first_label(data):
    """A new process opens a stored model and labels one picture: its time and peak memory."""
    for preset in ("balanced", *HYBRIDS):
        with tempfile.NamedTemporaryFile() as file:
            pickle.dump(
                make_scene_classifier(preset, 2, 0).fit(*(p[::5] for p in data.train)), file
            )
            file.flush()
            command = [sys.executable, "-c", FIRST_LABEL, file.name, data.test[0][0]]
            seconds, printed = min(timed(subprocess.check_output, command) for _ in range(5))
        print(f"| {preset} | {seconds:.1f} s | {int(printed.split()[1]) * 1024 / 1e6:.0f} MB |")


def remembering(function):
    """`function`, of a list of paths or arrays, such that it gets each only once."""
    known = {}

    def remembered(X):
        keys = [x if isinstance(x, str) else hashlib.sha256(x.tobytes()).digest() for x in X]
        if new := {key: x for key, x in zip(keys, X, strict=True) if key not in known}:
            known.update(zip(new, function(list(new.values())), strict=True))
        return np.array([known[key] for key in keys])

    return remembered


@cache
def rows_of(network):
    if isinstance(network, Network):
        return remembering(lambda squares: run_network(network, squares))
    return remembering(PeerNetwork(*network).transform)


def remember_rows():
    Network.run = lambda network, squares: iter(rows_of(network)(squares))


def models(seed):
    remember_rows()
    networks = (FunctionTransformer(rows_of(settings)) for settings in PEERS.values())
    peers = [make_pipeline(network, classifier()) for network in networks]
    return peers + [make_scene_classifier(preset, 2, seed) for preset in HYBRIDS]


def scene15(data):
    """The same few pictures are changed once, and count in each split that tests them."""
    paths, labels = data.scene15
    random = np.random.default_rng(0)
    some = np.concatenate(
        [random.choice(paths[labels == c], CHANGED_PER_CLASS, False) for c in np.unique(labels)]
    )
    versions = {name: dict(zip(some, changed(some, c), strict=True)) for name, c in COMMON.items()}
    scores, losses = [], {name: [] for name in COMMON}
    for seed, train, (X, y) in splits(paths, labels, 100):
        fitted = [model.fit(*train) for model in models(seed)]
        scores.append([score(model, X, y) for model in fitted])
        X, y = (part[np.isin(X, some)] for part in (X, y))
        before = np.array([score(model, X, y) for model in fitted])
        for name, pictures in versions.items():
            losses[name].append(before - [score(m, [pictures[p] for p in X], y) for m in fitted])
    print("| |", *(f"{name} |" for name in (*PEERS, *HYBRIDS)))
    print_spread("15-Scene", scores)
    for name, found in losses.items():
        print_means(name, found)
    print_means("mean loss", [row for found in losses.values() for row in found])


def others(data):
    for name in ("sun8", "aerial7"):
        scores = [
            [score(model.fit(*train), *test) for model in models(seed)]
            for seed, train, test in splits(*getattr(data, name), 50)
        ]
        print_spread(name, scores)


if __name__ == "__main__":
    run(__doc__, [transformer, files_to_labels, first_label, scene15, others])
