"""The codebooks of VLAD and Fisher vectors, which sum residuals of projected descriptors."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._extraction.features import LocalFeatures
from .._loops.arrays import Array, Floats, Indices, padded
from .._loops.assignment import add_residuals
from .._loops.pooling import normalise_blocks
from .codebook import Codebook
from .mixture import Mixture
from .projection import Projection
from .pyramid import make_pyramid
from .words import WordSearch, blocks


class _ResidualCodebook(Codebook):
    _block_size = 0  # of points; 0 suits a matrix of their costs

    def __init__(self, encoder: Any, centres: Floats) -> None:
        self.pyramid = make_pyramid(encoder.pyramid, encoder.scale_groups)
        self._project = Projection(vars(encoder), encoder.n_features_in_)
        self._powers = float(encoder.power), float(encoder.block_norm)
        self.centres, self._n_words, self._norm = centres, len(centres), encoder.norm

    def _points(self, features: LocalFeatures) -> Iterator[tuple[slice, Floats]]:
        """The projected descriptors a block at a time, each with the rows that it came from."""
        coordinates = self._project.coordinates(features)
        for rows in blocks(len(features.descriptors), self._n_words, self._block_size):
            yield rows, self._project(features.descriptors[rows], coordinates[:, rows])

    def best_fits(self, features: LocalFeatures) -> tuple[Indices, Array]:
        """After the projection."""
        fits = (self._best_fits(points) for _, points in self._points(features))
        words, costs = map(np.concatenate, zip(*fits, strict=True))
        return words, costs

    @abstractmethod
    def _best_fits(self, points: Floats) -> tuple[Indices, Array]:
        """The same for one block of points."""

    def _row(self, sums: Floats, counts: Floats, units: Floats) -> Floats:
        """One row from `sums` (region, word, order, padded width), over their counts and units."""
        row = np.empty((len(sums), units.shape[1], len(units), self._project.width), np.float32)
        normalise_blocks(sums, counts, units, self._powers, self._norm == "l2", row)
        return row.ravel()

    def _coefficients(self, terms: Array, sums: Floats) -> Floats:
        """The score's coefficient on each of the cells' `sums`, with the normalisation fixed."""
        pooled = self.pyramid.pool(sums)
        n_regions, n_words, n_orders, _ = pooled.shape
        terms = padded(terms.reshape(n_regions, n_orders, n_words, -1).swapaxes(1, 2), pooled.shape)
        each = np.divide(terms, pooled, out=np.zeros(pooled.shape), where=pooled != 0)
        return self.pyramid.spread(each).astype(np.float32, order="C")


class VLADCodebook(_ResidualCodebook):
    """Sums offsets from the nearest words, for a fitted `VLADEncoder`."""

    def __init__(self, encoder: Any) -> None:
        super().__init__(encoder, encoder.vocabulary_)
        self._words = padded(encoder.vocabulary_, (self._n_words, self._project.padded_width))
        self._nearest_words = WordSearch(self._words)
        # VLAD's sums are divided by nothing.
        self._counts = np.ones(self.pyramid.n_regions, np.float32)
        self._units = np.ones((self._n_words, 1), np.float32)

    def accumulate(self, features: LocalFeatures, cells: Indices) -> Floats:
        """Sums, by cell and word."""
        sums = np.zeros((self.pyramid.n_cells, self._n_words, 1, self._words.shape[1]), np.float32)
        for rows, points in self._points(features):
            add_residuals(points, self._nearest_words(points), self._words, cells[rows], sums)
        return sums

    def normalise(self, sums: Floats) -> Floats:
        """The regions' sums, with their powers and norms."""
        return self._row(self.pyramid.pool(sums), self._counts, self._units)

    def attribute(self, features: LocalFeatures, terms: Array) -> Array:
        """In proportion to each descriptor's offset from its word."""
        cells, shares = self.pyramid.cells(features), np.zeros(len(features.descriptors))
        coefficients = self._coefficients(terms, self.accumulate(features, cells))
        for rows, points in self._points(features):
            words = self._nearest_words(points)
            offsets = points - self._words[words]
            shares[rows] = np.einsum("ij,ij->i", offsets, coefficients[cells[rows], words, 0])
        return shares

    def _best_fits(self, points: Floats) -> tuple[Indices, Array]:
        return self._nearest_words.with_distances(points)


class FisherCodebook(_ResidualCodebook):
    """Sums a mixture's log-likelihood gradients, for a fitted `FisherVectorEncoder`."""

    _block_size = 4096  # its loop keeps no such matrix

    def __init__(self, encoder: Any) -> None:
        super().__init__(encoder, encoder.means_)
        gaussians = encoder.weights_, encoder.means_, encoder.variances_
        self._mixture = Mixture(*gaussians, encoder.n_odd_, encoder.min_posterior)
        self._information = np.sqrt(np.outer(encoder.weights_, np.array([1, 2], np.float32)))

    def accumulate(self, features: LocalFeatures, cells: Indices) -> tuple[Floats, Floats]:
        """Soft counts and moments, by cell and Gaussian."""
        soft_counts, moments = self._mixture.zeros(self.pyramid.n_cells)
        mirrored = self.pyramid.mirrored(cells)
        for rows, points in self._points(features):
            self._mixture.add(points, (cells[rows], mirrored[rows]), soft_counts, moments)
        return soft_counts, moments

    def normalise(self, sums: tuple[Floats, Floats]) -> Floats:
        """The regions' mean gradients, whitened, with their powers and norms."""
        soft_counts, moments = sums
        counts = self.pyramid.pool(np.add.reduce(soft_counts, 1))
        return self._row(self.pyramid.pool(moments), counts, self._information)

    def attribute(self, features: LocalFeatures, terms: Array) -> Array:
        """In proportion to each descriptor's gradient."""
        cells, shares = self.pyramid.cells(features), np.zeros(len(features.descriptors))
        coefficients = self._coefficients(terms, self.accumulate(features, cells)[1])
        mirrored = self.pyramid.mirrored(cells)
        for rows, points in self._points(features):
            shares[rows] = self._mixture.dot(points, (cells[rows], mirrored[rows]), coefficients)
        return shares

    def _best_fits(self, points: Floats) -> tuple[Indices, Array]:
        return self._mixture.likeliest(points)
