"""What is kept of a picture in order to recognise its copies."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from .._loops.arrays import Array, Floats
from .._loops.matching import measure_details
from .borders import content_box
from .decoding import decode
from .limits import down_to
from .pixels import resized_grey
from .sources import Source, digest_array

_SIDE, _N_FREQUENCIES = 32, 12
_DECODED_SIDE = 3 * _SIDE
_MOST_PLAIN = 0.9
_LEAST_SIDE = 16
_COSINES = dct(np.eye(_SIDE, dtype=np.float32), axis=0, norm="ortho")[:_N_FREQUENCIES]
_UPPER = tuple(axis[1:] for axis in np.triu_indices(_N_FREQUENCIES))  # without the mean
_FREQUENCIES = np.hypot(*_UPPER, dtype=np.float32)


class Thumbnail(NamedTuple):
    """Each field may also stack those of many pictures."""

    digest: Array  # of the pixels
    spectrum: Floats  # finds candidates; the same after mirroring and quarter turns
    details: Array  # confirm them: the whole picture's, and perhaps those inside its margins
    plain: Array  # the share of each that has no detail


def make_thumbnail(with_trimmed: bool, source: Source) -> Thumbnail:
    """Decode a picture, at a reduced size if its format has one."""
    pixels = decode(source, partial(down_to, _DECODED_SIDE)).pixels
    grey = _shrunk(pixels)
    details, plain = (
        np.empty((1 + with_trimmed, _SIDE - 1, _SIDE - 1), np.int8),
        np.empty(1 + with_trimmed),
    )
    plain[0] = measure_details(grey, details[0])
    is_mostly_plain = plain[0] > _MOST_PLAIN  # too little of its subject shows
    if with_trimmed or is_mostly_plain:
        inside = pixels[content_box(pixels)]
        trimmed = grey if inside.shape == pixels.shape else _shrunk(inside)
        plain[-1] = measure_details(trimmed, details[-1])
        if is_mostly_plain:
            grey, details[0], plain[0] = trimmed, details[-1], plain[-1]
    cosines = _COSINES @ grey @ _COSINES.T
    spectrum = np.hypot(cosines, cosines.T)[_UPPER] * _FREQUENCIES
    return Thumbnail(np.frombuffer(digest_array(pixels), np.uint8), spectrum, details, plain)


def _shrunk(pixels: Array) -> Floats:
    """A tiny picture is left blank: it has so few details that others would match by chance."""
    is_tiny = min(pixels.shape[:2]) < _LEAST_SIDE
    return np.zeros((_SIDE, _SIDE), np.float32) if is_tiny else resized_grey(pixels, (_SIDE, _SIDE))
