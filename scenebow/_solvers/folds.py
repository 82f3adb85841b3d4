"""Training samples that are set aside in turn, to see how a model treats new ones."""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

from .._loops.arrays import Array, Indices

_MOST_FOLDS = 5
_MOST_SVMS = 150  # in all folds together; more classes get fewer and larger folds
_ENOUGH = 1200  # samples, for a temperature or a threshold


def merge_repeats(X: Any, labels: Indices, weights: Array) -> Array:
    """Weights under which a row's first copy in a class has those of all its copies.

    The SVMs stay the same, and no held-out row has a copy left in training.
    """
    used = np.flatnonzero(weights)
    _, groups, counts = np.unique(_sketches(X)[used], return_inverse=True, return_counts=True)
    owners, first_copies = used.copy(), {}  # type: ignore[var-annotated]
    for place in np.flatnonzero(counts[groups] > 1):
        index = used[place]
        owners[place] = first_copies.setdefault((labels[index], _digest(X, index)), index)
    return np.bincount(owners, weights[used], minlength=len(weights))


def _sketches(X: Any) -> Array:
    """A number for each row that tells nearly all apart, so that few are read whole."""
    if sparse.issparse(X):
        return X @ np.random.default_rng(0).random(X.shape[1])
    some = X[:, :: 1 + X.shape[1] // 64]
    # Not through BLAS, whose rounding depends on a row's place.
    return np.einsum("ij,j->i", some, np.random.default_rng(0).random(some.shape[1]))


def _digest(X: Any, index: int) -> bytes:
    if not sparse.issparse(X):
        return hashlib.sha256(X[index]).digest()
    stored = slice(X.indptr[index], X.indptr[index + 1])
    return hashlib.sha256(X.indices[stored].tobytes() + X.data[stored].tobytes()).digest()


def held_out_folds(labels: Indices, weights: Array) -> list[Indices]:
    """Disjoint sets of samples, each with a part of every class, until there are enough.

    A class's only sample is never set aside, nor is one that weighs nothing.
    """
    used = np.flatnonzero(weights)
    used = used[np.bincount(labels[used])[labels[used]] > 1]
    if not len(used):
        return []
    used = used[np.argsort(labels[used], kind="stable")]
    _, starts, classes, sizes = np.unique(
        labels[used], return_index=True, return_inverse=True, return_counts=True
    )
    n_folds = min(max(_MOST_SVMS // len(sizes), 1), _MOST_FOLDS, sizes.max())
    stride = max(n_folds, 2, min(len(used) // _ENOUGH, _MOST_FOLDS))
    strides = np.maximum(stride, sizes * min(len(sizes), _ENOUGH) // (2 * _ENOUGH))
    turns = (np.arange(len(used)) - starts[classes]) % strides[classes]
    folds: list[Indices] = []
    for turn in range(n_folds):
        folds.append(np.sort(used[turns == turn]))
        # Classes count alike, so the small ones decide how much the samples are worth.
        if len(sizes) ** 2 / np.sum(1 / np.bincount(classes[turns <= turn])) > _ENOUGH - 1:
            break
    return folds


def held_out_counts(folds: list[Indices], labels: Indices, weights: Array) -> Array:
    """Weights under which held-out samples stand for their whole class. Others get 0.

    They sum to Kish's effective sample size.
    """
    held, counts = np.concatenate(folds), np.zeros(len(labels))
    classes, shares = labels[held], weights / weights.sum()
    counts[held] = shares[held] / np.bincount(classes, shares[held])[classes]
    counts *= np.bincount(labels, shares)[labels]
    return counts * counts.sum() / (counts @ counts)
