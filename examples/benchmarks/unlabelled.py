"""Learning from a few labels and many unlabelled pictures. A split's models share their rows."""

import numpy as np
from accuracy import print_row, splits
from confidence import calibration_error
from harness import run
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score, pairwise_distances_argmin
from sklearn.preprocessing import normalize

from scenebow import make_scene_classifier

POOLS = {"scene15": 140, "sun8": 70, "aerial7": 70}  # pictures a class; the others are for testing
LABELS = (1, 3, 10, 50)


def encoded_splits(data, name, preset):
    """A seed, and (rows, y) for the pool and for testing."""
    for seed, (X, y), (X_test, y_test) in splits(*getattr(data, name), POOLS[name]):
        features = make_scene_classifier(preset, -1, seed)[:-1]
        yield seed, (features.fit_transform(X), y), (features.transform(X_test), y_test)


def svm(semi_supervised):
    return make_scene_classifier(n_jobs=-1, semi_supervised=semi_supervised)[-1]


def fit_with_unlabelled(rows, y, labelled, unlabelled):
    given = [*y[labelled], *[None] * len(unlabelled)]
    return svm(True).fit(rows[np.r_[labelled, unlabelled]], given)


def draw(y, per_class, kind, seed):
    """The indices of labelled and of unlabelled pictures."""
    classes = np.random.default_rng(seed).permutation(np.unique(y))
    n_strange = round(len(classes) / 5) if kind == "a fifth strange" else 0
    members = [np.flatnonzero(y == name) for name in classes[n_strange:]]
    shares = np.geomspace(1, 1 / 6 if kind == "uneven" else 1, len(members))
    rests = (indices[per_class:] for indices in members)
    kept = np.concatenate([r[: round(s * len(r))] for r, s in zip(rests, shares, strict=True)])
    strange = np.flatnonzero(np.isin(y, classes[:n_strange]))[: len(kept) // 4]
    kept = np.random.default_rng(seed).permutation(kept)[: 4 * len(strange) or None]
    return np.concatenate([indices[:per_class] for indices in members]), np.r_[kept, strange]


def compare(data, preset):
    """For each number of labels: accuracy alone and with the unlabelled; the calibration error of
    all splits' test pictures together; and the share of them that is unfamiliar."""
    for name in POOLS:
        results = {(k, n): [] for k in ("even", "uneven", "a fifth strange") for n in LABELS}
        for seed, (rows, y), (test_rows, y_test) in encoded_splits(data, name, preset):
            for (kind, per_class), found in results.items():
                labelled, unlabelled = draw(y, per_class, kind, seed)
                alone = svm(False).fit(rows[labelled], y[labelled])
                model = fit_with_unlabelled(rows, y, labelled, unlabelled)
                is_known = np.isin(y_test, model.classes_)
                X, truth = test_rows[is_known], y_test[is_known]
                scores = [balanced_accuracy_score(truth, m.predict(X)) for m in (alone, model)]
                answers = model.predict_proba(X).max(axis=1), model.predict(X) == truth
                found.append((*scores, np.mean(model.score_samples(X) < model.offset_), answers))
        for (kind, per_class), found in results.items():
            alone, ours, unfamiliar, answers = zip(*found, strict=True)
            error = calibration_error(*map(np.concatenate, zip(*answers, strict=True)))
            means = [np.mean(alone), np.mean(ours), error, np.mean(unfamiliar)]
            print_row(f"{preset}, {name}, {kind}, {per_class}", [means])


def fast(data):
    compare(data, "fast")


def hybrid(data):
    from networks import remember_rows

    remember_rows()
    compare(data, "hybrid")


def typical(rows, count, seed):
    """As in the guide: the picture nearest to each cluster's centre."""
    points = normalize(PCA(32, random_state=seed).fit_transform(rows))
    centres = KMeans(count, random_state=seed).fit(points).cluster_centers_
    return np.unique(pairwise_distances_argmin(centres, points))


def choosing(data):
    """Accuracy after each round of 5 labels a class, chosen as in the guide or at random."""
    for name in POOLS:
        scores = {"the guide's": [], "random after its first round": [], "random": []}
        for seed, (rows, y), (test_rows, y_test) in encoded_splits(data, name, "fast"):
            count = 5 * len(np.unique(y))
            for way, found in scores.items():
                # The pool is in random order.
                labelled = np.arange(count) if way == "random" else typical(rows, count, seed)
                found.append([])
                for _ in range(4):
                    rest = np.setdiff1d(np.arange(len(y)), labelled)
                    model = fit_with_unlabelled(rows, y, labelled, rest)
                    found[-1].append(balanced_accuracy_score(y_test, model.predict(test_rows)))
                    if way == "the guide's":
                        top = np.sort(model.predict_proba(rows[rest]))
                        rest = rest[np.argsort(top[:, -1] - top[:, -2])]
                    labelled = np.r_[labelled, rest[:count]]
        for way, found in scores.items():
            print_row(f"{name}, {way}", found)


if __name__ == "__main__":
    run(__doc__, [fast, hybrid, choosing])
