"""Measures of a picture's overall appearance: all that robust features are built to ignore."""

import math
from typing import Any

import numpy as np

from .._loops.arrays import Floats
from .decoding import Picture
from .pixels import resized_grey, to_rgb

_SIDE, _COLOR_SIDE = 256, 32
_JPEG_BLOCK = 8


def measure_appearance(picture: Picture) -> Floats:
    """Brightness, contrast, colour, sharpness, noise and blockiness, and the margins."""
    pixels = picture.pixels
    whole = pixels if picture.untrimmed is None else picture.untrimmed
    colors = to_rgb(_sampled(pixels))
    around = colors if whole is pixels else to_rgb(_sampled(whole))
    grey = colors.mean(axis=2)
    chroma = colors - grey[..., None]
    levels = np.log(np.quantile(grey, [0.02, 0.5, 0.98]) + 0.02)
    tone = *levels, grey.mean(), _log(grey.std())
    hue = *chroma.mean(axis=(0, 1))[[0, 2]] / (grey.mean() + 0.02), _log(abs(chroma).mean())
    variety = _log(chroma.std(axis=(0, 1)).mean())
    middle = around[len(around) // 2, around.shape[1] // 2]
    edges = (edge.mean(axis=0) for edge in (around[0], around[-1], around[:, 0], around[:, -1]))
    kept = np.divide(pixels.shape[:2], whole.shape[:2])
    parts: list[Any] = [tone, hue, [variety], _detail(pixels), kept, middle, *edges]
    return np.concatenate(parts, dtype=np.float32)


def _sampled(pixels: Floats) -> Floats:
    rows, columns = (np.linspace(0, side - 1, _COLOR_SIDE).astype(int) for side in pixels.shape[:2])
    return pixels[rows[:, None], columns]


def _detail(pixels: Floats) -> list[float]:
    """The logs of ratios between differences along rows, of several orders and reaches."""
    zoom = _SIDE / math.sqrt(pixels.shape[0] * pixels.shape[1])
    rows = pixels[:: max(1, len(pixels) // _COLOR_SIDE)]
    own = resized_grey(rows, rows.shape[:2])
    lines = resized_grey(own, (len(own), max(round(zoom * own.shape[1]), 2 * _JPEG_BLOCK)))
    far, near = abs(lines[:, 4:] - lines[:, :-4]), abs(np.diff(lines))
    fine, unit = abs(np.diff(lines, 3)), float(lines.std()) or 1
    sizes = far.mean(), near.mean(), fine.mean(), *np.quantile(fine, [0.2, 0.98])
    steps = abs(np.diff(own)) / unit
    at_blocks = steps[:, _JPEG_BLOCK - 1 :: _JPEG_BLOCK]
    blockiness = _log(at_blocks.mean()) - _log(steps.mean()) if at_blocks.size else 0
    logs = [_log(size / unit) for size in sizes]
    return [logs[0], *np.diff(logs), blockiness]


def _log(value: Any) -> float:
    return math.log(value + 1e-3)
