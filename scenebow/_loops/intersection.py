"""The histogram intersection kernel between the rows of two matrices."""

from numpy import float32

from .arrays import Floats
from .jit import compiled
from .vectors import load, minimum, repeat, total


@compiled
def intersect(left: Floats, right: Floats, out: Floats) -> None:
    """Write ``sum(minimum(left[i], right[j]))``. `left` has a small multiple of 4 rows."""
    width = left.shape[1]
    whole = width - width % 16
    for j in range(len(right)):
        for i in range(0, len(left), 4):
            a = b = c = d = repeat(float32(0), 16)
            for at in range(0, whole, 16):
                values = load(right, j * width + at, 16)
                a = a + minimum(values, load(left, i * width + at, 16))
                b = b + minimum(values, load(left, (i + 1) * width + at, 16))
                c = c + minimum(values, load(left, (i + 2) * width + at, 16))
                d = d + minimum(values, load(left, (i + 3) * width + at, 16))
            for row, sums in enumerate((a, b, c, d)):
                out[i + row, j] = total(sums)
                for at in range(whole, width):
                    out[i + row, j] += min(left[i + row, at], right[j, at])
