"""What the SVM's solvers share."""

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
    abandoned: threading.Event = field(default_factory=threading.Event)  # threads watch this

    @property
    def stiffness(self) -> float:
        """How much more one sample's loss bends the objective than the penalty does."""
        return 2 * self.variance * float(self.costs.sum()) / len(self.costs)

    @property
    def bias_unit(self) -> float:
        """The square of a constant feature that weighs about as much as the real ones."""
        return max(self.variance / 32, 1 / float(self.costs.sum()))


class Solution(NamedTuple):
    """One class's ``[weights, bias]`` on centred rows, and the passes over them that it took."""

    model: Array
    passes: int
    converged: bool
    is_dual: bool = False  # the weights are a factor for each row, and not for each feature
