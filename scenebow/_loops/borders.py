"""Detection of uniform borders around a picture."""

import numpy as np

from .arrays import Array
from .jit import compiled, helper

_RUN, _RUNS_A_SPECK = 8, 24


@compiled
def count_plain(lines: Array, tolerance: float, alike: bool) -> int:
    """Count the leading lines that are of one colour; if `alike`, of the first line's."""
    n_lines, length, n_channels = lines.shape
    color = np.zeros(n_channels)
    for line in range(n_lines):
        if not (line and alike):
            for channel in range(n_channels):
                color[channel] = 0
                for at in range(length):
                    color[channel] += lines[line, at, channel]
                color[channel] /= length
        if not _is_plain(lines[line], color, tolerance):
            return line
    return n_lines


@helper
def _is_plain(line: Array, color: Array, tolerance: float) -> bool:
    """Runs of pixels are averaged, for grain and JPEG's ringing, and a few may be dust."""
    n_specks = len(line) // (_RUN * _RUNS_A_SPECK)
    for start in range(0, len(line), _RUN):
        first = max(min(start, len(line) - _RUN), 0)
        count = min(_RUN, len(line))
        for channel in range(len(color)):
            total, spread = 0.0, 0.0
            for at in range(first, first + count):
                offset = line[at, channel] - color[channel]
                total, spread = total + offset, spread + abs(offset)
            if max(abs(total), spread / 2) > count * tolerance:
                n_specks -= 1
                break
        if n_specks < 0:
            return False
    return True
