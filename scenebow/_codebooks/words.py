"""Nearest-word search, by whichever exact route suits the descriptors and the CPU."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from .._loops import assignment, byte_products, byte_search
from .._loops.arrays import Array, Floats, Indices, padded, round_up

_BLOCK_VALUES = 2**18
_MOST_LEFT_OUT = 0.3  # of the words' variance; sketches that leave out more rule out too few words
_Packed = tuple[byte_search.Sketcher, byte_search.PackedWords]


def blocks(count: int, width: int, size: int = 0) -> Iterator[slice]:
    """Runs of `size` rows, or of few enough to stay in cache and enough to keep BLAS busy."""
    size = size or max(256, _BLOCK_VALUES // max(width, 128))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


class WordSearch:
    """Finds the nearest of `words` by Euclidean distance; ties go to the lowest index.

    `like` is a search for similar words, whose main axes will do for these too.
    """

    def __init__(self, words: Floats, like: WordSearch | None = None) -> None:
        self.words = words
        self._are_bytes = assignment.are_bytes(words.ravel())
        self._like = like

    def __reduce__(self) -> tuple[Any, ...]:
        return WordSearch, (self.words,)  # another CPU packs them differently

    def __call__(self, descriptors: Array) -> Indices:
        """The word of each row of a C-contiguous uint8 or float32 array."""
        found = self._by_sketches(descriptors)
        return self._by_products(descriptors) if found is None else found[0]

    def with_distances(self, descriptors: Array) -> tuple[Indices, Floats]:
        """Each row's word, and its squared distance from that."""
        if found := self._by_sketches(descriptors):
            return found
        nearest = self._by_products(descriptors)
        distances = np.empty(len(nearest), np.float32)
        for rows in blocks(*descriptors.shape):
            gaps = descriptors[rows] - self.words[nearest[rows]]
            distances[rows] = np.einsum("ij,ij->i", gaps, gaps)
        return nearest, distances

    def _by_sketches(self, descriptors: Array) -> tuple[Indices, Floats] | None:
        if descriptors.dtype != np.uint8 or self._packed is None:
            return None
        found = np.empty(len(descriptors), np.int64), np.empty(len(descriptors), np.float32)
        byte_search.search(descriptors, *self._packed, *found)
        return found

    def _by_products(self, descriptors: Array) -> Indices:
        nearest = np.empty(len(descriptors), np.int64)
        origin, weights, bias = self._linear_costs
        for rows in blocks(len(descriptors), len(bias)):
            centred = np.empty(descriptors[rows].shape, origin.dtype)
            assignment.subtract(descriptors[rows], origin, centred)
            assignment.row_argmin(centred @ weights, bias, nearest[rows])
        return nearest.clip(max=len(self.words) - 1)  # if costs overflow, a padding word may win

    @cached_property
    def _packed(self) -> _Packed | None:
        width = self.words.shape[1]
        if not (byte_products.AVAILABLE and self._are_bytes and width == byte_search.WIDTH):
            return None
        words = self.words.astype(np.uint8, order="C")
        if self._like is None:
            return _packed_on_own_axes(words.tobytes())
        alike = self._like._packed
        return alike and (alike[0], byte_search.pack(words, alike[0]))

    @cached_property
    def _linear_costs(self) -> tuple[Array, Array, Array]:
        """Half the squared distance is ``(x - origin) @ weights + bias``, plus a constant."""
        (n_words, width), origin = self.words.shape, self.words.mean(axis=0)
        if self._are_bytes:
            # Whole numbers make the sums exact: in float32 up to 128 bytes, in float64 beyond.
            origin = origin.round().astype(np.float32 if width <= 128 else np.float64)
        centred, n_padded = self.words - origin, round_up(n_words, 8)
        bias = np.einsum("ij,ij->i", centred, centred) / 2
        return origin, padded(-centred, (n_padded, width)).T, padded(bias, (n_padded,), np.inf)


@lru_cache(maxsize=4)  # finding the axes takes longer than one picture's search
def _packed_on_own_axes(contents: bytes) -> _Packed | None:
    words = np.frombuffer(contents, np.uint8).reshape(-1, byte_search.WIDTH).copy()
    origin, n_axes = words.mean(axis=0), byte_search.sketch_length(len(words)) - 1
    centred = words - origin
    variances, axes = np.linalg.eigh(centred.T @ centred)
    if variances[:-n_axes].sum() > _MOST_LEFT_OUT * variances.sum() + 1:
        return None
    sketcher = byte_search.make_sketcher(origin, axes.T[::-1][:n_axes])
    return sketcher, byte_search.pack(words, sketcher)
