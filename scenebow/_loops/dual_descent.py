"""Dual coordinate descent for a linear SVM, with shrinking (Hsieh et al., ICML 2008).

The bias is a constant feature whose penalty is recentred on its current value after every sweep
(the method of multipliers), so that at the solution it is not penalised at all.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .jit import compiled, helper

_SWEEP_OVERHEAD = 64  # what visiting a sample costs, in multiplications
PROGRESS = np.dtype(
    [
        ("bias", np.float64),
        ("dual_sum", np.float64),  # Σ sign × dual, which is 0 at the solution
        ("origin_dot", np.float64),  # for sparse rows: sums · origin
        ("threshold", np.float64),  # for shrinking, on the gradient of a dual at its bound
        ("n_active", np.int64),
        ("visits", np.int64),
        ("seed", np.int64),
    ]
)


class Sparsity(NamedTuple):
    """The CSR structure of sparse rows. Centring would make them dense, so scores are corrected."""

    starts: Array  # empty for dense rows
    columns: Array
    origin_dots: Array  # row · origin for each row, then origin · origin


class Samples(NamedTuple):
    """The data that all classes share.

    `rows` is the dense samples, or one row of their CSR values, or (with `origin` 0) a Gram matrix.
    """

    rows: Array
    sparsity: Sparsity
    origin: Array
    is_gram: bool
    curvatures: Array  # the diagonal of the dual's Hessian
    ridges: Array  # the squared hinge's part of that
    upper_bounds: Array
    bias_weight: float
    min_violation: float  # smaller KKT violations are rounding error


class State(NamedTuple):
    """One class's solver state, kept between calls."""

    duals: Array
    # Σ sign × dual × (row - origin): the weights or, from a Gram matrix, the scores. For sparse
    # rows, `dual_sum` × origin has yet to be subtracted.
    sums: Array
    order: Array  # the active set comes first
    progress: Array  # one item of PROGRESS


@compiled
def add_offsets(rows: Array, weights: Array, out: Array) -> None:
    """Add the weighted sum of the rows' differences from the first row to `out`."""
    for row in range(len(rows)):
        for column in range(len(out)):
            out[column] += weights[row] * (np.float64(rows[row, column]) - rows[0, column])


@compiled
def squared_distances(rows: Array, origin: Array, out: Array) -> None:
    """Write each row's squared distance from `origin`."""
    for row in range(len(rows)):
        squares = 0.0
        for column in range(len(origin)):
            squares += np.float64(rows[row, column] - origin[column]) ** 2
        out[row] = squares


@helper
def _shuffle(order: Array, count: int, seed: int) -> int:
    for index in range(count - 1):
        seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
        other = index + (seed * (count - index) >> 31)
        order[index], order[other] = order[other], order[index]
    return seed


@compiled
def descend(
    samples: Samples, signs: Array, state: State, tol: float, budget: int, max_visits: int
) -> bool:
    """Sweep for up to `budget` multiplications, and return whether it has converged."""
    rows, (starts, columns, origin_dots), origin, is_gram = samples[:4]
    curvatures, ridges, upper_bounds, bias_weight, min_violation = samples[4:]
    is_sparse = len(starts) > 0
    row_length = len(columns) // len(signs) if is_sparse else len(origin)
    duals, sums, order, progress = state.duals, state.sums, state.order, state.progress[0]
    bias, dual_sum = progress.bias, progress.dual_sum
    threshold, n_active = progress.threshold, progress.n_active
    converged, work = False, 0
    while work < budget and progress.visits < max_visits and not converged:
        progress.seed = _shuffle(order, n_active, progress.seed)
        violation, gap, swept_all, index = 0.0, 0.0, n_active == len(order), 0
        progress.visits += n_active
        work += n_active * (_SWEEP_OVERHEAD + (0 if is_gram else row_length))
        while index < n_active:
            i = order[index]
            if is_gram:
                score = sums[i]
            elif is_sparse:
                shift = dual_sum * (origin_dots[-1] - origin_dots[i]) - progress.origin_dot
                score = sums.dtype.type(shift)
                for at in range(starts[i], starts[i + 1]):
                    score += sums[columns[at]] * rows[0, at]
            else:
                score = sums.dtype.type(0)
                for column in range(len(sums)):
                    score += sums[column] * (rows[i, column] - origin[column])
            gradient = signs[i] * (score + bias) - 1 + ridges[i] * duals[i]
            at_lower, at_upper = duals[i] <= 0, duals[i] >= upper_bounds[i]
            if (at_lower and gradient > threshold) or (at_upper and gradient < -threshold):
                n_active -= 1
                order[index], order[n_active] = order[n_active], i
                continue
            index += 1
            if (at_lower and gradient >= 0) or (at_upper and gradient <= 0):
                continue
            violation = max(violation, abs(gradient))
            gap += gradient * gradient / ridges[i] if ridges[i] else 0.0
            new_dual = min(max(duals[i] - gradient / curvatures[i], 0.0), upper_bounds[i])
            change, duals[i] = (new_dual - duals[i]) * signs[i], new_dual
            bias += change * bias_weight
            dual_sum += change
            step = sums.dtype.type(change)
            if is_sparse:
                progress.origin_dot += change * origin_dots[i]
                for at in range(starts[i], starts[i + 1]):
                    sums[columns[at]] += step * rows[0, at]
            else:
                for column in range(len(sums)):
                    sums[column] += step * (rows[i, column] - origin[column])
            work += row_length
        bias_step = dual_sum * bias_weight
        bias += bias_step
        threshold = error = max(violation, abs(bias_step))
        # Test the duality gap too: under a weak penalty, small violations can swamp the objective.
        is_close = error <= tol and (error <= min_violation or gap <= 0.1 * tol * duals.sum())
        # If no dual could move, only samples outside the active set can bring `dual_sum` to 0.
        if is_close or violation == 0:
            converged, n_active, threshold = swept_all and is_close, len(order), np.inf
    progress.bias, progress.dual_sum = bias, dual_sum
    progress.threshold, progress.n_active = threshold, n_active
    return converged
