"""The report's pictures, as JPEG files in base 64."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from .._pictures.decoding import decode
from .._pictures.heat import heat_colors
from .._pictures.pixels import to_bytes
from .._pictures.sources import Source
from .._runtime.pipelines import steps_of
from ..inspection import explain

_THUMBNAIL, _EVIDENCE = 160, 256


def thumbnail(source: Source) -> str:
    """A small copy of a picture."""
    pixels = decode(source, lambda shape: (_THUMBNAIL, _THUMBNAIL)).pixels
    return _as_text(_shrunk(pixels, _THUMBNAIL))


def is_explainable(model: Any) -> bool:
    """Whether evidence is worth asking for."""
    return hasattr(steps_of(model)[-1], "coef_")


def mistake(model: Any, source: Any, truth: Any, predicted: Any) -> dict[str, Any] | None:
    """Where a picture speaks for the wrong label and for the right one, if the model can tell."""
    try:
        wrong, right = (explain(model, source, target) for target in (predicted, truth))
    except ValueError:  # other steps than `explain` takes, no descriptors, or an unknown class
        return None
    image = _shrunk(wrong.picture, _EVIDENCE)
    heat = wrong.heat_map() - right.heat_map()
    colors = heat_colors(heat / (np.quantile(abs(heat), 0.99) or 1))
    layer = Image.fromarray((255 * colors).round().astype(np.uint8)).resize(image.size)
    leads = {
        "places": heat.sum(),
        "whole": wrong.appended - right.appended,
        "bias": wrong.bias - right.bias,
    }
    return {
        "plain": _as_text(image),
        "marked": _as_text(Image.alpha_composite(image.convert("L").convert("RGBA"), layer)),
        "cause": max(leads, key=leads.__getitem__),
    }


def _shrunk(pixels: Any, side: int) -> Image.Image:
    image = Image.fromarray(to_bytes(pixels))
    image.thumbnail((side, side))
    return image


def _as_text(image: Image.Image) -> str:
    file = io.BytesIO()
    image.convert("L" if image.mode == "L" else "RGB").save(file, "JPEG", quality=75)
    return base64.b64encode(file.getvalue()).decode()
