"""Newton's method on a group of classes at once, for data that is far from separable.

The squared hinge is piecewise quadratic, so Newton's method with an exact line search ends at its
minimum. Weak regularisation is reached by continuation from stronger, since from a cold start each
step changes the active set by only a few samples. The plain hinge is solved as a series of such
smooth problems, by the augmented Lagrangian method (the method of multipliers).
"""

import numpy as np

from .._loops.arrays import Array, Indices
from .._loops.newton import Losses, evaluate_losses, line_search
from .directions import NewtonDirections, Preconditioner
from .problem import Problem, Solution
from .rows import CentredRows

_FIRST_CURVATURE_RATIO = 30
_MAX_RHO = 1e9
_STRICT_RTOL = 1e-5


def solve_group(
    problem: Problem,
    rows: CentredRows,
    precond: Preconditioner,
    max_passes: float,
    targets: list[int],
) -> list[Solution]:
    """Return a solution for each of the target classes."""
    group = _Group(problem, rows, targets)
    directions = NewtonDirections(problem, rows, precond, len(targets))
    passes, left = np.zeros(len(targets), int), np.arange(len(targets))
    while len(left) and directions.passes < max_passes and not problem.cancelled.is_set():
        is_done = group.step(left, directions)
        directions.passes += 1
        passes[left], left = directions.passes, left[~is_done]
    return [Solution(group.models[i], passes[i], i not in left) for i in range(len(targets))]


class _Group:
    def __init__(self, problem: Problem, rows: CentredRows, targets: list[int]) -> None:
        self._problem, self._rows, count = problem, rows, len(targets)
        self.models = np.zeros((count, rows.width + 1))
        rho = np.full(count, min(2.0, 2 * _FIRST_CURVATURE_RATIO / problem.curvature_ratio))
        self._losses = Losses(
            costs=problem.costs,
            upper=np.inf if problem.is_squared else 1.0,
            signs=np.where(problem.labels == np.c_[targets], np.int8(1), np.int8(-1)),
            rho=rho,
            raw_duals=np.repeat(rho[:, None], rows.count, axis=1),
        )
        self._multipliers = np.zeros((count, 0 if problem.is_squared else rows.count))
        self._decreases = np.ones(count)  # in the last step, relative to the objective
        self._is_strict = np.zeros(count, bool)
        self._dual_coefs, self._curvatures = np.empty((2, count, rows.count), rows.dtype)

    def step(self, classes: Indices, directions: NewtonDirections) -> Array:
        """Take one Newton step for these classes, and return which have converged."""
        dual_coefs, curvatures = self._dual_coefs[: len(classes)], self._curvatures[: len(classes)]
        values, lengths = np.empty((2, len(classes)))
        evaluate_losses(self._losses, classes, dual_coefs, curvatures, values)
        weights, neg_grads = self.models[classes, :-1], self._rows.weighted_sums(dual_coefs)
        neg_grads[:, :-1] -= weights
        values += np.square(weights).sum(axis=1) / 2
        rtols = np.sqrt(self._decreases[classes]).clip(0.01, 0.2)
        rtols[self._is_strict[classes]] = _STRICT_RTOL
        moves, is_exact = directions.find(classes, neg_grads, curvatures, rtols)
        penalty = (weights * moves[:, :-1]).sum(axis=1), np.square(moves[:, :-1]).sum(axis=1)
        line_search(self._losses, classes, self._rows.scores(moves), *penalty, lengths)
        self.models[classes] += lengths[:, None] * moves
        decreases = (neg_grads * moves).sum(axis=1) * lengths.clip(1) / (2 * values).clip(1e-300)
        self._decreases[classes] = decreases = abs(decreases) * (lengths > 1e-9)
        # An inexact direction may miss all but the largest features, and so decrease little. The
        # regulariser makes the objective strongly convex, so the gradient bounds the true gap.
        is_bounded = np.square(neg_grads[:, :-1]).sum(axis=1) <= self._problem.tol * values
        is_sure = is_exact | is_bounded | self._is_strict[classes]
        if self._problem.is_squared:
            is_done = self._raise_rho(classes, decreases, np.count_nonzero(curvatures, axis=1))
        else:
            is_done = self._update_multipliers(classes, decreases)
        self._is_strict[classes[is_done & ~is_sure]] = True
        return is_done & is_sure

    def _raise_rho(self, classes: Indices, decreases: Array, n_active: Array) -> Array:
        rho, raw_duals = self._losses.rho, self._losses.raw_duals
        is_final = rho[classes] >= 2
        is_solved = ~is_final & (decreases < 0.05)
        for row, count in zip(classes[is_solved], n_active[is_solved], strict=True):
            # With far more active samples than features, the regulariser hardly matters.
            new_rho = min(2, rho[row] * (1e3 if count > 5 * self._rows.width else 10))
            raw_duals[row] *= new_rho / rho[row]
            rho[row], self._decreases[row] = new_rho, 1
        min_decrease = max(0.01 * self._problem.tol, (30 * np.finfo(self._rows.dtype).eps) ** 2)
        return is_final & (decreases <= min_decrease)

    def _update_multipliers(self, classes: Indices, decreases: Array) -> Array:
        rho, raw_duals, tol = self._losses.rho, self._losses.raw_duals, self._problem.tol
        is_done, used = np.zeros(len(classes), bool), self._problem.costs > 0
        for slot in np.flatnonzero(decreases < 1e-4):
            row = classes[slot]
            duals = raw_duals[row].clip(0, 1)
            slacks = (raw_duals[row] - self._multipliers[row]) / rho[row]
            violation = abs(duals - self._multipliers[row])[used].max() / rho[row]
            is_done[slot] = violation <= tol and decreases[slot] <= max(0.01 * tol, 1e-12)
            if violation > tol:
                rho[row] = min(3 * rho[row], _MAX_RHO)
                self._multipliers[row], raw_duals[row] = duals, duals + rho[row] * slacks
                self._decreases[row] = 1
        return is_done
