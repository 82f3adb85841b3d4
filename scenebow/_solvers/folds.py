"""Stratified folds for the cross-validation inside a fit."""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

from .._loops.arrays import Array, Indices

_MAX_FOLDS = 5
_MAX_SVMS = 150  # in all folds together; more classes get fewer and larger folds
_TARGET_SIZE = 1200  # held-out samples: enough to fit a temperature or a threshold


def balanced(labels: Indices, weights: Array) -> Array:
    """Weights in the same proportions within each class, that give all classes one total."""
    totals = np.bincount(labels, weights)
    return weights * totals.sum() / len(totals) / np.where(totals, totals, 1)[labels]


def merge_duplicates(X: Any, labels: Indices, weights: Array) -> Array:
    """Sample weights that move the weight of a class's duplicate rows onto their first copy.

    The SVMs stay the same, and no held-out row has a copy left in training.
    """
    used = np.flatnonzero(weights)
    return np.bincount(first_equal_rows(X, labels, used), weights[used], minlength=len(weights))


def first_equal_rows(X: Any, labels: Indices, samples: Indices) -> Indices:
    """For each of these samples, the first of them that has the same row and label."""
    _, groups, counts = np.unique(_row_hashes(X)[samples], return_inverse=True, return_counts=True)
    owners, first_copies = samples.copy(), {}  # type: ignore[var-annotated]
    for position in np.flatnonzero(counts[groups] > 1):
        index = samples[position]
        owners[position] = first_copies.setdefault((labels[index], _digest(X, index)), index)
    return owners


def _row_hashes(X: Any) -> Array:
    """A cheap hash of each row, a random projection, so that few rows need a full digest."""
    if sparse.issparse(X):
        return X @ np.random.default_rng(0).random(X.shape[1])
    some = X[:, :: 1 + X.shape[1] // 64]
    # Not BLAS, whose rounding depends on a row's position.
    return np.einsum("ij,j->i", some, np.random.default_rng(0).random(some.shape[1]))


def _digest(X: Any, index: int) -> bytes:
    if not sparse.issparse(X):
        return hashlib.sha256(X[index]).digest()
    stored = slice(X.indptr[index], X.indptr[index + 1])
    return hashlib.sha256(X.indices[stored].tobytes() + X.data[stored].tobytes()).digest()


def held_out_folds(labels: Indices, weights: Array) -> list[Indices]:
    """Disjoint stratified folds, only as many as it takes to hold out enough samples.

    A class's only sample is never held out, nor is a sample of zero weight.
    """
    used = np.flatnonzero(weights)
    used = used[np.bincount(labels[used])[labels[used]] > 1]
    if not len(used):
        return []
    used = used[np.argsort(labels[used], kind="stable")]
    _, starts, classes, sizes = np.unique(
        labels[used], return_index=True, return_inverse=True, return_counts=True
    )
    n_folds = min(max(_MAX_SVMS // len(sizes), 1), _MAX_FOLDS, int(sizes.max()))
    stride = max(n_folds, 2, min(len(used) // _TARGET_SIZE, _MAX_FOLDS))
    strides = np.maximum(stride, sizes * min(len(sizes), _TARGET_SIZE) // (2 * _TARGET_SIZE))
    fold_ids = (np.arange(len(used)) - starts[classes]) % strides[classes]
    folds: list[Indices] = []
    for k in range(n_folds):
        folds.append(np.sort(used[fold_ids == k]))
        # Classes count equally, so the small ones limit the effective sample size.
        if len(sizes) ** 2 / np.sum(1 / np.bincount(classes[fold_ids <= k])) > _TARGET_SIZE - 1:
            break
    return folds


def held_out_weights(folds: list[Indices], labels: Indices, weights: Array) -> Array:
    """Weights that give each class's held-out samples the whole class's share. Others get 0.

    They sum to Kish's effective sample size.
    """
    counts = np.zeros(len(labels))
    if not folds:
        return counts
    held = np.concatenate(folds)
    classes, shares = labels[held], weights / weights.sum()
    counts[held] = shares[held] / np.bincount(classes, shares[held])[classes]
    counts *= np.bincount(labels, shares)[labels]
    return counts * counts.sum() / (counts @ counts)
