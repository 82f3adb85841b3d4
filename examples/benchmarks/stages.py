"""Each stage beside its fastest peer, on one thread unless a row says otherwise."""

import subprocess
import sys
import tempfile
import warnings
from os import environ

import faiss
import numpy as np
import peer_stack
import skimage.feature
import vlfeat
from harness import compare, print_row, run, timed
from peer_mixture import as_scikit_learn
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from scenebow import (
    BagOfWordsEncoder,
    DenseSIFTExtractor,
    FisherVectorEncoder,
    OneVsAllSVM,
    VLADEncoder,
    dense_sift,
)


def descriptor_sets(paths, **params):
    return [record.descriptors for record in DenseSIFTExtractor(**params).transform(paths)]


def compare_sift(name, images, *settings):
    floats = [image.astype(np.float32) for image in images]

    def ours():
        for image in images:
            dense_sift(image, *settings)

    def theirs():
        for image in floats:
            vlfeat.dense_sift(image, *settings, quantise=False)

    compare(f"dense SIFT {settings}, {name}", ours, {"VLFeat": theirs}, per=len(images))


def sift(data):
    for name, paths in [("15-Scene", data.scene15[0][::100]), ("sun8", data.sun8[0][::40])]:
        images = list(map(peer_stack.read, paths))
        for settings in [(5, 3), (2, 3), (4, 8)]:
            compare_sift(name, images, *settings)
        compare_sift(name, images[:4], 5, 3, "gaussian")


def compare_search(name, sets, n_words):
    encoder = BagOfWordsEncoder(n_words, samples_per_image=600, random_state=0).fit(sets)
    words = encoder.vocabulary_
    index, histogram = faiss.IndexFlatL2(words.shape[1]), peer_stack.Histogram(words)
    index.add(words)
    peers = {
        "BLAS": lambda: list(map(histogram, sets)),
        "faiss": lambda: [np.bincount(index.search(rows.astype("f"), 1)[1][:, 0]) for rows in sets],
    }
    compare(f"{n_words:,} words, {name}", lambda: encoder.transform(sets), peers, per=len(sets))


def words(data):
    sets = descriptor_sets(data.scene15[0][::150])
    for n_words in (10, 1000, 10_000):
        compare_search("15-Scene", sets, n_words)
    compare_search("sun8", descriptor_sets(data.sun8[0][::40]), 1000)
    compare_search("float descriptors", [rows / np.float32(512) for rows in sets], 1000)
    noise = np.random.default_rng(0).integers(256, size=(10, 2500, 128), dtype=np.uint8)
    compare_search("random bytes", list(noise), 1000)
    compare_search("32-byte descriptors", [rows[:, :32].copy() for rows in sets], 1000)


def svm(data):
    records = [DenseSIFTExtractor().transform(X) for X, _ in (data.train, data.test)]
    encoder = BagOfWordsEncoder(norm="l1", random_state=0, n_jobs=-1).fit(records[0])
    (train, test), y = map(encoder.transform, records), data.train[1]
    model = OneVsAllSVM(lam=1e-6, loss="hinge").fit(train, y)
    ours = min(timed(model.fit, train, y)[0] for _ in range(3))
    theirs, (weights, biases) = timed(vlfeat.train_svms, train, y, 1e-6)
    predictions = model.predict(test), model.classes_[(test @ weights.T + biases).argmax(axis=1)]
    scores = [f"{balanced_accuracy_score(data.test[1], labels):.3f}" for labels in predictions]
    print_row("hinge SVM, 1,500 × 400", ours, "VLFeat", theirs, " against ".join(scores))


def residuals(data):
    sets = descriptor_sets(data.scene15[0][::100], step=4, bin_size=4, scales=(1, 0.7), root=True)
    fisher, some = FisherVectorEncoder(256, 80, random_state=0).fit(sets), sets[::5]
    mixture = as_scikit_learn(fisher)

    def projected():
        return ((rows - fisher.pca_mean_) @ fisher.pca_components_.T for rows in some)

    parts = fisher.weights_, fisher.means_, fisher.variances_
    peers = {
        "scikit-image": lambda: [
            skimage.feature.fisher_vector(points, mixture, improved=True) for points in projected()
        ],
        "VLFeat": lambda: [vlfeat.fisher_vector(points, *parts, 3) for points in projected()],
    }
    compare("Fisher vector, 256 × 80", lambda: fisher.transform(some), peers, per=len(some))
    for n_words in (64, 256):
        compare_vlad(VLADEncoder(n_words, random_state=0).fit(sets), some)


def compare_vlad(vlad, sets):
    peers = {"VLFeat": lambda: [vlfeat.vlad(rows, vlad.vocabulary_, 2) for rows in sets]}
    compare(f"VLAD, {vlad.vocab_size} words", lambda: vlad.transform(sets), peers, per=len(sets))


def mixture(data):
    rows = np.vstack(descriptor_sets(data.train[0][::10], step=7, bin_size=4, root=True))
    rows = rows[rows.any(axis=1)]  # blank patches collapse a Gaussian of the peer's
    points = PCA(80).fit_transform(np.random.default_rng(0).permutation(rows).astype(np.float32))
    train, held_out = points[:100_000], points[100_000:]
    encoder = FisherVectorEncoder(256, samples_per_image=None, random_state=0).fit([train[:999]])
    ours = timed(encoder.fit, [train])[0]
    for start in ("kmeans", "random_from_data"):
        peer = GaussianMixture(256, covariance_type="diag", max_iter=10, init_params=start)
        with warnings.catch_warnings(action="ignore"):  # that 10 steps do not converge
            theirs = timed(peer.set_params(random_state=0, reg_covar=1.0).fit, train)[0]
        scores = [f"{model.score(held_out):.2f}" for model in (as_scikit_learn(encoder), peer)]
        note = "held-out log-likelihood " + " against ".join(scores)
        print_row("mixture, 100,000 × 80", ours, f"GaussianMixture ({start})", theirs, note)


FIRST_CALL = """
import time
import scenebow as sb
from sklearn.pipeline import make_pipeline
from scenebow.datasets import load_toy_scenes
X, y = (part[::12] for part in load_toy_scenes(return_X_y=True))
model, start = {}, time.perf_counter()
model.fit(X, y).predict(X)
print(f"fit and predict {{time.perf_counter() - start:.2f}} s")
"""


def first_call(data):
    for model in (
        "make_pipeline(sb.DenseSIFTExtractor(), sb.BagOfWordsEncoder(), sb.OneVsAllSVM())",
        "sb.make_scene_classifier('fast')",
    ):
        with tempfile.TemporaryDirectory() as cache:
            for when in ("ever", "later"):
                print(model, when, end=": ", flush=True)
                command = [sys.executable, "-c", FIRST_CALL.format(model)]
                subprocess.run(command, env=environ | {"NUMBA_CACHE_DIR": cache}, check=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        run(__doc__, [sift, words, svm, residuals, mixture, first_call])
