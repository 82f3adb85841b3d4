"""Dual coordinate descent, one class at a time: the fastest solver for nearly separable data."""

import numpy as np

from .._loops.arrays import Array
from .._loops.dual_descent import PROGRESS, Samples, Sparsity, State, descend
from .problem import Problem, Solution
from .rows import CentredRows

_BUDGET = 2**27  # multiplications in one compiled call, so that Ctrl-C is noticed
_TRIAL_PASSES = 6  # before deciding whether to leave a class to Newton's method
_DENSE = Sparsity(np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0))


class DualDescent:
    """Works on the rows in place or, if it is given one, on their Gram matrix."""

    def __init__(
        self, problem: Problem, rows: CentredRows, squared_norms: Array, gram: Array | None
    ) -> None:
        self._problem, costs = problem, problem.costs
        self._width = rows.width
        ridges = np.divide(0.5 * problem.is_squared, costs, out=0 * costs, where=costs > 0)
        values, sparsity = rows.X if gram is None else gram, _DENSE
        if rows.is_sparse:
            values = rows.X.data[None]
            origin_dots = np.append(rows.X @ rows.mean, rows.mean @ rows.mean)
            starts, columns = rows.X.indptr.astype(np.uint64), rows.X.indices.astype(np.uint32)
            sparsity = Sparsity(starts, columns, origin_dots)
        self._samples = Samples(
            rows=values,
            sparsity=sparsity,
            origin=rows.mean if gram is None else np.zeros(rows.count, rows.dtype),
            is_gram=gram is not None,
            curvatures=squared_norms + ridges + problem.bias_weight,
            ridges=ridges,
            upper_bounds=np.full(rows.count, np.inf) if problem.is_squared else costs,
            bias_weight=problem.bias_weight,
            min_violation=16 * float(np.finfo(rows.dtype).eps),
        )

    def solve(self, max_passes: float, target: int) -> Solution:
        """Train one class's SVM. With a Gram matrix, the weights are dual coefficients."""
        problem, samples = self._problem, self._samples
        signs, order = np.where(problem.labels == target, 1.0, -1.0), np.flatnonzero(problem.costs)
        state = State(
            np.zeros(len(signs)), np.zeros_like(samples.origin), order, np.zeros(1, PROGRESS)
        )
        progress, max_visits = state.progress[0], int(min(max_passes * len(order), 2**62))
        progress["n_active"], progress["threshold"] = len(order), np.inf
        converged = self._run(signs, state, min(max_visits, _TRIAL_PASSES * len(order)))
        if not converged and not self._will_be_slow(state):
            converged = self._run(signs, state, max_visits)
        weights = state.duals * signs if samples.is_gram else state.sums
        if samples.sparsity is not _DENSE:
            weights = weights - progress["dual_sum"] * samples.origin
        passes = -(-int(progress["visits"]) // len(order))
        return Solution(np.append(weights, progress["bias"]), passes, converged, samples.is_gram)

    def _run(self, signs: Array, state: State, max_visits: int) -> bool:
        while state.progress["visits"][0] < max_visits and not self._problem.cancelled.is_set():
            if descend(self._samples, signs, state, self._problem.tol, _BUDGET, max_visits):
                return True
        return False

    def _will_be_slow(self, state: State) -> bool:
        """Whether the free support vectors outnumber the features, which slows convergence."""
        is_free = (state.duals > 0) & (state.duals < self._samples.upper_bounds)
        return self._problem.curvature_ratio > 20 and is_free.sum() > 1.5 * self._width
