"""Synthetic pictures that show no scene: the known outliers for novelty detection."""

import io
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from .._loops.arrays import Bytes

_SIDE = 256
_LINE = "Quick zephyrs blow, vexing 25 daft jumpers while the farm boys pack gold in a box. "


@cache
def textured_probes() -> tuple[Bytes, ...]:
    """Noise of several grains, and text of several sizes."""
    random = np.random.default_rng(0)
    return (
        *(_noise(random, side, 1, 128, 40) for side in (32, 56, 110, _SIDE)),
        *(_noise(random, side, 3, 128, 40) for side in (64, _SIDE)),
        *(
            _text(size, n_lines, paper)
            for size, n_lines in [(7, 30), (12, 20), (22, 12), (10, 4)]
            for paper in (0, 255)
        ),
    )


@cache
def dark_probes() -> tuple[Bytes, ...]:
    """Dark frames, as from a covered lens: black, sensor noise, JPEG blocks, and a glow."""
    random, glow = np.random.default_rng(1), np.linspace(4, 12, _SIDE)[:, None]
    return (
        np.zeros((_SIDE, _SIDE), np.uint8),
        _noise(random, _SIDE, 3, 8, 3),
        _as_jpeg(_noise(random, _SIDE, 1, 8, 1.5)),
        _as_jpeg(_noise(random, _SIDE, 3, 8, 1.5)),
        _as_jpeg(_noise(random, 2 * _SIDE, 3, 8, 2)),
        _noise(random, _SIDE, 1, glow, 1),
        _as_jpeg(_noise(random, _SIDE, 1, glow, 1)),
        _as_jpeg(_noise(random, _SIDE, 1, glow[:, None], 1)),
    )


def _noise(random: Generator, side: int, n_bands: int, mean: Any, deviation: float) -> Bytes:
    values = mean + deviation * random.standard_normal((side, side, n_bands), np.float32)
    return values.round().clip(0, 255).astype(np.uint8).squeeze()


def _as_jpeg(pixels: Bytes) -> Bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return np.asarray(Image.open(file))


def _text(size: int, n_lines: int, paper: int) -> Bytes:
    page = Image.new("L", (_SIDE, _SIDE), paper)
    lines = ((2 * _LINE)[17 * row % len(_LINE) :][: 2 * _SIDE // size] for row in range(n_lines))
    ImageDraw.Draw(page).text((8, 8), "\n".join(lines), 255 - paper, font_size=size, spacing=2)
    return np.asarray(page)
