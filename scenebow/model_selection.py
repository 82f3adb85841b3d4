"""Random splits with a fixed number of pictures from each class."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ._groups import GroupDrawer
from ._loops.arrays import Array, Indices
from ._runtime.checks import check_count, check_seed
from ._runtime.labels import check_labels


class PerClassShuffleSplit(BaseCrossValidator):
    """Split at random, with the same number of training pictures from every class.

    This is the protocol of the scene recognition literature. The two sides of a split never
    overlap; different splits are independent. Given ``groups``, it keeps each group on one side,
    with counts as near to those asked for as the groups allow.

    Parameters
    ----------
    n_splits : int, default=10
        Number of splits.
    train_per_class : int, default=100
        Training pictures from each class.
    test_per_class : int, optional
        Test pictures from each class; None takes all the rest.
    random_state : int or RandomState, optional
        An integer gives the same splits on every call.

    Examples
    --------
    >>> from scenebow import PerClassShuffleSplit
    >>> y = ["coast"] * 5 + ["forest"] * 9
    >>> cv = PerClassShuffleSplit(n_splits=2, train_per_class=3, random_state=0)
    >>> [(len(train), len(test)) for train, test in cv.split(y, y)]
    [(6, 8), (6, 8)]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 10,
        train_per_class: int = 100,
        test_per_class: int | None = None,
        random_state: Any = None,
    ) -> None:
        check_count("n_splits", n_splits)
        check_count("train_per_class", train_per_class)
        check_count("test_per_class", test_per_class, None)
        check_seed(random_state)
        self.n_splits = n_splits
        self.train_per_class = train_per_class
        self.test_per_class = test_per_class
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : ignored
            Present for scikit-learn.

        Returns
        -------
        int
            `n_splits`.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Generate the splits.

        Parameters
        ----------
        X : sequence
            Only its length matters.
        y : array-like of shape (n_samples,)
            The labels.
        groups : array-like of shape (n_samples,), optional
            Pictures with one value stay on one side: near-duplicates, say, or one site's.

        Yields
        ------
        train, test : ndarray of int
            Indices in random order, so that any first part (as ``learning_curve`` takes) mixes
            the classes.
        """
        classes, labels = self._checked_labels(X, y)
        random = check_random_state(self.random_state)
        if groups is None:
            order = np.argsort(labels, kind="stable")
            members = np.split(order, np.cumsum(np.bincount(labels))[:-1])
            draw: Any = partial(self._draw_pictures, members)
        else:
            check_consistent_length(y, groups)
            sizes = self.train_per_class, self.test_per_class
            draw = GroupDrawer(classes, labels, groups, *sizes).draw
        for _ in range(self.n_splits):
            train, test = draw(random)
            yield random.permutation(train), random.permutation(test)

    def _draw_pictures(self, members: list[Indices], random: Any) -> tuple[Indices, Indices]:
        n_train = self.train_per_class
        stop = None if self.test_per_class is None else n_train + self.test_per_class
        shuffled = [random.permutation(indices) for indices in members]
        train = np.concatenate([indices[:n_train] for indices in shuffled])
        return train, np.concatenate([indices[n_train:stop] for indices in shuffled])

    def _checked_labels(self, X: Any, y: Any) -> tuple[Array, Indices]:
        if y is None:
            raise ValueError("PerClassShuffleSplit needs the labels y.")
        check_consistent_length(X, y)
        check_labels(y)
        check_classification_targets(y)
        classes, labels, sizes = np.unique(column_or_1d(y), return_inverse=True, return_counts=True)
        needed = self.train_per_class + (self.test_per_class or 1)
        small = [
            f"{name!r} has {size}"
            for name, size in zip(classes.tolist(), sizes, strict=True)
            if size < needed
        ]
        if small:
            raise ValueError(
                f"train_per_class={self.train_per_class} and test_per_class={self.test_per_class} "
                f"need {needed} pictures in every class, but {', '.join(small)}."
            )
        return classes, labels
