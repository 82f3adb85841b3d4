"""Grouping copies of a picture: neighbours are the candidates, and their details decide."""

from collections import deque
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
_WHOLE, _TRIMMED = 0, 1  # the layers of a thumbnail's details
_HIGHEST_LIMIT = 0.95  # on the correlation, so that a crowd of copies is still joined
_CROWDED = 0.4  # if even the worst candidate correlates like this, the signs must correlate too
_LEAST_FOR_SIGNS = 0.75
_PAIRS_A_TASK = 2048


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


def first_copies(thumbnails: Thumbnail, n_jobs: int | None, title: str | None) -> Indices:
    """For each picture, the index of its first copy, which may be itself."""
    spectra = unit_length(thumbnails.spectrum)
    firsts = _first_of_each(thumbnails.digest.view("V32").ravel())
    return _merged(thumbnails, _WHOLE, firsts, spectra - spectra.mean(axis=0), n_jobs, title)


def with_trimmed_copies(
    thumbnails: Thumbnail, firsts: Indices, points: Floats, n_jobs: int | None, title: str | None
) -> Indices:
    """The same, after comparing the neighbours among `points` inside their margins too."""
    return _merged(thumbnails, _TRIMMED, firsts, points, n_jobs, title)


def _merged(
    thumbnails: Thumbnail, layer: int, firsts: Indices, points: Floats, n_jobs: Any, title: Any
) -> Indices:
    while True:
        kept, places = np.unique(firsts, return_inverse=True)
        groups = _join(thumbnails, layer, kept, points[kept], n_jobs, title)
        firsts = _first_of_each(groups[places])
        # Of many copies, each may have found only some of the others.
        if np.bincount(groups).max() <= _N_CANDIDATES // 2:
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
    pairs = np.array([places.repeat(_N_CANDIDATES), places[neighbours.ravel()]])
    found, is_patched = _compare(fields, pairs, n_jobs)
    correlations = found.reshape(cosines.shape) * (cosines > -np.inf)
    # Different photographs correlate by up to 0.3, and most copies by over 0.9. A shared outline,
    # such as a microscope's circle, adds to both. So a copy must lie halfway from a baseline to 1:
    # the worst candidate's correlation, or the share of the picture that is plain.
    baselines, for_plain = correlations.min(axis=1), (1 + plain) / 2
    limits = np.maximum(((1 + baselines) / 2).clip(max=_HIGHEST_LIMIT), for_plain)
    is_copy = correlations >= (limits[:, None] + limits[neighbours]) / 2
    is_copy &= ~is_patched.reshape(cosines.shape)
    is_unsure = is_copy & (np.maximum(baselines[:, None], baselines[neighbours]) > _CROWDED)
    if is_unsure.any():  # many copies, or faint things in one strong outline: only signs can tell
        signs, _ = _compare(np.sign(fields), pairs[:, is_unsure.ravel()], n_jobs)
        is_copy[is_unsure] = signs >= for_plain[is_unsure.nonzero()[0]].clip(_LEAST_FOR_SIGNS)
    ends = np.nonzero(is_copy)[0], neighbours[is_copy]
    edges = sparse.coo_array((is_copy[is_copy], ends), (len(kept), len(kept)))
    return connected_components(edges, directed=False)[1]


def _compare(fields: Array, pairs: Indices, n_jobs: int | None) -> tuple[Floats, Array]:
    (firsts, seconds), found = np.ascontiguousarray(pairs), np.empty(pairs.shape[1], np.float32)
    is_patched = np.empty(len(found), bool)

    def compare(part: slice) -> None:
        best_correlations(fields, firsts[part], seconds[part], found[part], is_patched[part])

    deque(map_threads(compare, list(blocks(len(found), 0, _PAIRS_A_TASK)), n_jobs), 0)
    return found, is_patched
