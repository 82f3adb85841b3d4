"""A soft histogram of lightness and two opponent colour axes."""

import numpy as np
from numpy import float32

from .arrays import Floats
from .jit import compiled, helper


@helper
def _split(value: float32, n_bins: int) -> tuple[int, float32]:
    """The lower of the two bins around a value from 0 to 1, and the upper one's weight."""
    place = min(max(value, float32(0)), float32(1)) * float32(n_bins - 1)
    lower = min(int(place), n_bins - 2)
    return lower, place - float32(lower)


@helper
def _compress(difference: float) -> float:
    """A signed square root, which narrows the bins near grey, where most of a scene lies."""
    return float32(0.5) + np.copysign(float32(0.7) * np.sqrt(abs(difference)), difference)


@compiled
def add_colors(rgb: Floats, counts: Floats) -> None:
    """Add pixels from 0 to about 1 to (band, lightness, red, yellow) bins."""
    n_bands, n_light, n_red, n_yellow = counts.shape
    for row in range(len(rgb)):
        band = counts[(2 * row + 1) * n_bands // (2 * len(rgb))]
        for column in range(rgb.shape[1]):
            r, g, b = rgb[row, column, 0], rgb[row, column, 1], rgb[row, column, 2]
            grey = float32(0.299) * r + float32(0.587) * g + float32(0.114) * b
            light, lighter = _split(grey, n_light)
            red, redder = _split(_compress(r - g), n_red)
            yellow, yellower = _split(_compress((r + g) * float32(0.5) - b), n_yellow)
            for i in range(2):
                for j in range(2):
                    share = (lighter if i else 1 - lighter) * (redder if j else 1 - redder)
                    band[light + i, red + j, yellow] += share * (1 - yellower)
                    band[light + i, red + j, yellow + 1] += share * yellower
