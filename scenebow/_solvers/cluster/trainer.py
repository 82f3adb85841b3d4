"""One-vs-all linear SVMs by L-BFGS. A step is one pass over the rows, for all classes together."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from ..._loops.arrays import Array, Floats, Indices, padded, round_up
from ..._loops.newton import Losses, evaluate_losses
from ..._runtime.progress import with_progress
from ..._runtime.threads import single_threaded_blas
from ..embedding import PrincipalAxes, sample_of
from ..folds import merge_duplicates
from ..trainer import Fit, Settings, Trainer
from .chunks import Tiles
from .lbfgs import minimise
from .rows import ClusterRows, stored_rows

_GROUP_VALUES = 2**24  # of the models that train together
_SAMPLE_VALUES, _N_AXES = 2**25, 128  # for the preconditioner
_TOL_SHARE = 0.5  # L-BFGS underestimates what is left
_HINGE_RHOS = (8, 32, 128, 512)  # the plain hinge is reached through ever sharper smooth ones


@contextmanager
def cluster_trainer(
    X: Any, labels: Indices, weights: Array, settings: Settings, merges: bool
) -> Iterator[ClusterTrainer]:
    """A trainer of a Dask array, which is computed once. It may `merge` duplicate rows."""
    with stored_rows(X, weights, int(labels.max()) + 1, settings.title and "Storing rows") as rows:
        weights = merge_duplicates(rows.digests, labels, weights) if merges else weights
        yield ClusterTrainer(rows, labels, weights, settings)


class ClusterTrainer(Trainer):
    """Each λ starts from the one before, and the final models from the first fold's."""

    rows: ClusterRows

    def __init__(
        self, rows: ClusterRows, labels: Indices, weights: Array, settings: Settings
    ) -> None:
        super().__init__(rows, 1.0, rows.unit, labels, weights, settings)
        self._solved: dict[int, dict[float, Floats]] = {}  # by a fold's first sample, and λ

    def fit(self, lam: float, is_calibrated: bool = False) -> Fit:
        models, passes, converged = self._solve(lam, np.empty(0, int))
        coef = (models[:, :-1] / self.rows.dtype(self.unit)).astype(self.rows.dtype, copy=False)
        intercept = models[:, -1] - np.einsum("ij,j->i", coef, self.rows.mean, dtype=np.float64)
        return Fit(coef, intercept, passes, converged)

    def held_out_scores(self, lam: float, fold: Indices) -> Array:
        models = self._solve(lam, fold)[0]  # not roughly: the scores' errors are about √tol
        return self.rows.map(partial(_scores, models), fold).astype(np.float64)

    def has_varied(self) -> Array:
        return self.rows.has_varied

    def means(self, averaging: Any) -> Array:
        return self._restorer(np.asarray)(self._centred_means(averaging))

    def map_rows(self, function: Callable[[Array], Array], samples: Indices) -> Array:
        return self.rows.map(self._restorer(function), samples)

    def _restorer(self, function: Callable[[Array], Array]) -> Callable[[Floats], Array]:
        """`function`, of rows that are first brought back to their given mean and scale."""
        return partial(_restored, function, self.rows.mean.astype(self.rows.dtype), self.unit)

    def mean_products(self, averaging: Any, samples: Indices) -> tuple[Array, Array, Array]:
        means = self._centred_means(averaging)
        found = self.rows.map(partial(_products_and_norms, means), samples)
        return means @ means.T, found[:, :-1].T, found[:, -1]

    def _centred_means(self, averaging: Any) -> Floats:
        entries = sparse.csc_array(averaging).tocoo()  # in the samples' order
        add = partial(_class_sums, entries.shape[0], self.rows.width)
        return self.rows.total(add, entries.col, entries.row, entries.data.astype(np.float32))[0]

    def _start(self, lam: float, fold: Indices) -> Floats:
        """The models to improve. Those that saw a fold's rows would still know them afterwards."""
        key = int(fold[0]) if len(fold) else next(iter(self._solved), -1)
        solved = self._solved.setdefault(key, {})
        if not solved:
            solved[lam] = np.zeros((len(self._targets), self.rows.width + 1), np.float32)
            solved[lam][:, -1] = 2 * np.bincount(self.labels, self._shares)[self._targets] - 1
        if lam not in solved:  # validation may return to the λ before the last
            last, models = solved.popitem()
            self._solved[key] = solved = {last: models, lam: models.copy()}
        return solved[lam]

    def _solve(self, lam: float, fold: Indices) -> tuple[Floats, int, bool]:
        models, shares = self._start(lam, fold), self._shares.copy()
        shares[fold] = 0
        present = np.flatnonzero(np.bincount(self.labels, shares)[self._targets])
        groups = np.array_split(present, min(len(present), math.ceil(models.size / _GROUP_VALUES)))
        found = []
        with single_threaded_blas():
            for group in groups:
                some = models[group]
                found.append(self._descend(some, np.take(self._targets, group), lam, shares))
                models[group] = some
        return models, max(passes for passes, _ in found), all(done for _, done in found)

    def _descend(
        self, models: Floats, targets: Indices, lam: float, shares: Array
    ) -> tuple[int, bool]:
        """Improve the models in place. Return the number of passes, and whether they converged."""
        lam = min(max(lam / self.unit**2, 1e-15), 1e15)
        samples, settings = np.flatnonzero(shares), self._settings
        upper, tol = np.inf if settings.is_squared else 1.0, settings.tol
        values = self.labels[samples].astype(np.int32), shares[samples]

        def evaluate(rho: float, some: Indices, points: Floats) -> tuple[Array, Floats, Array]:
            add = partial(_losses, points, targets[some], rho, upper)
            losses, gradients, curvatures = self.rows.total(add, samples, *values)
            gradients[:, :-1] += np.float32(lam) * points[:, :-1]
            penalties = np.einsum("ij,ij->i", *[points[:, :-1]] * 2, dtype=np.float64)
            return losses + lam / 2 * penalties, gradients, curvatures

        rhos = [2] + [rho for rho in _HINGE_RHOS if not settings.is_squared and rho * tol < 1]
        precondition = partial(self._precondition, lam)
        steps = (
            n_left
            for rho in rhos
            for n_left in minimise(partial(evaluate, rho), precondition, models, _TOL_SHARE * tol)
        )
        left = list(
            with_progress(islice(steps, settings.max_iter), None, settings.title, " passes")
        )
        return len(left), left.count(0) == len(rhos)

    def _precondition(self, lam: float, vectors: Floats, curvatures: Array) -> Floats:
        """Solve with the Hessian that gives the active samples the covariance of all."""
        axes, variances, rest = self._spectrum
        curvatures = curvatures.clip(lam)[:, None]
        along, elsewhere = 1 / (lam + curvatures * variances), 1 / (lam + curvatures * rest)
        found = vectors * elsewhere.astype(np.float32)
        found[:, :-1] += (vectors[:, :-1] @ axes.T * (along - elsewhere)).astype(np.float32) @ axes
        found[:, -1] = vectors[:, -1] / curvatures[:, 0]
        return found

    @cached_property
    def _spectrum(self) -> tuple[Floats, Array, float]:
        used = np.flatnonzero(self.weights)
        most = min(max(_SAMPLE_VALUES // self.rows.width, 2 * _N_AXES), 4096)
        return self.rows.gather(_leading_spectrum, np.sort(used[sample_of(len(used), most)]))


def _leading_spectrum(rows: Floats) -> tuple[Floats, Array, float]:
    """The leading principal axes, their variances, and the variance allowed for all others."""
    axes = PrincipalAxes.of(rows, _N_AXES).axes
    variances = np.square(rows @ axes.T, dtype=np.float64).mean(axis=0)
    return axes, variances, 4 * float(variances.min())


def _scores(models: Floats, rows: Floats) -> Floats:
    return rows @ models[:, :-1].T + models[:, -1]


def _losses(
    models: Floats,
    targets: Indices,
    rho: float,
    upper: float,
    tiles: Tiles,
    labels: Indices,
    shares: Array,
) -> tuple[Array, Floats, Array]:
    """Each class's loss on a block, its gradient, and its samples' summed curvatures."""
    count, classes = len(targets), np.arange(len(targets))
    weights = padded(models, (round_up(count, 8), models.shape[1]))  # BLAS is slow at odd sizes
    (losses, totals, values), gradients = np.zeros((3, count)), np.zeros_like(models)
    for run, tile in tiles:
        signs = np.where(labels[run] == targets[:, None], np.int8(1), np.int8(-1))
        margins = signs * (tile.scores(weights)[:count] + models[:, -1:])
        raw_duals = np.multiply(rho, 1 - margins, dtype=np.float64, order="C")
        coefs, curvatures = np.empty((2, *signs.shape), np.float32)
        found = Losses(shares[run].copy(), upper, signs, np.full(count, float(rho)), raw_duals)
        evaluate_losses(found, classes, coefs, curvatures, values)
        losses += values
        totals += curvatures.sum(axis=1)
        tile.add_sums(-coefs, gradients)
        gradients[:, -1] -= coefs.sum(axis=1)
    return losses, gradients, totals


def _class_sums(
    n_classes: int, width: int, tiles: Tiles, classes: Indices, shares: Floats
) -> tuple[Floats]:
    sums = np.zeros((n_classes, width), np.float32)
    for run, tile in tiles:
        tile.add_sums((classes[run] == np.arange(n_classes)[:, None]) * shares[run], sums)
    return (sums,)


def _restored(function: Callable[[Array], Array], mean: Array, unit: float, rows: Floats) -> Array:
    return function(rows * mean.dtype.type(unit) + mean)


def _products_and_norms(means: Floats, rows: Floats) -> Floats:
    return np.column_stack([rows @ means.T, np.vecdot(rows, rows)])
