"""How far the presets' probabilities and their sense of the familiar can be trusted."""

import tempfile
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from accuracy import PRESETS, SEED, print_row, splits
from changes import COMMON, changed, with_color_cast
from harness import run, timed
from large_jobs import crops
from pipelines import timed_labels
from sklearn.base import clone
from strangers import JUNK

from scenebow import BlankPictureWarning, OneVsAllSVM, make_scene_classifier

SETS = {"scene15": 100, "sun8": 50, "aerial7": 50}
warnings.simplefilter("ignore", BlankPictureWarning)


def calibration_error(confidence, is_right, n_bins=10):
    bins = (confidence * n_bins).astype(int).clip(max=n_bins - 1)
    return abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def calibration(data):
    """Over all splits' test pictures together: a few hundred alone give 0.03 by chance."""
    for name, per_class in SETS.items():
        errors = []
        for preset in PRESETS:
            confidence, is_right = [], []
            count = 1 if name == "scene15" else 5
            for seed, train, (X, y) in splits(*getattr(data, name), per_class, count):
                model = make_scene_classifier(preset, -1, seed).fit(*train)
                probabilities = model.predict_proba(X)
                confidence += list(probabilities.max(axis=1))
                is_right += list(model.classes_[probabilities.argmax(axis=1)] == y)
            errors.append(calibration_error(np.array(confidence), np.array(is_right)))
        print_row(name, [errors])


def rejected(model, X):
    return np.mean(model.score_samples(X) < model.offset_)


def familiarity(data):
    """The share that is rejected. A left-out class is left out of the SVM's step only."""
    print("| | its own | changed | cast |", *(f"{n} |" for n in (*JUNK, *SETS, "left-out class")))
    for preset, (name, per_class) in product(("balanced", "hybrid"), SETS.items()):
        shares = []
        for seed, (X, y), test in splits(*getattr(data, name), per_class, 3):
            model = make_scene_classifier(preset, -1, seed, upright=name != "aerial7").fit(X, y)
            (X_test, y_test), svm = (part[:1000] for part in test), model[-1]
            rows, known = model[:-1].transform(X), model[:-1].transform(X_test)
            kinds = [[p for change in COMMON.values() for p in changed(X_test[:50], change)]]
            kinds.append(changed(X_test, with_color_cast))
            kinds += [make(100, seed) for make in JUNK.values()]
            kinds += [paths[:: len(paths) // 150] for paths, _ in (getattr(data, n) for n in SETS)]
            found = [rejected(svm, known), *(rejected(model, pictures) for pictures in kinds)]
            found[-3 + list(SETS).index(name)] = np.nan
            left_out = []
            for c in np.unique(y):
                without = clone(svm).fit(rows[y != c], y[y != c], outliers=svm.outliers_)
                left_out.append(rejected(without, known[y_test == c]))
            shares.append([*found, np.mean(left_out)])
        print_row(f"{preset}, {name}", shares)


def two_classes(data):
    """Ten random pairs from each set. The mean share that is rejected, and then the least."""
    print("| | its own |", *(f"{name} |" for name in JUNK))
    junk = [make(40, SEED) for make in JUNK.values()]
    for preset, per_class in product(("fast", "balanced"), (5, 50)):
        shares = []
        for (X, y), seed in product((getattr(data, n) for n in SETS), range(SEED, SEED + 10)):
            kept = np.isin(y, np.random.default_rng(seed).permutation(np.unique(y))[:2])
            _, train, test = next(splits(X[kept], y[kept], per_class, 1))
            model = make_scene_classifier(preset, -1, seed).fit(*train)
            shares.append([rejected(model, pictures) for pictures in (test[0][:100], *junk)])
        print_row(f"{preset}, {per_class} a class", shares)
        print_row("least", [np.min(shares, axis=0)])


def svm_times(model, X, y):
    """Seconds for the SVMs alone, for the preset's last step at that λ, and with its search."""
    rows, svm = model.fit(X, y)[:-1].transform(X), model[-1]
    plain = OneVsAllSVM(svm.lam_, n_jobs=svm.n_jobs)
    steps = clone(svm).set_params(lam=svm.lam_), clone(svm)
    fits = plain.fit, *(partial(step.fit, outliers=svm.outliers_) for step in steps)
    return np.min([[timed(fit, rows, y)[0] for fit in fits] for _ in range(3)], axis=0)


def cost(data):
    """What choosing λ, the corrections, probabilities and familiarity add together."""
    for preset in PRESETS:
        model = make_scene_classifier(preset, 2, 0)
        total = timed_labels(model, data.train, data.test)[0]
        plain, _, whole = svm_times(model, *data.train)
        more = whole - plain + timed(model._probe_rows)[0]
        print(f"{preset}: {more:.2f} s of {total:.1f} s from files to labels, {more / total:.1%}")
    with tempfile.TemporaryDirectory() as folder:
        X, y = crops(data.scene15[0], Path(folder), 150, 30)
        sets = {
            "150 classes of 10": (X[::3], y[::3]),
            "150 classes of 30": (X, y),
            "600 classes of 2": (np.delete(X[:1800], slice(0, None, 3)), np.arange(1200) // 2),
        }
        for preset, (name, train) in product(("fast", "balanced"), sets.items()):
            plain, *others = svm_times(make_scene_classifier(preset, 2, 0), *train)
            more = (f"{time / plain - 1:.0%} more |" for time in others)
            print(f"| {preset}, {name} | {plain:.2f} s |", *more)


if __name__ == "__main__":
    run(__doc__, [calibration, familiarity, two_classes, cost])
