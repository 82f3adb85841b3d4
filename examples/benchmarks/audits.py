"""Finding copies and wrong labels, beside a perceptual hash and cleanlab, on two threads."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from accuracy import SEED, print_row
from changes import COMMON, TURNS, changed, resized, saved
from harness import compare, run, timed
from large_jobs import crops, measure
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from training_sets import with_wrong_labels

from scenebow import find_duplicates, find_mislabelled, make_scene_classifier

SETS = ("scene15", "sun8", "aerial7")
COPIES = {
    "resized": lambda image: resized(image, 0.4),
    "recompressed": partial(saved, format="JPEG", quality=20),
    "grey": lambda image: image.convert("L"),
    "mirrored": ImageOps.mirror,
    "all four": lambda image: saved(
        ImageOps.mirror(resized(image.convert("L"), 0.5)), "JPEG", quality=40
    ),
    "turned": TURNS["90°"],
    "4 px cropped": COMMON["4 px cropped"],
    "white border": COMMON["white border"],
}
HASH_DISTANCE = 8  # of 64 bits
PEER_C = 10  # the best of 0.3 to 100 for cleanlab, on scene15/train


def hashed_pairs(X):
    """The pairs whose pHash, or that of a mirror image, is near."""
    from imagehash import phash

    def hashes(picture):
        image = Image.open(picture) if isinstance(picture, str) else Image.fromarray(picture)
        small = image.convert("L").resize((32, 32), Image.Resampling.LANCZOS)  # as phash does
        return [int(str(phash(each)), 16) for each in (small, ImageOps.mirror(small))]

    with ThreadPoolExecutor(2) as pool:
        plain, mirrored = np.array(list(pool.map(hashes, X)), np.uint64).T.copy()
    distances = (
        np.minimum(*(np.bitwise_count(each[:index] ^ value) for each in (plain, mirrored)))
        for index, value in enumerate(plain)
    )
    return {(i, j) for j, row in enumerate(distances) for i in np.flatnonzero(row <= HASH_DISTANCE)}


def our_pairs(X, model=None):
    groups = find_duplicates(X, model, n_jobs=2)
    return {pair for group in groups for pair in combinations(group, 2)}


def duplicates(data):
    """The pairs in each set as it is; and the share found of 100 copies of each kind."""
    finders = {
        "ours": our_pairs,
        "with a model": partial(our_pairs, model=make_scene_classifier("fast", random_state=SEED)),
        "pHash": hashed_pairs,
    }
    print("| |", *(f"{kind} |" for kind in COPIES))
    for name in SETS:
        X, random = getattr(data, name)[0], np.random.default_rng(SEED)
        chosen = np.resize(random.permutation(len(X)), (len(COPIES), min(100, len(X) // 8)))
        made = [changed(X[some], f) for some, f in zip(chosen, COPIES.values(), strict=True)]
        for title, find in finders.items():
            pairs = find([*X, *(picture for kind in made for picture in kind)])
            is_found = [(own, len(X) + at) in pairs for at, own in enumerate(chosen.flat)]
            n_own = sum(second < len(X) for _, second in pairs)
            print_row(f"{name}, {title}, {n_own} own pairs", np.reshape(is_found, chosen.shape).T)
        compare(name, partial(our_pairs, X), {"pHash": partial(hashed_pairs, X)})


def by_cleanlab(rows, y):
    """Its suspects in order, from a cross-validated logistic regression."""
    from cleanlab.filter import find_label_issues

    labels = np.unique(y, return_inverse=True)[1]
    rows = np.linalg.qr((rows - rows.mean(axis=0)).T, mode="r").T  # the same, but shorter
    peer = LogisticRegression(C=PEER_C, class_weight="balanced", max_iter=1000)
    probabilities = cross_val_predict(peer, rows, labels, method="predict_proba")
    ranking = "self_confidence"
    return find_label_issues(labels, probabilities, return_indices_ranked_by=ranking, n_jobs=1)


def drawn(y, is_uneven, seed):
    """100 pictures a class, or 100 falling to 10."""
    random, classes = np.random.default_rng(seed), np.unique(y)
    sizes = np.geomspace(100, 10 if is_uneven else 100, len(classes)).round().astype(int)
    pairs = zip(random.permutation(classes), sizes, strict=True)
    return np.concatenate([random.permutation(np.flatnonzero(y == c))[:n] for c, n in pairs])


def suspects_of_both(X, y, seed):
    model = make_scene_classifier("fast", 2, seed)
    rows = model[:-1].fit_transform(X)
    return [suspect.index for suspect in find_mislabelled(X, y, model)], by_cleanlab(rows, y)


def mislabelled(data):
    """Ours and cleanlab's: the wrong labels among twice as many suspects; the same if each wrong
    one is there twice; and the share flagged of a clean set, and of its smallest class."""
    for name in SETS:
        for is_uneven in (False, True):
            results = []
            for seed in range(SEED, SEED + 5):
                X, y = getattr(data, name)
                X, y = (part[drawn(y, is_uneven, seed)] for part in (X, y))
                noisy, found = with_wrong_labels(y, 0.1, seed), []
                wrong = np.flatnonzero(noisy != y)
                for copied in (wrong[:0], wrong):
                    both = [*X, *changed(X[copied], COPIES["resized"])], np.r_[noisy, noisy[copied]]
                    bad = np.r_[wrong, len(X) + np.arange(len(copied))]
                    lists = suspects_of_both(*both, seed)
                    found += [np.isin(bad, each[: 2 * len(bad)]).mean() for each in lists]
                lists, smallest = suspects_of_both(X, y, seed), np.flatnonzero(y == y[-1])
                found += [len(each) / len(y) for each in lists]
                results.append(found + [np.isin(smallest, each).mean() for each in lists])
            print_row(f"{name}, {'uneven' if is_uneven else 'even'}", results)


def speed(data):
    X, y = data.scene15

    def theirs():
        return by_cleanlab(make_scene_classifier("fast", 2, 0)[:-1].fit_transform(X), y)

    compare("wrong labels", partial(find_mislabelled, X, y, n_jobs=2), {"cleanlab": theirs}, 1)
    print("encoding:", timed(make_scene_classifier("fast", 2, 0)[:-1].fit_transform, X)[0])


def large(data):
    """Time and memory for 100,000 crops of 15-Scene's pictures."""
    X, y = data.scene15
    order = np.random.default_rng(SEED).permutation(len(X))[:3340]
    with tempfile.TemporaryDirectory() as folder:
        X, y = crops(X[order], Path(folder), 334, 300)[0], y[order].repeat(30)
        model = make_scene_classifier("fast", 2, 0, semi_supervised=True)
        model.fit(X[::500], [*y[::500][:100], *[None] * (len(X[::500]) - 100)])
        find_mislabelled(X[::500], y[::500])  # compiles
        measure("find_duplicates", partial(find_duplicates, n_jobs=2), X)
        measure("find_mislabelled", partial(find_mislabelled, n_jobs=2), X, y)
        rows = measure("encoding", model[:-1].fit_transform, X)
        few = np.where(np.arange(len(y)) % 600, None, y)
        measure("the semi-supervised step", model[-1].fit, rows, few)


if __name__ == "__main__":
    run(__doc__, [duplicates, mislabelled, speed, large])
