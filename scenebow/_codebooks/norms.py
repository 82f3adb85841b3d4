"""Normalisation of feature vectors. A vector of zeros stays zero."""

import numpy as np

from .._loops.arrays import Floats


def normalise(values: Floats, norm: str | None) -> Floats:
    """Scale a vector in place; ``"l1"`` and ``"hellinger"`` expect no negative values."""
    if norm is not None:
        size = np.sqrt(values @ values) if norm == "l2" else values.sum()
        if size > 0:
            values /= size
    return np.sqrt(values, out=values) if norm == "hellinger" else values
