"""The presets' mean per-class accuracy, with everything refitted on every split."""

from functools import partial

import numpy as np
from changes import COMMON, SAVED_AS, TURNS, UNSEEN, changed
from harness import run
from sklearn.metrics import balanced_accuracy_score

from scenebow import PerClassShuffleSplit, make_scene_classifier

PRESETS = ("fast", "balanced", "accurate")
SEED = 2027  # not one that the settings were chosen with
CHANGED_PER_CLASS = 10


def splits(X, y, per_class, count=10):
    """A seed, and (X, y) for training and for testing."""
    cv = PerClassShuffleSplit(count, per_class, random_state=SEED)
    for number, (train, test) in enumerate(cv.split(X, y)):
        yield SEED + number, (X[train], y[train]), (X[test], y[test])


def score(model, X, y):
    return balanced_accuracy_score(y, model.predict(X))


def print_row(name, values):
    """`values` has a row for each split."""
    print(f"| {name} |", *(f"{mean:.3f} |" for mean in np.mean(values, axis=0)))


def print_spread(name, scores):
    pairs = zip(np.mean(scores, axis=0), np.std(scores, axis=0), strict=True)
    print(f"| {name} |", *(f"{mean:.4f} ± {spread:.4f} |" for mean, spread in pairs))


def scene15(data):
    """Accuracy, and what it loses when some of each split's test pictures are changed."""
    scores, losses = [], {name: [] for name in COMMON | UNSEEN}
    for seed, train, (X, y) in splits(*data.scene15, 100):
        models = [make_scene_classifier(preset, -1, seed).fit(*train) for preset in PRESETS]
        predictions = [model.predict(X) for model in models]
        scores.append([balanced_accuracy_score(y, predicted) for predicted in predictions])
        some = np.concatenate([np.flatnonzero(y == c)[:CHANGED_PER_CLASS] for c in np.unique(y)])
        before = np.array([np.mean(predicted[some] == y[some]) for predicted in predictions])
        for name, change in (COMMON | UNSEEN).items():
            pictures = changed(X[some], change)
            losses[name].append(before - [score(model, pictures, y[some]) for model in models])
        print_spread(f"after {len(scores)} splits", scores)
    for title, changes in [("common", COMMON), ("unseen", UNSEEN)]:
        for name in changes:
            print_row(name, losses[name])
        print_row(f"mean of the {title}", [row for name in changes for row in losses[name]])


def sun8(data):
    scores = [
        [score(make_scene_classifier(preset, -1, seed).fit(*train), *test) for preset in PRESETS]
        for seed, train, test in splits(*data.sun8, 50)
    ]
    print_spread("sun8", scores)


def saved_differently(data):
    """The recall of full-size libraries, when only that class was trained on other files."""
    for name, change in {"its own files": lambda image: image, **SAVED_AS}.items():
        recalls = []
        for seed, (X, y), test in splits(*data.sun8, 50, count=5):
            X[y == "library"] = np.fromiter(changed(X[y == "library"], change), object)
            models = (make_scene_classifier("fast", -1, seed, robust=r) for r in (True, False))
            libraries = [part[test[1] == "library"] for part in test]
            recalls.append([model.fit(X, y).score(*libraries) for model in models])
        print_row(f"{name}: robust, and not", recalls)


def turned(data):
    print("| aerial7 | unturned |", *(f"{name} |" for name in TURNS))
    scores = {True: [], False: []}
    for seed, train, (X, y) in splits(*data.aerial7, 50):
        versions = [X, *(changed(X, change) for change in TURNS.values())]
        for upright, found in scores.items():
            model = make_scene_classifier("fast", -1, seed, upright=upright).fit(*train)
            found.append([score(model, pictures, y) for pictures in versions])
    for upright, found in scores.items():
        print_row(f"fast, upright={upright}", found)


def windows(data):
    """Aerial test pictures that show less ground than the training ones, and so are enlarged."""

    def middle(share, image):
        return image.crop(tuple(np.repeat([1 - share, 1 + share], 2) * (image.size * 2) / 2))

    scores = []
    for seed, train, (X, y) in splits(*data.aerial7, 50, count=3):
        model = make_scene_classifier("fast", -1, seed, upright=False).fit(*train)
        scores.append([score(model, changed(X, partial(middle, s)), y) for s in (1, 0.5, 0.25)])
    print_row("the whole side, half, and a quarter", scores)


if __name__ == "__main__":
    run(__doc__, [scene15, sun8, saved_differently, turned, windows])
