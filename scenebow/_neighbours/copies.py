"""Grouping copies of a picture: neighbours are the candidates, and their details decide."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._codebooks.words import blocks
from .._loops.arrays import Array, Floats, Indices
from .._loops.matching import best_correlations
from .._pictures.collection import map_pictures
from .._pictures.sources import Source
from .._pictures.thumbnails import Thumbnail, make_thumbnail
from .._runtime.parallel import map_threads
from .search import find_neighbours, unit_length

_N_CANDIDATES = 8
# Different photographs correlate by up to 0.3, and most copies by over 0.9. A shared outline, such
# as a microscope's circle, adds to both. So a copy must lie halfway between 1 and a baseline.
_SURE_CORRELATION = 0.95
_PICTURES_A_TASK = 256


def make_thumbnails(
    sources: Sequence[Source], with_trimmed: bool, n_jobs: int | None, title: str | None
) -> Thumbnail:
    """All the pictures' thumbnails, stacked."""
    stacks: list[Array] = []
    made = map_pictures(partial(make_thumbnail, with_trimmed), sources, n_jobs, title)
    for index, parts in enumerate(made):
        stacks = stacks or [np.empty((len(sources), *part.shape), part.dtype) for part in parts]
        for stack, part in zip(stacks, parts, strict=True):
            stack[index] = part
    return Thumbnail(*stacks)


def first_copies(
    thumbnails: Thumbnail, points: Floats | None, n_jobs: int | None, title: str | None
) -> Indices:
    """For each picture, the index of its first copy, which may be itself.

    `points` stand for a model's rows. Their neighbours are compared inside their margins.
    """
    spectra = unit_length(thumbnails.spectrum)
    views = [spectra - spectra.mean(axis=0), *([] if points is None else [points])]
    firsts = _first_of_each(thumbnails.digest.view("V32").ravel())
    for layer, view in enumerate(views):
        is_crowded = True
        while is_crowded:  # more copies than candidates may each have found only some of the others
            kept, places = np.unique(firsts, return_inverse=True)
            groups = _join(thumbnails, layer, kept, view[kept], n_jobs, title)
            firsts = _first_of_each(groups[places])
            is_crowded = bool(np.bincount(groups).max() > _N_CANDIDATES // 2)
    return firsts


def _first_of_each(groups: Array) -> Indices:
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[places]


def _join(
    thumbnails: Thumbnail, layer: int, kept: Indices, points: Floats, n_jobs: int | None, title: Any
) -> Indices:
    """A group for each of the `kept` pictures."""
    cosines, neighbours = find_neighbours(points, _N_CANDIDATES, n_jobs, title)
    details, plain = thumbnails.details, thumbnails.plain[kept, layer]
    fields, places = details.reshape(-1, *details.shape[2:]), kept * details.shape[1] + layer

    def compare(part: slice) -> Floats:
        correlations = np.empty(neighbours[part].shape, np.float32)
        pairs = places[part].repeat(_N_CANDIDATES), places[neighbours[part].ravel()]
        best_correlations(fields, *pairs, correlations.ravel())
        return correlations

    found = map_threads(compare, list(blocks(len(kept), 0, _PICTURES_A_TASK)), n_jobs)
    correlations = np.concatenate(list(found))
    correlations[cosines == -np.inf] = 0
    # The baseline is the worst candidate's correlation, or the share of the picture that is plain.
    limits = np.maximum(
        ((1 + correlations.min(axis=1)) / 2).clip(max=_SURE_CORRELATION), (1 + plain) / 2
    )
    is_copy = correlations >= (limits[:, None] + limits[neighbours]) / 2
    pairs = np.nonzero(is_copy)[0], neighbours[is_copy]
    edges = sparse.coo_array((is_copy[is_copy], pairs), (len(kept), len(kept)))
    return connected_components(edges, directed=False)[1]
