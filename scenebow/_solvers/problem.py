"""The problem and solution types that the SVM's solvers share."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from .._loops.arrays import Array, Indices


@dataclass(frozen=True)
class Problem:
    """Minimise ``‖w‖² / 2 + Σ costs[i] × loss(i)``, for a class against the rest."""

    labels: Indices
    costs: Array
    is_squared: bool
    variance: float  # of the rows, summed over the features
    tol: float
    cancelled: threading.Event = field(default_factory=threading.Event)  # polled by the workers

    @property
    def curvature_ratio(self) -> float:
        """One sample's loss curvature over the regulariser's: a measure of ill-conditioning."""
        return 2 * self.variance * float(self.costs.sum()) / len(self.costs)

    @property
    def bias_weight(self) -> float:
        """The squared ``intercept_scaling``, chosen to be on the scale of the real features."""
        return max(self.variance / 32, 1 / float(self.costs.sum()))


class Solution(NamedTuple):
    """One class's ``[weights, bias]`` on centred rows, and the number of passes that it took."""

    model: Array
    passes: int
    converged: bool
    is_dual: bool = False  # the weights are dual coefficients, one for each row
