"""Array type aliases, and padding and alignment for SIMD loops."""

import math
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


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty C-contiguous array aligned to a cache line: loads that straddle two cost double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def aligned(array: Array) -> Array:
    """A copy of `array` that is aligned to a cache line."""
    result = aligned_empty(array.shape, array.dtype)
    result[...] = array
    return result
