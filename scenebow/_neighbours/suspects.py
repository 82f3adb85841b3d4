"""Which labels to show to a person, and in what order."""

from typing import Any

import numpy as np

from .._loops.arrays import Floats, Indices
from .label_noise import judge_labels

_LEAST_DOUBT = 0.04


def rank_suspects(
    points: Floats, labels: Indices, firsts: Indices, n_jobs: Any, title: Any
) -> list[tuple[int, int, float]]:
    """Each suspect's index, suggested class and probability of being wrong, the likeliest first.

    `firsts` has each picture's first copy. Copies are judged as one, so that none vouches for
    another. Where their labels differ, all but the likeliest label are sure to be wrong.
    """
    kept, rows = np.unique(firsts, return_inverse=True)
    is_agreed = np.bincount(rows, labels != labels[firsts]) == 0
    n_classes = int(labels.max()) + 1
    found = judge_labels(points[kept], labels[kept], is_agreed, n_classes, n_jobs, title)
    doubts, suggested = found.doubts(rows, labels), found.probabilities.argmax(axis=1)[rows]
    # Few pictures show little of their class, and its only one cannot be judged at all.
    n_others = np.bincount(labels[kept], is_agreed, n_classes)[labels] - is_agreed[rows]
    is_suspect = (doubts > np.maximum(_LEAST_DOUBT, 1 / (1 + n_others))) & (suggested != labels)
    likeliest = labels[_best_of_each_group(rows, found.probabilities[rows, labels])]
    is_contradicted = labels != likeliest
    doubts[is_contradicted], suggested[is_contradicted] = 1, likeliest[is_contradicted]
    order = np.lexsort((-doubts, ~is_contradicted))
    order = order[(is_suspect | is_contradicted)[order]]
    return list(zip(*(a.tolist() for a in (order, suggested[order], doubts[order])), strict=True))


def _best_of_each_group(groups: Indices, values: Floats) -> Indices:
    """For each member, the index of its group's member with the highest value."""
    order = np.lexsort((-values, groups))
    return order[np.searchsorted(groups[order], groups)]
