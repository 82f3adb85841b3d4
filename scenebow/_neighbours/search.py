"""Each point's nearest neighbours by cosine, in time and memory that grow with the points."""

from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np

from .._codebooks.kmeans import fit_centres
from .._codebooks.words import blocks
from .._loops.arrays import Floats, Indices
from .._loops.nearest import keep_nearest
from .._runtime.parallel import map_threads
from .._runtime.progress import with_progress
from .._runtime.threads import single_threaded_blas

# Past this many points, k-means cuts them into cells, and each point searches the nearest few.
_MOST_EXACT, _CELL_SIZE, _N_PROBES = 16_000, 1000, 12
_QUERIES_A_TASK, _CANDIDATES_A_BLOCK = 512, 1024


class Neighbours(NamedTuple):
    """A row for each point, nearest first. One that was not found has a cosine of -inf."""

    cosines: Floats
    indices: Indices

    @classmethod
    def unfilled(cls, n_points: int, count: int) -> Neighbours:
        """Before any search."""
        shape = n_points, count
        return cls(np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int64))


def find_neighbours(
    points: Floats, count: int, n_jobs: int | None, title: str | None = None
) -> Neighbours:
    """The `count` other points with the highest cosines to each point."""
    points = unit_length(points)
    found = Neighbours.unfilled(len(points), count)
    with single_threaded_blas():
        probes = _cells_to_probe(points, n_jobs)
        members = _by_cell(probes[:, 0])
        # A round gives each query to one task, so threads never write to the same row.
        for cells in with_progress(probes.T, probes.shape[1], title, " rounds"):
            tasks = [
                (queries[part], members[cell])
                for cell, queries in _by_cell(cells).items()
                if cell in members
                for part in blocks(len(queries), 0, _QUERIES_A_TASK)
            ]
            deque(map_threads(partial(_search, points, found), tasks, n_jobs), 0)
    return found


def unit_length(points: Floats) -> Floats:
    """A copy with rows of length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))
    return np.divide(points, lengths.clip(1e-300)[:, None], out=np.empty(points.shape, np.float32))


def _cells_to_probe(points: Floats, n_jobs: int | None) -> Indices:
    """For each point, its own cell and then the next nearest."""
    if len(points) <= _MOST_EXACT:
        return np.zeros((len(points), 1), np.int64)
    centres = unit_length(fit_centres(points, len(points) // _CELL_SIZE, 0, n_jobs, None))
    parts = (points[rows] @ centres.T for rows in blocks(len(points), len(centres)))
    return np.concatenate(
        [np.argsort(-part, kind="stable")[:, :_N_PROBES].copy() for part in parts]
    )


def _by_cell(cells: Indices) -> dict[int, Indices]:
    order = np.argsort(cells, kind="stable")
    names, starts = np.unique(cells[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:]), strict=True))


def _search(points: Floats, found: Neighbours, task: tuple[Indices, Indices]) -> None:
    queries, members = task
    asked = points[queries]
    for part in blocks(len(members), 0, _CANDIDATES_A_BLOCK):
        keep_nearest(asked @ points[members[part]].T, queries, members[part], *found)
