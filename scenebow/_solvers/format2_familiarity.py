"""`score_samples` of the SVMs that were stored in format 2, which hold other arrays.

Rows are scaled by the training features' sizes. Four measures then each count by how far they lie
below their median: the cosine to the nearest class mean, how even the row is, its overlap with the
commonest features, and how common its own are.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._loops.arrays import Array

FORMAT2_ATTRIBUTES = ("feature_sizes_", "class_directions_", "measure_standards_")
_CHUNK_VALUES = 2**18


def format2_scores(X: Any, feature_sizes: Array, directions: Array, standards: Array) -> Array:
    """Novelty scores: near 0 for a typical row, and about -1 for an unusual one."""
    scales = 1 / (feature_sizes + (0.1 * feature_sizes.mean() or 1))
    energies, commonness = _unit(_unit(feature_sizes) ** 2), np.log(scales.max() / scales)
    measures, size = [], max(16, _CHUNK_VALUES // X.shape[1])
    for start in range(0, X.shape[0], size):
        rows = X[start : start + size]
        rows = rows.toarray() if sparse.issparse(rows) else rows
        scaled, sizes = _unit(rows * scales), abs(_unit(rows))
        nearest, evenness = (scaled @ directions.T).max(axis=1), abs(scaled).sum(axis=1)
        measures.append(np.c_[nearest, evenness, sizes @ energies, sizes**2 @ commonness])
    shortfalls = np.minimum(np.vstack(measures) - standards[0], 0) / standards[1]
    return np.average(shortfalls, axis=1, weights=(1, 2, 2, 1))


def _unit(rows: Array) -> Array:
    return rows / np.sqrt(np.einsum("...i,...i", rows, rows)).clip(1e-30)[..., None]
