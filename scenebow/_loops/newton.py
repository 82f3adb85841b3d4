"""The per-sample work of a Newton step for linear SVMs. Arrays have a row for each class.

A sample with margin m has the dual ``clip(multiplier + rho × (1 - m), 0, upper)``, which is
minus its loss's derivative. The squared hinge has multipliers of 0, no upper bound, and rho = 2.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Array, Indices
from .jit import compiled, helper
from .vectors import load, store


class Losses(NamedTuple):
    """The smoothed hinge loss of each sample for each class, at the current models."""

    costs: Array  # (sample,)
    upper: float  # of the duals
    signs: Array  # (class, sample), int8
    rho: Array  # (class,): the augmented Lagrangian's penalty parameter
    raw_duals: Array  # (class, sample): multiplier + rho × (1 - margin), before clipping


@compiled
def evaluate_losses(
    losses: Losses, classes: Indices, dual_coefs: Array, curvatures: Array, values: Array
) -> None:
    """Write each sample's ``cost × sign × dual`` and curvature, and each class's total loss."""
    costs, upper = losses.costs, losses.upper
    for slot in range(len(classes)):
        row, value = classes[slot], 0.0
        signs, raw_duals, rho = losses.signs[row], losses.raw_duals[row], losses.rho[row]
        for i in range(len(costs)):
            dual = min(max(raw_duals[i], 0.0), upper)
            dual_coefs[slot, i] = costs[i] * dual * signs[i]
            curvatures[slot, i] = costs[i] * rho * ((raw_duals[i] > 0) & (raw_duals[i] < upper))
            value += costs[i] * dual * (raw_duals[i] - dual / 2)
        values[slot] = value / rho


@helper
def _derivatives(losses: Losses, row: int, changes: Array, length: float) -> tuple[float, float]:
    """The loss's first and second derivatives along a direction, at the step `length`."""
    costs, upper, rho = losses.costs, losses.upper, losses.rho[row]
    signs, raw_duals, slope, curvature = losses.signs[row], losses.raw_duals[row], 0.0, 0.0
    for i in range(len(costs)):
        delta = np.float64(changes[i]) * signs[i]
        raw_dual = raw_duals[i] - length * rho * delta
        slope -= costs[i] * delta * min(max(raw_dual, 0.0), upper)
        curvature += costs[i] * delta * delta * ((raw_dual > 0) & (raw_dual < upper))
    return slope, curvature * rho


@compiled
def line_search(
    losses: Losses, classes: Indices, changes: Array, slopes: Array, seconds: Array, lengths: Array
) -> None:
    """Exact line search. `slopes` and `seconds` are the regulariser's derivatives along it."""
    for slot in range(len(classes)):
        row, low, high, length = classes[slot], 0.0, np.inf, 1.0
        for _ in range(60):  # Newton's method, safeguarded by bisection
            slope, curvature = _derivatives(losses, row, changes[slot], length)
            slope = slope + slopes[slot] + length * seconds[slot]
            curvature = curvature + seconds[slot]
            low, high = (length, high) if slope < 0 else (low, length)
            if abs(slope) <= 1e-3 * length * curvature or high - low <= 1e-9 * length:
                break
            length = length - slope / curvature if curvature > 0 else -1.0
            if not low < length < high:
                length = (low + high) / 2 if high < np.inf else 4 * low
        lengths[slot], step = length, length * losses.rho[row]
        signs, raw_duals = losses.signs[row], losses.raw_duals[row]
        for i in range(len(raw_duals)):
            raw_duals[i] -= step * changes[slot, i] * signs[i]


@compiled
def add_hessians(rows: Array, origin: Array, curvatures: Array, out: Array) -> None:
    """Add ``Σ curvature × [x, 1] [x, 1]ᵀ`` to each class's Hessian, padded to 4n columns."""
    width, pitch = len(origin), out.shape[2]
    x = np.zeros(pitch)
    x[width] = 1
    for slot in range(len(curvatures)):
        for i in range(len(rows)):
            if curvatures[slot, i]:
                for column in range(width):
                    x[column] = rows[i, column] - origin[column]
                for row in range(width + 1):
                    factor, start = curvatures[slot, i] * x[row], (slot * (width + 1) + row) * pitch
                    for at in range(0, pitch, 4):
                        store(out, start + at, load(out, start + at, 4) + load(x, at, 4) * factor)
