"""Choosing whole groups at random, so that each class gets about the wanted count."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from ._loops.arrays import Array, Indices

_TRIES = 30


class GroupDrawer:
    """Exact for groups within one class. With groups that span classes, the best of some tries."""

    def __init__(
        self, classes: Array, labels: Indices, groups: Any, n_train: int, n_test: int | None
    ) -> None:
        groups = check_array(column_or_1d(groups), ensure_2d=False, dtype=None, input_name="groups")
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._counts = sparse.csr_array((np.ones_like(labels), (self._groups, labels)))
        self._spans = np.diff(self._counts.indptr) > 1
        self._first_class = self._counts.indices[self._counts.indptr[:-1]]
        self._sizes = np.bincount(self._groups)
        self._classes, self._n_train, self._n_test = classes, n_train, n_test

    def draw(self, random: Any) -> tuple[Indices, Indices]:
        """The indices of a training side and a test side, each with every class."""
        tries: list[tuple[int, Array, Array]] = []
        while len(tries) < (_TRIES if self._spans.any() else 1) and (not tries or tries[-1][0]):
            tries.append(self._try(random))
        _, train, test = min(tries, key=lambda attempt: attempt[0])
        lacking = self._classes[(self._per_class(train) == 0) | (self._per_class(test) == 0)]
        if len(lacking):
            raise ValueError(
                f"Found no split of these groups with {lacking.tolist()} on both sides. Every "
                "class needs pictures in at least two groups."
            )
        return np.flatnonzero(train[self._groups]), np.flatnonzero(test[self._groups])

    def _try(self, random: Any) -> tuple[int, Array, Array]:
        """How far the counts are from those wanted, and which groups are on each side."""
        order = random.permutation(len(self._sizes))
        train = self._choose(order, self._n_train, spare=1)
        rest = order[~train[order]]
        test = ~train if self._n_test is None else self._choose(rest, self._n_test, spare=0)
        error = 0
        for side, wanted in ((train, self._n_train), (test, self._n_test)):
            counts = self._per_class(side)
            error += len(self._groups) * (counts == 0).sum()
            error += 0 if wanted is None else abs(counts - wanted).sum()
        return error, train, test

    def _per_class(self, chosen: Array) -> Indices:
        return self._counts.T @ chosen.astype(np.int64)

    def _choose(self, order: Indices, wanted: int, spare: int) -> Array:
        """Some of the groups in `order`, which leave `spare` pictures of each class."""
        chosen = np.zeros(len(self._sizes), bool)
        most = self._per_class(np.isin(np.arange(len(chosen)), order)) - spare
        if self._spans.any():
            chosen[self._greedily(order, wanted, most)] = True
            chosen &= self._spans
        had, within = self._per_class(chosen), order[~self._spans[order]]
        for label in range(len(self._classes)):
            own = within[self._first_class[within] == label]
            limits = wanted - had[label], int(had[label] == 0), most[label] - had[label]
            chosen[own[_nearest_subset(self._sizes[own].tolist(), *map(int, limits))]] = True
        return chosen

    def _greedily(self, order: Indices, wanted: int, most: Indices) -> list[int]:
        """Take each group that brings the counts nearer, or brings a class that has none."""
        counts, taken, table = np.zeros_like(most), [], self._counts
        for group in order.tolist():
            entries = slice(*table.indptr[group : group + 2])
            labels = table.indices[entries]
            before, after = counts[labels], counts[labels] + table.data[entries]
            helps = abs(after - wanted).sum() < abs(before - wanted).sum() or not before.all()
            if helps and (after <= most[labels]).all():
                counts[labels] = after
                taken.append(group)
        return taken


def _nearest_subset(sizes: list[int], wanted: int, least: int, most: int) -> list[int]:
    """Indices of sizes whose sum, from `least` to `most`, is nearest to `wanted`.

    It prefers the first sizes, so that a shuffled list gives a fair draw.
    """
    most = min(most, max(wanted, 0) + max(sizes, default=0))
    reachable = [1]  # bit s of entry i is set if the last i sizes can make the sum s
    for size in reversed(sizes):
        reachable.append((reachable[-1] | reachable[-1] << size) & ((2 << max(most, 0)) - 1))
    sums = [total for total in range(least, most + 1) if reachable[-1] >> total & 1]
    left, taken = min(sums, key=lambda total: abs(total - wanted), default=0), []
    for index, size in enumerate(sizes):
        if size <= left and reachable[len(sizes) - 1 - index] >> (left - size) & 1:
            left -= size
            taken.append(index)
    return taken
