"""Short rows that stand for long ones: their leading principal components."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._loops.arrays import Array, Floats
from .rows import CentredRows

MOST_SAMPLED = 4096  # rows, to find the axes
_N_ITERATIONS = 2


class PrincipalAxes(NamedTuple):
    """Nearly orthonormal axes that span the leading components, and the rows' mean."""

    axes: Array
    mean: Array

    @classmethod
    def of(cls, X: Any, count: int) -> Self:
        """By randomised subspace iteration (Halko et al., 2011), on a sample of the rows."""
        random = np.random.default_rng(0)
        X = X[np.sort(sample_of(X.shape[0], MOST_SAMPLED))] if X.shape[0] > MOST_SAMPLED else X
        rows = CentredRows.of(X, np.full(X.shape[0], 1 / X.shape[0]))
        coordinates = random.standard_normal((min(count, *X.shape), rows.count))
        for iteration in range(_N_ITERATIONS):
            sums = rows.weighted_sums(_orthonormal(coordinates).astype(rows.dtype))
            sums[:, -1] = 0
            if iteration + 1 < _N_ITERATIONS:
                coordinates = rows.scores(sums)
        return cls(_orthonormal(sums[:, :-1]).astype(X.dtype), rows.mean)

    def project(self, X: Any) -> Floats:
        """The coordinates of dense or sparse rows."""
        if sparse.issparse(X):
            return (X @ self.axes.T - self.axes @ self.mean).astype(np.float32)
        parts = np.array_split(X, 1 + len(X) // 256)
        return np.concatenate(
            [(part - self.mean) @ self.axes.T for part in parts], dtype=np.float32
        )


def sample_of(count: int, most: int) -> Array:
    """Up to `most` of `count` indices, in an order that is random but always the same."""
    return np.random.default_rng(0).permutation(count)[:most]


def _orthonormal(vectors: Array) -> Array:
    """Rows that span the same space, the strongest first. Those beyond its rank are 0."""
    vectors = vectors / np.float64(abs(vectors).max() or 1)
    variances, rotation = np.linalg.eigh(vectors @ vectors.T)
    lengths = np.sqrt(np.where(variances > 1e-11 * variances[-1], variances, np.inf))
    return (rotation / lengths).T[::-1] @ vectors
