"""The colours of a heat map overlay."""

import numpy as np

from .._loops.arrays import Array

_AGAINST, _FOR = (0.0, 0.3, 1.0), (1.0, 0.1, 0.0)


def heat_colors(strength: Array) -> Array:
    """RGBA for values from -1 (blue) through 0 (clear) to 1 (red)."""
    strength = strength[..., None]
    opacity = 0.75 * abs(strength).clip(max=1)
    return np.concatenate([np.where(strength < 0, _AGAINST, _FOR), opacity], axis=-1)
