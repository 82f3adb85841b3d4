"""Array type aliases, and padding and alignment for SIMD loops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.float32]
type Indices = NDArray[np.int64]


def round_up(count: int, multiple: int) -> int:
    """Round `count` up to a multiple of `multiple`."""
    return count + -count % multiple


def padded(array: Array, shape: tuple[int, ...], fill: float = 0) -> Array:
    """A copy of `array`, padded with `fill` at the end of each axis to `shape`."""
    result = np.full(shape, fill, array.dtype)
    result[tuple(map(slice, array.shape))] = array
    return result


def aligned(array: Array) -> Array:
    """A C-contiguous copy that is aligned to a cache line: loads that straddle two cost double."""
    buffer = np.empty(array.nbytes + 64, np.uint8)
    result = np.ndarray(array.shape, array.dtype, buffer, -buffer.ctypes.data % 64)
    result[...] = array
    return result
