"""What validation, calibration and novelty detection ask of a solver, wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._loops.arrays import Array, Indices


class Settings(NamedTuple):
    """The checked parameters of `OneVsAllSVM` that do not depend on λ."""

    is_squared: bool
    tol: float
    max_iter: int
    n_jobs: int | None
    title: str | None


class Fit(NamedTuple):
    """The weights and biases of all classes, with the solver's pass count and convergence."""

    coef: Array
    intercept: Array
    passes: int
    converged: bool


class Trainer(ABC):
    """Trains on one set of rows. Two classes have one SVM, for the second.

    `rows` are the given ones, centred and divided by `unit`, and then have this total `variance`.
    """

    def __init__(
        self,
        rows: Any,
        variance: float,
        unit: float,
        labels: Indices,
        weights: Array,
        settings: Settings,
    ) -> None:
        self.rows, self._variance, self.unit, self._settings = rows, variance, unit, settings
        self._targets = [1] if labels.max() == 1 else list(range(labels.max() + 1))
        self._set_targets(labels, weights)

    def _set_targets(self, labels: Indices, weights: Array) -> None:
        self.labels, self.weights, self._shares = labels, weights, weights / weights.sum()
        self.scale_lam = float(self._variance * self.unit**2 / weights.sum())
        # 1 if any labelling is linearly separable; near 0 with many more samples than features.
        self.separability = min(1, self.rows.width / int(np.count_nonzero(weights)))

    def shrinkage(self, lam: float) -> float:
        """The approximate margin, from 1 to 0, that an isolated sample reaches under this λ."""
        return 1 / (1 + lam / self.scale_lam / 2)

    @abstractmethod
    def fit(self, lam: float, is_calibrated: bool = False) -> Fit:
        """Train each class against the rest. Calibration scales errors up."""

    @abstractmethod
    def held_out_scores(self, lam: float, fold: Indices) -> Array:
        """Score the fold with models trained without it."""

    @abstractmethod
    def has_varied(self) -> Array:
        """For each feature, whether it differs between the samples of non-zero weight."""

    @abstractmethod
    def means(self, averaging: Any) -> Array:
        """``averaging @`` the given rows, for a sparse matrix with at most one entry a column."""

    @abstractmethod
    def map_rows(self, function: Callable[[Array], Array], samples: Indices) -> Array:
        """``function(rows)`` for these given rows, which it gets dense and a few at a time."""

    @abstractmethod
    def mean_products(self, averaging: Any, samples: Indices) -> tuple[Array, Array, Array]:
        """Of `rows`: the means' Gram matrix, means @ samples.T, and the samples' squared norms."""
