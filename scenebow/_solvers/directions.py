"""Newton directions: ``(penalty + Σ curvature × [x, 1] [x, 1]ᵀ)⁻¹ × gradient``, for many classes.

Preconditioned conjugate gradients (CG) serve all classes with one matrix product a step. A class
switches to a direct solve once CG has cost as much as that would.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from .._loops.arrays import Array, round_up
from .._loops.newton import add_hessians
from .problem import Problem
from .rows import CentredRows

# Costs are in multiplications of a large matrix product.
_READ_COST = 16  # of one value of X, shared by the classes
_SAMPLE_COST = 30
_CALL_COST = 2e6
_MAX_SIDE = 4096  # of a matrix to factorise, unless X is larger still
_BIAS_PENALTY = 1e-4  # the objective has none; a small one keeps the Hessian invertible
_NARROW = 32  # up to this width, Python's overhead costs more than building a class's Hessian


class NewtonDirections:
    """Solves the Newton systems of one group of classes."""

    def __init__(
        self, problem: Problem, rows: CentredRows, preconditioner: Preconditioner, count: int
    ) -> None:
        self._problem, self._rows, self._preconditioner = problem, rows, preconditioner
        self._penalty = np.append(np.ones(rows.width), _BIAS_PENALTY / problem.bias_weight)
        self._is_narrow = rows.width <= _NARROW and not rows.is_sparse
        self._steps_needed = np.ones(count)
        self.passes = 0

    def find(
        self, classes: Array, gradients: Array, curvatures: Array, rtols: Array
    ) -> tuple[Array, Array]:
        """Return the directions, to these relative residuals, and which were solved directly."""
        n_active = np.count_nonzero(curvatures, axis=1)
        budgets = self._direct_costs(n_active) / self._step_cost(len(classes))
        directions, is_solved = np.zeros_like(gradients), np.zeros(len(classes), bool)
        tried = np.flatnonzero(self._steps_needed[classes] < budgets)
        if len(tried):
            some = slice(None) if len(tried) == len(classes) else tried
            directions[some], steps = self._conjugate_gradients(
                gradients[some], curvatures[some], rtols[some], budgets[some], n_active[some]
            )
            is_solved[some] = steps <= budgets[some]
            self._steps_needed[classes[some]] = np.where(is_solved[some], steps, 4 * steps)
        slots = np.flatnonzero(~is_solved)
        if self._is_narrow and len(slots):
            directions[slots] = self._solve_narrow(gradients[slots], curvatures[slots])
            return directions, ~is_solved
        for slot in slots:
            if not self._problem.cancelled.is_set():
                directions[slot] = self._solve_directly(gradients[slot], curvatures[slot])
        return directions, ~is_solved

    def _step_cost(self, n_classes: int) -> float:
        shared = (2 * _READ_COST * self._rows.size + _CALL_COST) / n_classes
        return 2 * self._rows.size + _SAMPLE_COST * self._rows.count + shared

    def _direct_costs(self, n_active: Array) -> Array:
        if self._is_narrow:
            return 6 * (n_active + 8.0 * self._rows.width) * (self._rows.width + 3) ** 2
        values, side = n_active * float(self._rows.width), np.minimum(n_active, self._rows.width)
        uses_gram = self._rows.keeps_gram & (side == n_active)
        products = np.where(uses_gram, 100 * side**2, values * side)
        costs = products + 6 * _READ_COST * values + side**3 / 1.5 + _CALL_COST
        is_small = side * np.where(side < self._rows.width, self._rows.width, side) <= max(
            _MAX_SIDE**2, self._rows.size / 8
        )
        return np.where(is_small, costs, np.inf)

    def _conjugate_gradients(
        self, gradients: Array, curvatures: Array, rtols: Array, budgets: Array, n_active: Array
    ) -> tuple[Array, Array]:
        """Return the solutions and each class's step count, which is over budget if CG failed."""
        use_full = (n_active > self._rows.width) & self._preconditioner.pays_off(self.passes)
        totals = curvatures.sum(axis=1, dtype=np.float64)
        solutions, steps = np.zeros_like(gradients), np.zeros(len(gradients))
        left, residuals = np.arange(len(gradients)), gradients.copy()
        moves = self._preconditioner.apply(residuals, totals, use_full)
        norms = _dots(residuals, moves)
        goals = rtols**2 * norms
        for step in range(1, 2 * self._rows.width + 1000):
            changes = self._rows.scores(moves)
            changes *= curvatures
            products = self._rows.weighted_sums(changes) + self._penalty * moves
            lengths = (norms / _dots(moves, products).clip(1e-300))[:, None]
            solutions[left] += lengths * moves
            residuals -= lengths * products
            preconditioned = self._preconditioner.apply(residuals, totals[left], use_full[left])
            earlier, norms = norms, _dots(residuals, preconditioned)
            moves = preconditioned + (norms / earlier.clip(1e-300))[:, None] * moves
            unsolved = norms > goals[left]
            steps[left], self.passes = step + unsolved, self.passes + 1
            going = unsolved & (step + 1 <= budgets[left])
            if not going.any() or self._problem.cancelled.is_set():
                break
            if not going.all():
                left, residuals, moves = left[going], residuals[going], moves[going]
                curvatures, norms = curvatures[going], norms[going]
        return solutions, steps

    def _solve_narrow(self, gradients: Array, curvatures: Array) -> Array:
        side = self._rows.width + 1
        matrices = np.zeros((len(curvatures), side, round_up(side, 4)))
        add_hessians(self._rows.X, self._rows.mean, curvatures, matrices)
        matrices = matrices[..., :side] * (1 + 1e-13 * np.eye(side)) + np.diag(self._penalty)
        return np.linalg.solve(matrices, gradients[..., None])[..., 0]

    def _solve_directly(self, gradient: Array, curvatures: Array) -> Array:
        """Factorise the Hessian or, with few active samples, use the Woodbury identity."""
        used = np.flatnonzero(curvatures)
        if len(used) > self._rows.width:
            matrix = _loss_hessian(self._rows, curvatures) + np.diag(self._penalty)
            return _cholesky_solve(matrix, gradient)
        if not len(used):
            return gradient / self._penalty
        rows, scaled = self._rows.take(used), gradient / self._penalty
        inverse_penalty = 1 / self._penalty[-1]
        matrix = (
            self._rows.kept_gram.take(used, 0).take(used, 1)
            if self._rows.keeps_gram
            else rows @ rows.T
        )
        matrix += inverse_penalty
        matrix.flat[:: len(used) + 1] += 1 / curvatures[used].astype(np.float64)
        factors = _cholesky_solve(matrix, rows @ scaled[:-1] + scaled[-1])
        return scaled - np.append(factors @ rows, inverse_penalty * factors.sum())


class Preconditioner:
    """Approximates each Hessian by giving the active samples the covariance of all samples."""

    def __init__(self, problem: Problem, rows: CentredRows) -> None:
        self._problem, self._rows = problem, rows
        cost = min(rows.count, 20 * rows.width) * rows.width**2 / 2 + 10 * rows.width**3
        self._cost_in_passes = (
            cost / (2 * _READ_COST * max(rows.size, 1)) if rows.width <= _MAX_SIDE else np.inf
        )

    def pays_off(self, passes: int) -> bool:
        """Whether the passes so far have cost as much as the eigendecomposition would."""
        return passes + 1 >= self._cost_in_passes

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        stride = max(1, np.count_nonzero(self._problem.costs) // (20 * self._rows.width + 2000))
        weights, some = np.zeros(self._rows.count), np.flatnonzero(self._problem.costs)[::stride]
        weights[some] = self._problem.costs[some] / self._problem.costs[some].sum()
        variances, axes = np.linalg.eigh(self._rows.scatter(weights))
        return variances.clip(0) + np.finfo(variances.dtype).eps * variances[-1], axes

    def apply(self, vectors: Array, totals: Array, use_full: Array) -> Array:
        """Solve for curvatures that sum to `totals`: fully where `use_full`, else diagonally."""
        result = vectors / (1 + totals * self._problem.variance / self._rows.width)[:, None]
        result[:, -1] = vectors[:, -1] / (totals + _BIAS_PENALTY / self._problem.bias_weight)
        if use_full.any():
            variances, axes = self._spectrum
            rotated = vectors[use_full, :-1].astype(axes.dtype) @ axes
            rotated /= 1 + totals[use_full, None] * variances
            result[use_full, :-1] = rotated @ axes.T
        return result


def _dots(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


def _loss_hessian(rows: CentredRows, weights: Array) -> Array:
    matrix = np.empty((rows.width + 1,) * 2)
    matrix[:-1, :-1] = rows.scatter(weights)
    matrix[-1] = matrix[:, -1] = rows.weighted_sums(weights[None])[0]
    return matrix


def _cholesky_solve(matrix: Array, vector: Array) -> Array:
    """Solve, adding jitter to the diagonal if rounding left the matrix not positive definite."""
    for jitter in np.logspace(-14, 0, 8):
        try:
            return cho_solve(cho_factor(matrix.T, check_finite=False), vector, check_finite=False)
        except LinAlgError:
            matrix[np.diag_indices(len(matrix))] *= 1 + jitter
    return vector / matrix.diagonal()
