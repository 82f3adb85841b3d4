"""A short FIR filter, designed for each picture, that gives rows and columns a target spectrum.

Blurring, sharpening and resizing are filters too, so this one undoes much of them. The spectrum
is estimated from first differences, whose spectrum is nearly flat and so has little leakage.
"""

import numpy as np
from numpy import float32

from .arrays import Array, Floats
from .jit import compiled, helper
from .vectors import load, repeat, store, total

_N_LAGS, REACH = 12, 4
_MIN_GAIN, _MAX_GAIN = 0.3, 4.0  # more would only magnify noise
_EXPONENT = 1.2  # the target power is 1 / frequency ** this
_CUTOFF = 0.47  # cycles a pixel; above it, little but noise and JPEG's blocks is left
_LANES = 16


def _tables() -> tuple[Array, Array, Array]:
    """The map from autocorrelation to 16 bands' power, the target power, and gains to taps."""
    bands, fine = ((np.arange(count) + 0.5) / (2 * count) for count in (16, 512))
    lags = np.arange(_N_LAGS)
    angles = np.pi * lags / _N_LAGS
    window = (1 - lags / _N_LAGS) * np.cos(angles) + np.sin(angles) / np.pi  # no negative lobes
    to_power = np.cos(2 * np.pi * np.outer(bands, lags)) * window * np.where(lags, 2, 1)
    standard = np.sin(np.pi * fine) ** 2 / fine**_EXPONENT * np.exp(-((fine / _CUTOFF) ** 4))
    target = to_power @ np.cos(2 * np.pi * np.outer(lags, fine)) @ standard
    responses = 2 * np.cos(2 * np.pi * np.outer(bands, lags[1 : REACH + 1])) - 2
    return to_power, target / target[0], np.ascontiguousarray(np.linalg.pinv(responses))


TABLES = _tables()


def equalize_sharpness(image: Floats, zoom: float = 1.0) -> Floats:
    """Filter a C-contiguous grey picture. Its flat regions keep exactly their values.

    If it was enlarged by `zoom`, frequencies above its original Nyquist limit are not amplified.
    """
    out = np.empty_like(image)
    _equalize(image, zoom, *TABLES, out)
    return out


@compiled
def _equalize(
    image: Floats, zoom: float, to_power: Array, target: Array, to_taps: Array, out: Floats
) -> None:
    products, taps = _autocorrelation(image), np.zeros(REACH, float32)
    lowest = 0.0
    for band in range(len(target)):
        power = 0.0
        for lag in range(_N_LAGS):
            power += to_power[band, lag] * products[lag]
        power = max(power, 1e-6 * products[0], 1e-300)
        lowest = lowest if band else power
        max_gain = _MAX_GAIN if (band + 0.5) * zoom <= len(target) else 1.0
        gain = min(max(np.sqrt(target[band] * lowest / power), _MIN_GAIN), max_gain)
        for tap in range(REACH):
            taps[tap] += to_taps[tap, band] * (gain - 1)
    _filter(image, taps, out)


@helper
def _autocorrelation(image: Floats) -> Array:
    """The autocorrelation of first differences at each lag, summed across and down."""
    height, width = image.shape
    length, products = width + -width % _LANES, np.zeros(_N_LAGS)
    across, ring = np.zeros(length + _N_LAGS, float32), np.zeros(2 * _N_LAGS * length, float32)
    for row in range(height):
        here, below = image[row], image[min(row + 1, height - 1)]
        # The ring buffer holds each row twice, so that earlier rows follow it without wrapping.
        down = ring[(-row % _N_LAGS) * length :]
        again, right = down[_N_LAGS * length :], here[1:]
        for column in range(width):
            down[column] = again[column] = below[column] - here[column]
        for column in range(width - 1):
            across[column] = right[column] - here[column]
        _add_products(across, length, 1, products)
        _add_products(down, length, length, products)
    return products


@helper
def _add_products(values: Floats, length: int, stride: int, products: Array) -> None:
    for lag in range(0, _N_LAGS, 4):
        a = b = c = d = repeat(float32(0), _LANES)
        for at in range(0, length, _LANES):
            own, other = load(values, at, _LANES), at + lag * stride
            a = a + own * load(values, other, _LANES)
            b = b + own * load(values, other + stride, _LANES)
            c = c + own * load(values, other + 2 * stride, _LANES)
            d = d + own * load(values, other + 3 * stride, _LANES)
        products[lag] += total(a)
        products[lag + 1] += total(b)
        products[lag + 2] += total(c)
        products[lag + 3] += total(d)


@helper
def _filter(image: Floats, taps: Floats, out: Floats) -> None:
    """Filter across and then down, repeating the edges."""
    height, width = image.shape
    length = width + -width % _LANES
    line = np.zeros(length + 2 * REACH, float32)
    middle, half_done = line[REACH:], np.empty((height + 2 * REACH, length), float32)
    for row in range(len(half_done)):
        source = image[min(max(row - REACH, 0), height - 1)]
        for column in range(width):
            middle[column] = source[column]
        for tap in range(REACH):
            line[tap], middle[width + tap] = source[0], source[width - 1]
        for at in range(0, length, _LANES):
            store(half_done, row * length + at, _filtered(line, REACH + at, 1, taps))
    for row in range(height):
        for at in range(0, length, _LANES):
            store(line, at, _filtered(half_done, (row + REACH) * length + at, length, taps))
        for column in range(width):
            out[row, column] = line[column]


@helper
def _filtered(values: Floats, at: int, stride: int, taps: Floats) -> Floats:
    own = result = load(values, at, _LANES)
    for tap in range(REACH):
        away = (tap + 1) * stride
        pair = load(values, at - away, _LANES) + load(values, at + away, _LANES)
        result = result + (pair - (own + own)) * taps[tap]
    return result
