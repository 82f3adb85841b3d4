"""What a fitted encoder does to one picture's features."""

from abc import ABC, abstractmethod
from typing import Any

from .._extraction.features import LocalFeatures
from .._loops.arrays import Array, Floats, Indices
from .pyramid import Pyramid


class Codebook(ABC):
    """Learned arrays, laid out for encoding. Threads share one, and other processes get a copy."""

    pyramid: Pyramid
    centres: Floats  # one row for each word

    def encode(self, features: LocalFeatures) -> Floats:
        """One picture's row."""
        return self.normalise(self.accumulate(features, self.pyramid.cells(features)))

    @abstractmethod
    def accumulate(self, features: LocalFeatures, cells: Indices) -> Any:
        """Sum the descriptors' statistics in each cell of the pyramid."""

    @abstractmethod
    def normalise(self, sums: Any) -> Floats:
        """Pool the cells' sums into regions, and scale them into a row."""

    @abstractmethod
    def attribute(self, features: LocalFeatures, terms: Array) -> Array:
        """Share out each column's term in a score, as the descriptors made up that column."""

    @abstractmethod
    def best_fits(self, features: LocalFeatures) -> tuple[Indices, Array]:
        """The word that each descriptor fits best, and the cost of that fit."""
