"""Flips and quarter turns of SIFT descriptors. Each is a permutation of the 128 values."""

import numpy as np
from numpy import float32

from .arrays import Bytes, Floats
from .jit import compiled
from .vectors import convert, first_lane, lanes_up_to, load, permutation, repeat, smallest, store

_VALUES, _ANGLES = np.arange(128).reshape(4, 4, 8), np.arange(8)
# Left and right swap: the columns of cells reverse, and an angle a becomes 180° - a.
MIRROR_ORDER = _VALUES[:, ::-1, (4 - _ANGLES) % 8].ravel()
_UPSIDE_DOWN_ORDER = _VALUES[::-1, :, -_ANGLES % 8].ravel()
_TRANSPOSED_ORDER = _VALUES.swapaxes(0, 1)[..., (2 - _ANGLES) % 8].ravel()
_mirrored, _upside_down, _transposed = map(
    permutation, (MIRROR_ORDER, _UPSIDE_DOWN_ORDER, _TRANSPOSED_ORDER)
)


def _form_costs() -> Floats:
    """Each orientation bin's cost in each of the 8 symmetries, whose 3 bits are its flips."""
    angles = (_ANGLES - 0.5) * np.pi / 4  # off the axes of symmetry, so that forms seldom tie
    costs = np.empty((8, 8), float32)
    for form in range(8):
        sources = _VALUES.ravel()
        for bit, order in enumerate((MIRROR_ORDER, _UPSIDE_DOWN_ORDER, _TRANSPOSED_ORDER)):
            sources = sources[order] if form >> bit & 1 else sources
        # Integers make the sums exact, so that every CPU chooses the same form.
        costs[sources[:8] % 8, form] = np.round(-256 * (np.cos(angles) + np.cos(2 * angles)))
    return costs


_FORM_COSTS = _form_costs()


@compiled
def mirror(descriptors: Bytes, out: Bytes) -> None:
    """Write the descriptor of each patch's mirror image."""
    for row in range(len(descriptors)):
        store(out, 128 * row, _mirrored(load(descriptors, 128 * row, 128)))


@compiled
def make_canonical(descriptors: Bytes) -> None:
    """Put each descriptor in canonical form: the lowest in cost of its 8 rotations and flips."""
    totals = np.empty(8, float32)
    for row in range(len(descriptors)):
        by_angle, costs = repeat(float32(0), 8), repeat(float32(0), 8)
        for cell in range(16):
            by_angle = by_angle + convert(load(descriptors, 128 * row + 8 * cell, 8), float32)
        store(totals, 0, by_angle)
        for angle in range(8):
            costs = costs + load(_FORM_COSTS, 8 * angle, 8) * totals[angle]
        form = first_lane(lanes_up_to(costs, smallest(costs)))
        values = load(descriptors, 128 * row, 128)
        if form & 1:
            values = _mirrored(values)
        if form & 2:
            values = _upside_down(values)
        if form & 4:
            values = _transposed(values)
        store(descriptors, 128 * row, values)
