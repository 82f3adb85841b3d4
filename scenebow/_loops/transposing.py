"""The transpose of 8 × 8 floats, in shuffles that stay within halves of a register."""

from .arrays import Floats
from .jit import helper
from .vectors import load, shuffle, store

_side_by_side = shuffle(range(8))
_unpack_low = shuffle([0, 8, 1, 9, 4, 12, 5, 13])
_unpack_high = shuffle([2, 10, 3, 11, 6, 14, 7, 15])
_low_pairs = shuffle([0, 1, 8, 9, 4, 5, 12, 13])
_high_pairs = shuffle([2, 3, 10, 11, 6, 7, 14, 15])


@helper
def transpose_block(
    source: Floats, start: int, pitch: int, out: Floats, out_start: int, out_pitch: int
) -> None:
    """Transpose an 8 × 8 block. Each block has a flat start index and a row stride (`pitch`)."""
    for column in (0, 4):
        at, to = start + column, out_start + column * out_pitch
        a, b = _two_rows(source, at, pitch), _two_rows(source, at + pitch, pitch)
        c, d = _two_rows(source, at + 2 * pitch, pitch), _two_rows(source, at + 3 * pitch, pitch)
        lows = _unpack_low(a, b), _unpack_low(c, d)
        highs = _unpack_high(a, b), _unpack_high(c, d)
        store(out, to, _low_pairs(*lows))
        store(out, to + out_pitch, _high_pairs(*lows))
        store(out, to + 2 * out_pitch, _low_pairs(*highs))
        store(out, to + 3 * out_pitch, _high_pairs(*highs))


@helper
def _two_rows(source: Floats, at: int, pitch: int) -> Floats:
    """Four values of a row, and of the fourth row below it."""
    return _side_by_side(load(source, at, 4), load(source, at + 4 * pitch, 4))
