"""Spatial pyramids. Statistics are gathered once, in cells, and cells add up to regions."""

from fractions import Fraction
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

import numpy as np

from .._extraction.features import LocalFeatures
from .._loops.arrays import Array, Floats, Indices
from .._loops.pooling import locate
from .._pictures.pixels import Shape
from .._runtime.checks import check_count, is_count, is_filled_sequence, require

MAX_REGIONS = 4096


class Pyramid:
    """The regions of several grids, and the cells that all their edges cut a picture into.

    Each group of scales has cells and regions of its own.
    """

    def __init__(self, grids: tuple[Shape, ...], n_groups: int) -> None:
        self.grids, self.n_groups = grids, n_groups
        self._edges = _edges(grids)
        self._inner = [
            np.array([edge.as_integer_ratio() for edge in edges[1:-1]]).reshape(-1, 2).T
            for edges in self._edges
        ]
        self._members = np.vstack(
            [np.kron(self._bands(0, rows), self._bands(1, columns)) for rows, columns in grids]
        )
        self.n_regions, self.n_cells = (n_groups * count for count in self._members.shape)

    def _bands(self, axis: int, count: int) -> Floats:
        band_of_cell = [int(start * count) for start, _ in pairwise(self._edges[axis])]
        return np.equal.outer(range(count), band_of_cell).astype(np.float32)

    def cells(self, features: LocalFeatures) -> Indices:
        """The cell of each descriptor."""
        cells, per_group = np.zeros(len(features.descriptors), np.int64), self._members.shape[1]
        if len(cells) and per_group > 1:
            sides = zip(features.shape, self._inner, strict=True)
            locate(features.positions, *(side * n / d - 0.5 for side, (n, d) in sides), cells)
        if len(cells) and self.n_groups > 1:
            groups = np.arange(features.n_scales) * self.n_groups // features.n_scales
            cells += (per_group * groups).take(features.scale_indices)
        return cells

    def mirrored(self, cells: Indices) -> Indices:
        """Each cell's mirror image."""
        n_columns = len(self._edges[1]) - 1
        return cells if n_columns == 1 else cells + n_columns - 1 - 2 * (cells % n_columns)

    def pool(self, by_cell: Array) -> Floats:
        """Sum statistics whose first axis is the cell, into ones whose first is the region."""
        if len(self.grids) == 1:
            return by_cell.astype(np.float32, copy=False)
        flat = by_cell.reshape(self.n_groups, self._members.shape[1], -1)
        pooled = self._members @ flat.astype(np.float32, copy=False)
        return pooled.reshape(self.n_regions, *by_cell.shape[1:])

    def spread(self, by_region: Array) -> Array:
        """The transpose of `pool`: give each cell the sum over the regions that hold it."""
        flat = by_region.reshape(self.n_groups, len(self._members), -1)
        return (self._members.T @ flat).reshape(self.n_cells, *by_region.shape[1:])

    def by_region(self, weights: Any) -> Floats:
        """A column that repeats each grid's weight for its regions. None stands for ones."""
        if weights is None:
            return np.ones((1, 1), np.float32)
        sizes = [rows * columns for rows, columns in self.grids]
        return np.tile(np.repeat(np.array(weights, np.float32), sizes), self.n_groups)[:, None]

    def prefixes(self) -> list[str]:
        """What goes before the feature names of each region."""
        groups = [f"scales{group}_" for group in range(self.n_groups)]
        places = [
            f"{rows}x{columns}_r{row}c{column}_"
            for rows, columns in self.grids
            for row, column in np.ndindex(rows, columns)
        ]
        parts = (names if len(names) > 1 else [""] for names in (groups, places))
        return list(map("".join, product(*parts)))


@lru_cache(maxsize=16)
def _edges(grids: tuple[Shape, ...]) -> list[list[Fraction]]:
    """Where any grid cuts each axis."""
    return [
        sorted({Fraction(edge, count) for count in counts for edge in range(count + 1)})
        for counts in zip(*grids, strict=True)
    ]


_build = lru_cache(maxsize=16)(Pyramid)


def make_pyramid(grids: Any, n_groups: int) -> Pyramid:
    """Build from settings that have passed `check_pyramid`."""
    return _build(_plain(grids), int(n_groups))


def _plain(grids: Any) -> tuple[Shape, ...]:
    return tuple((int(rows), int(columns)) for rows, columns in grids)


def check_pyramid(grids: Any, n_groups: Any) -> None:
    """Check an encoder's ``pyramid`` and ``scale_groups``."""
    check_count("scale_groups", n_groups)
    valid = is_filled_sequence(grids) and all(
        is_filled_sequence(grid) and len(grid) == 2 and all(map(is_count, grid)) for grid in grids
    )
    require(valid, "pyramid", "a sequence of (rows, columns), such as ((1, 1), (2, 2))", grids)
    plain = _plain(grids)
    valid = len(set(plain)) == len(plain) and sum(r * c for r, c in plain) <= MAX_REGIONS
    require(valid, "pyramid", f"distinct grids of at most {MAX_REGIONS} regions in all", grids)
    rows, columns = (len(edges) - 1 for edges in _edges(plain))
    expected = (
        f"grids whose lines together make at most {MAX_REGIONS} cells, not {rows} × {columns}"
    )
    require(rows * columns <= MAX_REGIONS, "pyramid", expected, grids)
