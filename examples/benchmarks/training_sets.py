"""The presets on uneven classes, on a few pictures, and with wrong labels."""

import numpy as np
from accuracy import SEED, print_row, splits
from confidence import SETS, calibration_error
from harness import run
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.svm import LinearSVC

from scenebow import OneVsAllSVM, make_scene_classifier

PEER_CS = (0.001, 0.01, 0.1, 1, 10, 100)
PLAIN_LAM = 5e-5  # as good as any on clean labels


def uneven_splits(X, y, sizes, count=10):
    """A seed, and (X, y) for training and testing. As many classes as `sizes` get them by lot."""
    for seed in range(SEED, SEED + count):
        random, train, test = np.random.default_rng(seed), [], []
        for name, size in zip(random.permutation(np.unique(y)), sizes, strict=False):
            members = random.permutation(np.flatnonzero(y == name))
            train += list(members[:size])
            test += list(members[size:][:100])
        yield seed, (X[train], y[train]), (X[test], y[test])


def encoded(preset, seed, train, test):
    """The preset's unfitted SVM, and both sides' rows with their labels."""
    model = make_scene_classifier(preset, -1, seed)
    rows = model[:-1].fit_transform(*train)
    return model[-1], (rows, train[1]), (model[:-1].transform(test[0]), test[1])


def score(classifier, train, test):
    return balanced_accuracy_score(test[1], classifier.fit(*train).predict(test[0]))


def score_in_training_proportions(classifier, train, test):
    recalls = recall_score(test[1], classifier.fit(*train).predict(test[0]), average=None)
    return np.average(recalls, weights=np.unique(train[1], return_counts=True)[1])


def peer_scores(train, test):
    """For each peer and C. Rows are given in the space that they span, which saves only time."""
    axes = np.linalg.qr(train[0].T)[0]
    train, test = (train[0] @ axes, train[1]), (test[0] @ axes, test[1])
    return [
        [score(peer(C=C, class_weight="balanced", max_iter=5000), train, test) for C in PEER_CS]
        for peer in (LinearSVC, LogisticRegression)
    ]


def uneven(data):
    """Each peer gets the C that is best on the test pictures."""
    print("| | ours | plain SVM | LinearSVC | LogisticRegression | None, in proportion | plain |")
    for name, preset, largest, smallest, n_classes in [
        ("scene15", "fast", 100, 5, 15),
        ("sun8", "fast", 60, 3, 8),
        ("aerial7", "fast", 60, 3, 7),
        ("scene15", "balanced", 100, 5, 15),
        ("scene15", "hybrid", 60, 3, 15),
        ("scene15", "fast", 60, 1, 15),
        ("scene15", "fast", 60, 6, 2),
        ("scene15", "fast", 60, 1, 2),
    ]:
        sizes, ours, peers = np.geomspace(largest, smallest, n_classes).round().astype(int), [], []
        for seed, *sides in uneven_splits(*getattr(data, name), sizes):
            svm, *rows = encoded(preset, seed, *sides)
            plain, unweighted = OneVsAllSVM(PLAIN_LAM), clone(svm).set_params(class_weight=None)
            ours.append([score(model, *rows) for model in (svm, plain)])
            ours[-1] += [score_in_training_proportions(m, *rows) for m in (unweighted, plain)]
            peers.append(peer_scores(*rows))
        means = np.insert(np.mean(ours, axis=0), 2, np.mean(peers, axis=0).max(axis=1))
        print_row(f"{name}, {preset}, {n_classes} classes of {largest} to {smallest}", [means])


def few(data):
    """The calibration error over all splits' test pictures together, and then the accuracy."""
    for preset in ("fast", "balanced"):
        for name in SETS:
            errors, accuracies = [], []
            for per_class in (1, 2, 5):
                confidence, is_right = [], []
                for seed, train, test in splits(*getattr(data, name), per_class):
                    X, y = (part[:300] for part in test)
                    model = make_scene_classifier(preset, -1, seed).fit(*train)
                    probabilities = model.predict_proba(X)
                    confidence += list(probabilities.max(axis=1))
                    is_right += list(model.classes_[probabilities.argmax(axis=1)] == y)
                errors.append(calibration_error(np.array(confidence), np.array(is_right)))
                accuracies.append(np.mean(is_right))
            print_row(f"{preset}, {name}", [errors + accuracies])


def with_wrong_labels(y, share, seed):
    classes, labels = np.unique(y, return_inverse=True)
    random = np.random.default_rng(seed)
    wrong = random.permutation(len(y))[: round(share * len(y))]
    labels[wrong] += random.integers(1, len(classes), len(wrong))
    return classes[labels % len(classes)]


def wrong_labels(data):
    """On 15-Scene's fixed split: the chosen λ and a fixed one, for each share of wrong labels."""
    scores = []
    for seed in range(SEED, SEED + 10):
        svm, (rows, y), test = encoded("fast", seed, data.train, data.test)
        sets = [(rows, with_wrong_labels(y, share, seed)) for share in (0, 0.1, 0.25)]
        models = svm, OneVsAllSVM(PLAIN_LAM)
        scores.append([score(model, train, test) for train in sets for model in models])
    print(np.mean(scores, axis=0).round(4))


if __name__ == "__main__":
    run(__doc__, [uneven, few, wrong_labels])
