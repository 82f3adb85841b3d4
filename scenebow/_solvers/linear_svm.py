"""One-vs-all linear SVMs: each class goes to dual coordinate descent, Newton's method or both."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import batched
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._loops.arrays import Array, Indices
from .._runtime.memory import free_memory
from .._runtime.parallel import map_threads
from .._runtime.progress import with_progress
from .._runtime.threads import single_threaded_blas
from .descent import DualDescent
from .directions import Preconditioner
from .newton import solve_group
from .problem import Problem, Solution
from .rows import CentredRows, RowSpace, dense, dense_chunks, has_varied
from .trainer import Fit, Settings, Trainer

_GROUP_VALUES = 2**22  # of each (class, sample) array
_LEAST_GROUP = 64  # classes, for an efficient matrix product
_FOLD_TOL = 0.05  # calibration needs only rough scores


class LocalTrainer(Trainer):
    """Trains on rows in memory. All values of λ and all folds share their Gram matrix."""

    rows: CentredRows

    def __init__(self, X: Any, labels: Indices, weights: Array, settings: Settings) -> None:
        self._given, shares = X, weights / weights.sum()
        if sparse.issparse(X):  # dense products are several times as fast
            X = X.toarray(order="C") if 8 * X.nnz >= math.prod(X.shape) else sparse.csr_array(X)
        X = X.astype(np.float64, copy=False) if sparse.issparse(X) else X  # no `exact` for these
        rows, self._squared_norms, unit = _centred(X, shares)
        noise = 1e-14 * float(rows.mean @ rows.mean) if rows.is_sparse else 0
        variance = float(shares @ self._squared_norms)
        variance = variance if variance > noise else 1.0  # constant features have no scale
        super().__init__(rows, variance, unit, labels, weights, settings)

    def relabelled(self, labels: Indices, weights: Array) -> Self:
        """A trainer of the same rows and classes, which shares the Gram matrix."""
        gram = self._gram  # computed now, or each copy would compute its own
        other = copy.copy(self)
        other._gram = gram
        other._set_targets(labels, weights)
        return other

    def fit(self, lam: float, is_calibrated: bool = False) -> Fit:
        """Train each class against the rest. Calibration scales errors up, so it tightens `tol`."""
        tol = self._settings.tol * (min(1, 10 * self.shrinkage(lam)) if is_calibrated else 1)
        problem = self._problem(lam, self._shares, tol)
        solutions = self._solve(problem, self._settings.title)
        coef, dtype = self._coef(problem, solutions), self._given.dtype
        biases = np.array([solution.model[-1] for solution in solutions])
        if problem.curvature_ratio > 1e5:  # a margin rounded to just under 1 would add a large loss
            coef *= 1 + 64 * np.finfo(dtype).eps
            biases *= 1 + 64 * np.finfo(dtype).eps
        intercept = biases - np.einsum("ij,j->i", coef, self.rows.mean, dtype=np.float64)
        coef /= self.unit
        passes = min(max(solution.passes for solution in solutions), self._settings.max_iter)
        return Fit(coef, intercept, int(passes), all(s.converged for s in solutions))

    def held_out_scores(self, lam: float, fold: Indices) -> Array:
        """Score the fold with models trained without it: its weights are 0, so no row is copied."""
        shares = self._shares.copy()
        shares[fold] = 0
        tol = max(self._settings.tol, _FOLD_TOL) * min(1, 2 * self.shrinkage(lam))
        solutions = self._solve(self._problem(lam, shares, tol))
        is_dual = np.array([solution.is_dual for solution in solutions])
        scores, parts = np.empty((len(fold), len(solutions))), self._parts(fold)
        with single_threaded_blas():  # idle BLAS threads would busy-wait during the next fold
            if is_dual.any() and (gram := self._gram) is not None:
                factors = _weights(solutions, is_dual).astype(gram.dtype)
                scores[:, is_dual] = np.vstack([gram[part] @ factors.T for part in parts])
            if not is_dual.all():
                weights = _weights(solutions, ~is_dual)
                scores[:, ~is_dual] = np.vstack([self.rows.take(p) @ weights.T for p in parts])
        return scores + [solution.model[-1] for solution in solutions]

    def has_varied(self) -> Array:
        return has_varied(self._given, np.flatnonzero(self.weights))

    def means(self, averaging: Any) -> Array:
        return dense(averaging.astype(self._given.dtype) @ self._given)

    def map_rows(self, function: Callable[[Array], Array], samples: Indices) -> Array:
        return np.concatenate(list(map(function, dense_chunks(self._given, samples))))

    def mean_products(self, averaging: Any, samples: Indices) -> tuple[Array, Array, Array]:
        if self._gram is not None:
            products = averaging.astype(self._gram.dtype) @ self._gram
        else:
            sums = self.rows.weighted_sums(averaging.astype(self.rows.dtype))
            sums[:, -1] = 0
            products = self.rows.scores(sums)
        return averaging @ products.T, products[:, samples], self._squared_norms[samples]

    def _coef(self, problem: Problem, solutions: list[Solution]) -> Array:
        """The weights of the features. Few classes at a time have them in float64."""
        coef = np.empty((len(solutions), self.rows.width), self._given.dtype)
        duals = [index for index, solution in enumerate(solutions) if solution.is_dual]
        rows = self.rows.exact() if duals and _has_large_mean(problem, self.rows) else self.rows
        for group in batched(duals, max(_LEAST_GROUP, _GROUP_VALUES // rows.width), strict=False):
            factors = np.array([solutions[index].model[:-1] for index in group], rows.dtype)
            coef[list(group)] = rows.weighted_sums(factors)[:, :-1]
        for row, solution in zip(coef, solutions, strict=True):
            if not solution.is_dual:
                row[:] = solution.model[:-1]
        return coef

    def _parts(self, fold: Indices) -> list[Indices]:
        size = max(self.rows.width, self.rows.count)
        return np.array_split(fold, min(len(fold), 1 + len(fold) * size // _GROUP_VALUES))

    def _problem(self, lam: float, shares: Array, tol: float) -> Problem:
        # Beyond these limits, scores change only by rounding error.
        lam = min(max(lam / self.unit**2, 1e-15 * self._variance), 1e15 * self._variance)
        return Problem(self.labels, shares / lam, self._settings.is_squared, self._variance, tol)

    @cached_property
    def _gram(self) -> Array | None:
        if self.rows.is_sparse or not _gram_pays_off(self.rows, len(self._targets)):
            return None
        return self.rows.gram(self._settings.title and "Comparing samples")

    @cached_property
    def _row_space(self) -> RowSpace:
        return RowSpace(self.rows.exact())

    def _solve(self, problem: Problem, title: str | None = None) -> list[Solution]:
        # A class of zero total weight is never predicted.
        absent = Solution(np.append(np.zeros(self.rows.width), -1), 0, True)
        solutions, max_iter = dict.fromkeys(self._targets, absent), self._settings.max_iter
        totals = np.bincount(problem.labels, problem.costs)
        targets = [target for target in self._targets if totals[target]]
        n_passes = min(max_iter, _descent_passes(problem, self.rows))
        try:
            if n_passes:
                descent = DualDescent(problem, self.rows, self._squared_norms, self._gram)
                found = self._map(partial(descent.solve, n_passes), targets, title, " SVMs")
                solutions.update(zip(targets, found, strict=True))
            slow = [target for target in targets if not (n_passes and solutions[target].converged)]
            if slow and n_passes < max_iter:
                found = self._run_newton(problem, slow, max_iter - n_passes, title)
                for target, solution in zip(slow, found, strict=True):
                    passes = solutions[target].passes + solution.passes
                    solutions[target] = solution._replace(passes=passes)
        finally:
            problem.cancelled.set()  # stops the threads that are still running after Ctrl-C
        return list(solutions.values())

    def _run_newton(
        self, problem: Problem, targets: list[int], max_passes: int, title: str | None
    ) -> list[Solution]:
        rows = self.rows
        is_wide = rows.count < rows.width and (
            rows.count <= 4096 or _gram_pays_off(rows, len(targets))
        )
        if is_wide:
            rows = self._row_space.coordinates
        elif _needs_exact_rows(problem, rows):
            rows = rows.exact()
        n_groups = math.ceil(len(targets) / min(128, max(16, _GROUP_VALUES // rows.count)))
        groups = [group.tolist() for group in np.array_split(targets, n_groups)]
        solve = partial(solve_group, problem, rows, Preconditioner(problem, rows), max_passes)
        with single_threaded_blas():
            solutions = [s for group in self._map(solve, groups, title, " groups") for s in group]
        if not is_wide:
            return solutions
        models = self._row_space.expand(np.array([solution.model for solution in solutions]))
        return [s._replace(model=model) for s, model in zip(solutions, models, strict=True)]

    def _map(
        self, function: Callable[[Any], Any], items: Sequence[Any], title: str | None, unit: str
    ) -> list[Any]:
        results = map_threads(function, items, self._settings.n_jobs)
        return list(with_progress(results, len(items), title, unit))


def _weights(solutions: list[Solution], chosen: Array) -> Array:
    return np.array([solutions[index].model[:-1] for index in np.flatnonzero(chosen)])


def _centred(X: Any, shares: Array) -> tuple[CentredRows, Array, float]:
    """The centred rows, their squared norms, and the divisor that keeps products in range."""
    rows = CentredRows.of(X, shares)
    norms = rows.squared_norms()
    if 1e-16 < norms.max() < 1e16:
        return rows, norms, 1.0
    largest, widest = float(max(X.max(), -X.min())) or 1.0, 1e30 if X.dtype == np.float32 else 1e100
    if not 1 / widest < largest < widest:
        raise ValueError(
            f"The largest feature is {largest:g}, too far from 1 to train on in {X.dtype}. "
            "Rescale the features."
        )
    unit = 2.0 ** math.frexp(largest)[1]  # dividing by a power of two is exact
    X = X / X.dtype.type(unit)
    rows = CentredRows.of(X, shares)
    return rows, rows.squared_norms(), unit


def _has_large_mean(problem: Problem, rows: CentredRows) -> bool:
    """Whether the mean is so large that implicit centring would lose digits to cancellation."""
    offset = float(np.square(rows.mean, dtype=np.float64).sum()) / problem.variance
    return offset > (1e3 if rows.dtype == np.float32 else 1e10)


def _needs_exact_rows(problem: Problem, rows: CentredRows) -> bool:
    """Whether implicitly centred products are too inaccurate for Newton's method."""
    is_ill_conditioned = problem.curvature_ratio > 1e4 and rows.count < 5 * rows.width
    return _has_large_mean(problem, rows) or (is_ill_conditioned and rows.dtype == np.float32)


def _gram_pays_off(rows: CentredRows, n_classes: int) -> bool:
    """Whether a Gram matrix saves time, fits in memory, and is small or no larger than X."""
    if rows.count > min(8 * rows.width, max(rows.width, 4096), 500 * n_classes):
        return False
    return rows.count <= 4096 or 1.2 * rows.count**2 * rows.dtype.itemsize < free_memory()


def _descent_passes(problem: Problem, rows: CentredRows) -> int:
    """The number of passes of coordinate descent before Newton's method takes over."""
    if rows.is_sparse:  # its passes are cheap, and Newton's are not
        return 0 if _has_large_mean(problem, rows) else 300
    if not problem.is_squared:  # the augmented Lagrangian needs many Newton solves
        return 300
    is_nearly_quadratic = problem.curvature_ratio < 0.3 and rows.count > rows.width
    return 0 if is_nearly_quadratic or rows.count > 12 * rows.width else 100
