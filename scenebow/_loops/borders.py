"""Detection of uniform borders around a picture."""

from .arrays import Array
from .jit import compiled, helper


@helper
def _is_uniform(line: Array, color: Array, tolerance: float) -> bool:
    for at in range(line.shape[0]):
        for channel in range(len(color)):
            if abs(float(line[at, channel]) - float(color[channel])) > tolerance:
                return False
    return True


@compiled
def count_bars(lines: Array, tolerance: float) -> tuple[int, int]:
    """Count the leading and the trailing lines that are entirely of the first pixel's colour."""
    color, first, last = lines[0, 0], 0, 0
    while first < len(lines) and _is_uniform(lines[first], color, tolerance):
        first += 1
    while last < len(lines) - first and _is_uniform(lines[len(lines) - 1 - last], color, tolerance):
        last += 1
    return first, last
