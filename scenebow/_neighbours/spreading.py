"""Label spreading (Zhou et al., NIPS 2003) over a graph of nearest neighbours."""

from typing import Any

import numpy as np
from scipy import sparse

from .._loops.arrays import Floats, Indices
from .search import find_neighbours

N_COMPONENTS, _N_NEIGHBOURS, _POWER = 128, 15, 3  # an edge weighs its cosine to this power
_ALPHA, _N_STEPS = 0.95, 40


def neighbour_graph(points: Floats, n_jobs: int | None, title: str | None) -> Any:
    """The symmetrically normalised weights of the edges, as a sparse matrix."""
    cosines, indices = find_neighbours(points, _N_NEIGHBOURS, n_jobs, title)
    starts = np.arange(len(points) + 1) * _N_NEIGHBOURS
    weights = cosines.clip(0).ravel() ** _POWER
    edges = sparse.csr_array((weights, indices.ravel(), starts), (len(points), len(points)))
    edges = edges + edges.T
    scales = sparse.diags_array(1 / np.sqrt(edges.sum(axis=1).clip(1e-12)))
    return (scales @ edges @ scales).tocsr()


def spread(graph: Any, seeds: Indices, labels: Indices, weights: Any, n_classes: int) -> Floats:
    """Each point's share of each class's labels, which start at the `seeds`. Columns sum to 1."""
    given = np.zeros((graph.shape[0], n_classes), np.float32)
    given[seeds, labels] = weights / weights.max()
    shares, step = given, np.float32(_ALPHA) * graph
    for _ in range(_N_STEPS):
        shares = step @ shares
        shares += given
    return shares / shares.sum(axis=0).clip(1e-30)
