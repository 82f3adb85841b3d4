"""Exact nearest words for 128-byte descriptors, without measuring the distance to most of them.

A row's *sketch* is its coordinates on a few principal axes, and the norm of its residual.
Two sketches are never farther apart than their rows. Rounded to bytes, they give a cheap lower
bound on the distance to every word. Exact distances are computed to the word with the lowest bound,
and then to the few others that their bounds do not rule out.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy import float32, int16, int32, int64, uint8, uint16

from .arrays import Array, Bytes, Floats, Indices, aligned, padded, round_up
from .byte_products import RUN, TILE, multiply_byte_pairs, multiply_short_pairs
from .jit import compiled, helper
from .vectors import (
    convert,
    count_lanes,
    first_lane,
    lanes_up_to,
    load,
    maximum,
    minimum,
    permutation,
    repeat,
    rint,
    smallest,
    store,
    total,
)

WIDTH = 128
_BLOCK = 4 * RUN  # descriptors that share one pass over the words
_FIXED_ONE = 2**15  # 1.0 in the axes' 16-bit fixed-point weights
_FLOAT_ERROR = 0.5  # a generous bound on float32's error in the distance between sketches
_NO_BOUND = 2**16 - 1
_WORD_BITS = 32  # a key is distance << 32 | word, so that its minimum also breaks ties
_WORD_MASK = 2**_WORD_BITS - 1
_pairs_twice = permutation(np.arange(16).reshape(8, 2).repeat(2, axis=0).ravel())


class Sketcher(NamedTuple):
    """The principal axes, packed for this CPU."""

    origin: Array
    tiles: Array  # (tile, pair of bytes, axis)


class PackedWords(NamedTuple):
    """Words, and their sketches quantised to multiples of `step`, packed for this CPU."""

    words: Array  # minus the origin
    tiles: Array  # (tile, pair of coordinates, word): the negated sketches
    terms: Array  # each word's constant term in a bound, and a floor that excludes padding
    step: float
    error: float  # the largest quantisation error of a word's sketch, in steps


def sketch_length(n_words: int) -> int:
    """The sketch length for a vocabulary. Longer ones cost more, but rule out more words."""
    return round_up(16 * (1 + bisect_left((50, 250, 2500), n_words)), TILE)


def make_sketcher(origin: Array, axes: Array) -> Sketcher:
    """Pack orthonormal `axes`, by decreasing variance. A sketch adds the residual's norm."""
    # Pair large with small coordinates, so their sum fits a byte. The residual's norm is last.
    length = len(axes) + 1
    order = np.column_stack([range(length // 2), range(length - 2, length // 2 - 2, -1)]).ravel()
    shrunk = axes[order[:-1]] * (
        _FIXED_ONE - np.sqrt(axes.size) / 2 - 2
    )  # rounding must not lengthen
    pairs = padded(shrunk.round().astype(int16), (length, WIDTH)).view(int32)
    tiles = aligned(pairs.reshape(-1, TILE, WIDTH // 2).swapaxes(1, 2))
    return Sketcher(origin.round().astype(int16), tiles)


def pack(words: Bytes, sketcher: Sketcher) -> PackedWords:
    """Sketch the words, and quantise those sketches."""
    count, length = len(words), len(sketcher.tiles) * TILE
    sketches = np.empty((round_up(count, _BLOCK), length), float32)
    _sketch_all(words, sketcher, sketches)
    sizes = abs(sketches[:count])
    step = max(float((sizes[:, ::2] + sizes[:, 1::2]).max()) / 126, 1.0)
    exact = sketches[:count] / float32(step)
    integers = exact.round()
    error = np.sqrt(np.square(exact - integers).sum(axis=1).max())
    pairs = padded((-integers).astype(np.int8), (round_up(count, 2 * TILE), length)).view(int16)
    tiles = aligned(pairs.reshape(-1, 2 * TILE, length // 2).swapaxes(1, 2)).view(int32)
    terms = np.full((2, round_up(count, 64)), _NO_BOUND, uint16)
    # A descriptor's sketch is shifted by 128 to be unsigned; the second term cancels that.
    own = (np.square(integers).sum(axis=1) + 1) // 2 + 128 * integers.sum(axis=1)
    terms[0, :count], terms[1, :count] = own.astype(int64) & _NO_BOUND, 0
    return PackedWords(aligned(words - sketcher.origin), tiles, terms, step, float(error))


@helper
def _sketch(rows: Bytes, first: int, sketcher: Sketcher, work: Array, out: Floats) -> None:
    """Write the sketches of a block of rows, padded by repeating the last row."""
    length, sums = out.shape[1], work[_BLOCK * WIDTH // 2 :]
    centred, origin = work.view(int16), load(sketcher.origin, 0, WIDTH)
    for slot in range(_BLOCK):
        row = load(rows, WIDTH * min(first + slot, len(rows) - 1), WIDTH)
        store(centred, WIDTH * slot, convert(row, int16) - origin)
    n_pairs = int64(WIDTH // 2)
    for slot in range(0, _BLOCK, RUN):
        for tile in range(len(sketcher.tiles)):
            run = multiply_short_pairs(
                work, slot * n_pairs, n_pairs, sketcher.tiles, tile * n_pairs, n_pairs
            )
            for i in range(RUN):
                store(sums, (slot + i) * length + tile * TILE, run[i])
    for slot in range(_BLOCK):
        squares = repeat(float32(0), 16)
        for at in range(slot * length, (slot + 1) * length, 16):
            values = convert(load(sums, at, 16), float32) * float32(1 / _FIXED_ONE)
            store(out, at, values)
            squares = squares + values * values
        integers = convert(load(centred, WIDTH * slot, WIDTH), int32)
        rest = float32(total(integers * integers)) - total(squares)
        out[slot, length - 1] = np.sqrt(max(rest, float32(0)))


@compiled
def _sketch_all(rows: Bytes, sketcher: Sketcher, out: Floats) -> None:
    work = np.empty(_BLOCK * (WIDTH // 2 + out.shape[1]), int32)
    for first in range(0, len(rows), _BLOCK):
        _sketch(rows, first, sketcher, work, out[first : first + _BLOCK])


@compiled
def search(
    descriptors: Bytes, sketcher: Sketcher, packed: PackedWords, nearest: Indices, distances: Array
) -> None:
    """Write each descriptor's nearest word and its squared distance; ties go to the lowest word."""
    length, pitch = len(sketcher.tiles) * TILE, packed.terms.shape[1]
    work = np.empty(_BLOCK * (WIDTH // 2 + length), int32)
    sketches = np.empty((_BLOCK, length), float32)
    rounded, errors = np.empty(_BLOCK * length // 2, int32), np.empty(_BLOCK, float32)
    terms, limits = np.empty(_BLOCK, uint16), np.empty(_BLOCK, uint16)
    sums, listed = np.empty(_BLOCK * pitch // 2, int32), np.empty(_BLOCK * pitch + 4, int64)
    centred, bounds, best = work.view(int16), sums.view(uint16), np.empty(_BLOCK, int64)
    for first in range(0, len(descriptors), _BLOCK):
        count = min(_BLOCK, len(descriptors) - first)
        _sketch(descriptors, first, sketcher, work, sketches)
        _quantise(sketches, packed.step, rounded, terms, errors)
        _multiply(rounded, length // 2, packed.tiles, pitch, sums)
        for slot in range(count):
            limits[slot] = _finish_bounds(bounds, slot, terms[slot], packed.terms)
        for slot in range(count):
            guess = _word_within(bounds, slot, pitch, limits[slot])
            best[slot] = _distance_key(centred, slot, packed.words, guess)
        for slot in range(count):
            distance = np.sqrt(float32(best[slot] >> _WORD_BITS)) + float32(_FLOAT_ERROR)
            radius = distance / float32(packed.step) + errors[slot] + float32(packed.error)
            limits[slot] = min(int(radius * radius / 2) + 2, _NO_BOUND)
        for entry in listed[: _list_within(bounds, pitch, limits[:count], listed)]:
            owner = np.uint64(entry >> _WORD_BITS)
            found = _distance_key(centred, int64(owner), packed.words, entry & _WORD_MASK)
            best[owner] = min(best[owner], found)
        for slot in range(count):
            distances[first + slot] = best[slot] >> _WORD_BITS
            nearest[first + slot] = best[slot] & _WORD_MASK


@helper
def _quantise(sketches: Floats, step: float, rounded: Array, terms: Array, errors: Floats) -> None:
    """Write each sketch as unsigned bytes, half its squared norm, and its quantisation error.

    Clipping moves it nearer to every word. A lane holds its pair of bytes twice, for two words.
    """
    length, scale = sketches.shape[1], float32(1 / step)
    as_bytes = rounded.view(uint8)
    for slot in range(_BLOCK):
        squares = residuals = repeat(float32(0), 16)
        for at in range(slot * length, (slot + 1) * length, 16):
            exact = minimum(maximum(load(sketches, at, 16) * scale, -127), 127)
            integers = rint(exact)
            squares, residuals = (
                squares + integers * integers,
                residuals + (exact - integers) * (exact - integers),
            )
            store(as_bytes, 2 * at, _pairs_twice(convert(convert(integers, int32) + 128, uint8)))
        terms[slot], errors[slot] = (int32(total(squares)) + 1) >> 1, np.sqrt(total(residuals))


@helper
def _multiply(rounded: Array, n_pairs: int, tiles: Array, pitch: int, sums: Array) -> None:
    for tile in range(len(tiles)):
        for slot in range(0, _BLOCK, RUN):
            run = multiply_byte_pairs(
                rounded, slot * n_pairs, n_pairs, tiles, tile * n_pairs, n_pairs
            )
            for i in range(RUN):
                store(sums, (slot + i) * (pitch >> 1) + tile * TILE, run[i])


@helper
def _finish_bounds(bounds: Array, slot: int, own_term: int, terms: Array) -> int:
    """Turn dot products into half the squared distances between sketches; return the minimum.

    A value that overflows 16 bits only gives a looser bound.
    """
    pitch, least = terms.shape[1], repeat(uint16(_NO_BOUND), 32)
    for word in range(0, pitch, 32):
        found = load(bounds, slot * pitch + word, 32) + load(terms, word, 32) + own_term
        found = maximum(found, load(terms, pitch + word, 32))
        store(bounds, slot * pitch + word, found)
        least = minimum(least, found)
    return smallest(least)


@helper
def _list_within(bounds: Array, pitch: int, limits: Array, listed: Indices) -> int:
    """List each slot and word whose bound is within the slot's limit, and count them."""
    count = 0
    for slot in range(len(limits)):
        for word in range(0, pitch, 64):
            bits = lanes_up_to(load(bounds, slot * pitch + word, 64), limits[slot])
            at, entry = np.uint64(count), (slot << _WORD_BITS) + word
            count = count + count_lanes(bits)
            while True:  # always four at a time, to avoid branch mispredictions
                for _ in range(4):
                    listed[at], at = entry + first_lane(bits), at + np.uint64(1)
                    bits &= bits - 1
                if not bits:
                    break
    return count


@helper
def _word_within(bounds: Array, slot: int, pitch: int, limit: int) -> int:
    """Some word whose bound is within the limit."""
    first, bits = 0, 0
    for word in range(0, pitch, 64):
        found = lanes_up_to(load(bounds, slot * pitch + word, 64), limit)
        first, bits = word if found else first, found if found else bits
    return first + first_lane(bits)


@helper
def _distance_key(centred: Array, slot: int, words: Array, word: int) -> int:
    """The squared distance to a word in the high bits, and the word's index in the low bits."""
    word = min(word, len(words) - 1)  # padding
    gap = convert(load(centred, WIDTH * slot, WIDTH) - load(words, WIDTH * word, WIDTH), int32)
    return total(gap * gap) * 2**_WORD_BITS + word
