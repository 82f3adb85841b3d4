"""The codebook of a bag of words."""

from typing import Any

import numpy as np

from .._extraction.features import LocalFeatures
from .._loops.arrays import Array, Floats, Indices
from .codebook import Codebook
from .norms import normalise
from .pyramid import make_pyramid
from .words import WordSearch


class HistogramCodebook(Codebook):
    """Counts nearest words, for a fitted `BagOfWordsEncoder`."""

    def __init__(self, encoder: Any) -> None:
        self.pyramid = make_pyramid(encoder.pyramid, encoder.scale_groups)
        self.nearest_words = WordSearch(encoder.vocabulary_)
        self.centres = encoder.vocabulary_
        self._n_words, self._norm = len(encoder.vocabulary_), encoder.norm
        self._weights = self.pyramid.by_region(encoder.pyramid_weights)

    def accumulate(self, features: LocalFeatures, cells: Indices) -> Indices:
        """Counts, by cell and word."""
        return self._count(self.nearest_words(features.descriptors), cells)

    def normalise(self, sums: Indices) -> Floats:
        """The regions' histograms, scaled as a whole."""
        return normalise((self.pyramid.pool(sums) * self._weights).ravel(), self._norm)

    def attribute(self, features: LocalFeatures, terms: Array) -> Array:
        """Equally among the descriptors that a column counts."""
        words, cells = self.nearest_words(features.descriptors), self.pyramid.cells(features)
        counts = self.pyramid.pool(self._count(words, cells))
        each = terms.reshape(counts.shape) / counts.clip(1)
        return self.pyramid.spread(each)[cells, words]

    def best_fits(self, features: LocalFeatures) -> tuple[Indices, Array]:
        """By squared distance."""
        return self.nearest_words.with_distances(features.descriptors)

    def _count(self, words: Indices, cells: Indices) -> Indices:
        bins = words + self._n_words * cells if self.pyramid.n_cells > 1 else words
        counts = np.bincount(bins, minlength=self.pyramid.n_cells * self._n_words)
        return counts.reshape(-1, self._n_words)
