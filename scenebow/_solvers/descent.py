"""Dual coordinate descent, one class at a time: the fastest way while samples hardly conflict."""

import numpy as np

from .._loops.arrays import Array
from .._loops.dual_descent import PROGRESS, Samples, Sparsity, State, descend
from .problem import Problem, Solution
from .rows import CentredRows

_BUDGET = 2**27  # multiplications between chances to notice Ctrl-C
_FIRST_LOOK = 6  # passes, after which it shows whether to go on
_DENSE = Sparsity(np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0))


class Descent:
    """Works on the rows in place or, if it is given one, on their Gram matrix."""

    def __init__(
        self, problem: Problem, rows: CentredRows, lengths: Array, gram: Array | None
    ) -> None:
        self._problem, costs = problem, problem.costs
        self._width = rows.width
        ridges = np.divide(0.5 * problem.is_squared, costs, out=0 * costs, where=costs > 0)
        values, sparsity = rows.X if gram is None else gram, _DENSE
        if rows.is_sparse:
            values, overlaps = (
                rows.X.data[None],
                np.append(rows.X @ rows.mean, rows.mean @ rows.mean),
            )
            starts, columns = rows.X.indptr.astype(np.uint64), rows.X.indices.astype(np.uint32)
            sparsity = Sparsity(starts, columns, overlaps)
        self._samples = Samples(
            rows=values,
            sparsity=sparsity,
            origin=rows.mean if gram is None else np.zeros(rows.count, rows.dtype),
            is_gram=gram is not None,
            curvatures=lengths + ridges + problem.bias_unit,
            ridges=ridges,
            ceilings=np.full(rows.count, np.inf) if problem.is_squared else costs,
            bias_weight=problem.bias_unit,
            least_violation=16 * float(np.finfo(rows.dtype).eps),
        )

    def solve(self, most_passes: float, target: int) -> Solution:
        """With a Gram matrix, the model's weights are a factor for each row."""
        problem, samples = self._problem, self._samples
        signs, order = np.where(problem.labels == target, 1.0, -1.0), np.flatnonzero(problem.costs)
        state = State(
            np.zeros(len(signs)), np.zeros_like(samples.origin), order, np.zeros(1, PROGRESS)
        )
        progress, most_visits = state.progress[0], int(min(most_passes * len(order), 2**62))
        progress["n_active"], progress["slack"] = len(order), np.inf
        converged = self._run(signs, state, min(most_visits, _FIRST_LOOK * len(order)))
        if not converged and not self._will_crawl(state):
            converged = self._run(signs, state, most_visits)
        weights = state.duals * signs if samples.is_gram else state.sums
        if samples.sparsity is not _DENSE:
            weights = weights - progress["balance"] * samples.origin
        passes = -(-int(progress["visits"]) // len(order))
        return Solution(np.append(weights, progress["bias"]), passes, converged, samples.is_gram)

    def _run(self, signs: Array, state: State, most_visits: int) -> bool:
        while state.progress["visits"][0] < most_visits and not self._problem.abandoned.is_set():
            if descend(self._samples, signs, state, self._problem.tol, _BUDGET, most_visits):
                return True
        return False

    def _will_crawl(self, state: State) -> bool:
        """Whether more samples press on the margin than the features can satisfy."""
        is_free = (state.duals > 0) & (state.duals < self._samples.ceilings)
        return self._problem.stiffness > 20 and is_free.sum() > 1.5 * self._width
