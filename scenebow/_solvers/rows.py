"""The training matrix, centred implicitly so that it is not copied."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import get_blas_funcs, get_lapack_funcs, solve_triangular

from .._loops.arrays import Array, Indices
from .._loops.assignment import subtract
from .._loops.dual_descent import add_offsets, squared_distances
from .._runtime.progress import with_progress

_BLOCK = 1024
_MOST_COPIED = 2**24  # values
_CHUNK_VALUES = 2**18


def dense(rows: Any) -> Array:
    """The same rows as an array."""
    return rows.toarray() if sparse.issparse(rows) else rows


def dense_chunks(X: Any, samples: Indices) -> Iterator[Array]:
    """Copies of these rows, a few at a time."""
    size = max(16, _CHUNK_VALUES // X.shape[1])
    return (dense(X[samples[start : start + size]]) for start in range(0, len(samples), size))


def has_varied(X: Any, samples: Indices) -> Array:
    """For each feature, whether it differs between these samples."""
    if sparse.issparse(X):
        return dense(X[samples].max(axis=0) != X[samples].min(axis=0)).ravel()
    constant, first = np.arange(X.shape[1]), X[samples[0]]
    for some in np.split(samples, range(4, len(samples), 64)):  # most features drop out at once
        constant = constant[(X[np.ix_(some, constant)] == first[constant]).all(axis=0)]
    return ~np.isin(np.arange(X.shape[1]), constant)


class CentredRows:
    """``X - mean``, for a dense or sparse X.

    Histograms are tiny and share a large mean, which makes the problem ill-conditioned. Centring
    removes it, and changes only the bias. Given a `dtype`, products centre each block of rows in
    that type first, which is slower and far more accurate.
    """

    def __init__(self, X: Any, mean: Array, dtype: Any = None) -> None:
        self.X, self.mean = X, mean
        self.count, self.width = X.shape
        self.dtype, self.is_sparse = np.dtype(dtype or X.dtype), sparse.issparse(X)
        self._is_blockwise = dtype is not None
        self.size = 8 * X.nnz if self.is_sparse else X.size  # of a dense X as slow to multiply
        self.keeps_gram = self.dtype == np.float64 and self.count <= min(3000, 5 * self.width)

    @classmethod
    def of(cls, X: Any, weights: Array) -> Self:
        """Centre on the weighted mean, which for a constant feature is exactly its value."""
        if sparse.issparse(X):
            return cls(X, weights @ X)
        offsets = np.zeros(X.shape[1])
        add_offsets(X, weights, offsets)
        return cls(X, (X[0] + offsets).astype(X.dtype))

    def squared_norms(self) -> Array:
        """The squared norm of each centred row, in float64."""
        if self.is_sparse:
            X, mean = self.X, self.mean
            return (X.multiply(X).sum(axis=1) - 2 * (X @ mean) + mean @ mean).clip(0)
        lengths = np.empty(self.count)
        squared_distances(self.X, self.mean, lengths)
        return lengths

    def scores(self, models: Array) -> Array:
        """For each row of ``[weights, bias]``, every sample's score."""
        weights = models[:, :-1].astype(self.dtype)
        if self._is_blockwise:
            return (
                np.hstack([weights @ self.take(rows).T for rows in self._slices()]) + models[:, -1:]
            )
        scores = np.ascontiguousarray(weights @ self.X.T)
        scores += (models[:, -1] - weights @ self.mean).astype(self.dtype)[:, None]
        return scores

    def weighted_sums(self, coefs: Array) -> Array:
        """The transpose of `scores`: for each row of `coefs`, ``Σ coef × [x, 1]``."""
        totals = coefs.sum(axis=1, dtype=np.float64)
        if self._is_blockwise:
            products = sum(coefs[:, rows] @ self.take(rows) for rows in self._slices())
            return np.column_stack([products, totals])
        return np.column_stack([coefs @ self.X - np.outer(totals, self.mean), totals])

    def take(self, rows: Indices | slice) -> Array:
        """The given rows, centred, dense and in float64."""
        return np.subtract(dense(self.X[rows]), self.mean, dtype=np.float64)

    def _slices(self) -> list[slice]:
        size = max(16, 2**17 // self.width)
        return [slice(start, start + size) for start in range(0, self.count, size)]

    def exact(self) -> Self:
        """The same rows, with products that are centred first and summed in float64."""
        if self.is_sparse:
            return self
        if self.X.size <= _MOST_COPIED:
            return type(self)(self.take(slice(None)), np.zeros(self.width))
        return type(self)(self.X, self.mean, np.float64)

    def gram(self, title: str | None = None) -> Array:
        """The Gram matrix of the centred rows."""
        if self.is_sparse:
            shifts = self.X @ self.mean - self.mean @ self.mean / 2
            return (self.X @ self.X.T).toarray() - shifts - shifts[:, None]
        starts = range(0, self.width, _BLOCK)
        starts_shown = with_progress(starts, len(starts), title, " blocks")
        blocks = (self._block(slice(None), slice(at, at + _BLOCK)).T for at in starts_shown)
        return _blockwise_gram(blocks, self.count, self.dtype, transposed=True)

    @cached_property
    def kept_gram(self) -> Array:
        """The cached Gram matrix, for a few float64 rows: see `keeps_gram`."""
        return self.gram()

    def scatter(self, weights: Array) -> Array:
        """The weighted scatter matrix, ``Σ weight × x xᵀ``, of the centred rows."""
        if self.is_sparse:
            weighted = self.X.multiply(weights[:, None])
            shifts = weighted.sum(axis=0) - weights.sum() * self.mean / 2
            cross = np.outer(shifts, self.mean)
            return (self.X.T @ weighted).toarray() - cross - cross.T
        roots, used = np.sqrt(weights).astype(self.dtype), np.flatnonzero(weights)
        parts = np.array_split(used, 1 + len(used) // 256)
        blocks = ((self._block(rows, slice(None)) * roots[rows, None]).T for rows in parts)
        return _blockwise_gram(blocks, self.width, self.dtype, transposed=False)

    def _block(self, rows: Any, columns: slice) -> Array:
        part = self.X[rows, columns]
        block = np.empty(part.shape, self.dtype)
        subtract(part, self.mean[columns], block)
        return block


def _blockwise_gram(blocks: Any, side: int, dtype: Any, transposed: bool) -> Array:
    add_product = get_blas_funcs("syrk", dtype=dtype)
    total = np.zeros((side, side), dtype, order="F")
    for block in blocks:
        add_product(1.0, block, beta=1.0, c=total, trans=transposed, overwrite_c=True)
    for row in range(side):
        total[row:, row] = total[row, row:]
    return total.T


class RowSpace:
    """Wide rows in an orthonormal basis of their span, by pivoted Cholesky of their Gram matrix.

    Directions beyond the numerical rank are dropped, so duplicate rows stay exactly equal.
    """

    def __init__(self, rows: CentredRows) -> None:
        gram = rows.gram()
        self._rows, lengths = rows, np.sqrt(gram.diagonal().clip(0))
        lengths[lengths == 0] = 1
        cosines = (gram / lengths / lengths[:, None]).T
        factorise = get_lapack_funcs("pstrf", dtype=np.float64)
        noise = 50 * np.finfo(gram.dtype).eps
        factor, pivots, rank, _ = factorise(cosines, tol=noise, lower=True, overwrite_a=True)
        factor = np.tril(factor[:, :rank]) * lengths[pivots - 1, None]
        self._basis, self._triangle = pivots[:rank] - 1, factor[:rank]
        self.coordinates = CentredRows(factor[np.argsort(pivots)], np.zeros(rank))

    def expand(self, models: Array) -> Array:
        """Map models on `coordinates` to models that give the original rows the same scores."""
        coefs = np.zeros((len(models), self._rows.count), self._rows.dtype)
        coefs[:, self._basis] = solve_triangular(self._triangle, models[:, :-1].T, "T", True).T
        return np.column_stack([self._rows.weighted_sums(coefs)[:, :-1], models[:, -1]])
