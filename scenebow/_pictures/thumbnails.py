"""What is kept of a picture in order to recognise its copies."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from .._loops.arrays import Array, Floats
from .borders import content_box
from .decoding import decode
from .limits import down_to
from .pixels import resized_grey
from .sources import Source, digest_array

_SIDE, _N_FREQUENCIES = 32, 12
_DECODED_SIDE = 3 * _SIDE
_ROUNDING_ERROR = 1e-6
_MOST_PLAIN = 0.9
_COSINES = dct(np.eye(_SIDE, dtype=np.float32), axis=0, norm="ortho")[:_N_FREQUENCIES]
_UPPER = tuple(axis[1:] for axis in np.triu_indices(_N_FREQUENCIES))  # without the mean


class Thumbnail(NamedTuple):
    """Each field may also stack those of many pictures."""

    digest: Array  # of the pixels
    spectrum: Floats  # finds candidates; the same after mirroring and quarter turns
    details: Array  # confirm them: the whole picture's, and perhaps those inside its margins


def make_thumbnail(with_trimmed: bool, source: Source) -> Thumbnail:
    """Decode a picture, at a reduced size if its format has one."""
    pixels = decode(source, partial(down_to, _DECODED_SIDE)).pixels
    grey = resized_grey(pixels, (_SIDE, _SIDE))
    details = [_details(grey)]
    is_mostly_plain = plain_share(details[0]) > _MOST_PLAIN  # too little of its subject shows
    if with_trimmed or is_mostly_plain:
        inside = pixels[content_box(pixels)]
        trimmed = grey if inside.shape == pixels.shape else resized_grey(inside, grey.shape)
        grey = trimmed if is_mostly_plain else grey
        details = [_details(grey), _details(trimmed)][: 1 + with_trimmed]
    cosines = _COSINES @ grey @ _COSINES.T
    spectrum = np.hypot(cosines, cosines.T)[_UPPER] * np.hypot(*_UPPER, dtype=np.float32)
    return Thumbnail(np.frombuffer(digest_array(pixels), np.uint8), spectrum, np.array(details))


def plain_share(details: Array) -> Array:
    """The share of each field of details in which the picture has none."""
    return (abs(details) <= 2).mean(axis=(-2, -1))


def _details(grey: Floats) -> Array:
    """The mixed second derivative, squashed into int8.

    Horizons, frames and lines of text have none, and squashing keeps one strong outline from
    outweighing all that is inside it. Different pictures share just those.
    """
    across = grey[:, 1:] - grey[:, :-1]
    mixed = across[1:] - across[:-1]
    sizes = abs(mixed)
    mixed[sizes < _ROUNDING_ERROR] = 0
    return (127 * mixed / (sizes + (sizes.mean() / 2 + _ROUNDING_ERROR))).astype(np.int8)
