"""Data augmentation with common degradations: downscaling, blur, noise, JPEG and sharpening."""

import io
import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from .decoding import Picture
from .pixels import Shape, to_bytes

type Change = Callable[[Image.Image, Generator], Image.Image]
_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def degraded(picture: Picture, working: Shape, change: Change, random: Generator) -> Picture:
    """The picture after one of the `CHANGES`, applied at no more than the `working` size."""
    image = Image.fromarray(to_bytes(picture.pixels))
    if math.prod(working) < image.width * image.height:
        image = image.resize(working[::-1], Image.Resampling.BICUBIC)
    before, changed = image.size, np.asarray(change(image, random))
    shape = np.multiply(changed.shape[:2], picture.shape) / before[::-1]
    return Picture(changed, (max(1, round(shape[0])), max(1, round(shape[1]))))


def _shrink(
    image: Image.Image, random: Generator, zooms: tuple[float, float] = (0.35, 0.75)
) -> Image.Image:
    zoom = random.uniform(*zooms)
    size = max(1, round(zoom * image.width)), max(1, round(zoom * image.height))
    return image.resize(size, _FILTERS[random.integers(len(_FILTERS))])


def _blur(image: Image.Image, random: Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.6, 1.6)))


def _add_noise(image: Image.Image, random: Generator) -> Image.Image:
    pixels = np.atleast_3d(np.asarray(image))
    noise = random.standard_normal((*pixels.shape[:2], 1), np.float32) * random.uniform(3, 10)
    noisy = (pixels + noise).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(noisy[..., 0] if image.mode == "L" else noisy)


def _compress(
    image: Image.Image, random: Generator, qualities: tuple[int, int] = (15, 50)
) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(random.integers(*qualities)))
    return Image.open(file)


def _sharpen(image: Image.Image, random: Generator) -> Image.Image:
    radius, percent = random.uniform(1, 2.5), int(random.integers(80, 220))
    return image.filter(ImageFilter.UnsharpMask(radius, percent, 0))


def make_thumbnail(image: Image.Image, random: Generator) -> Image.Image:
    """Downscale the image and compress it as a JPEG."""
    return _compress(_shrink(image, random, (0.3, 0.55)), random, (60, 90))


def _remove_color(image: Image.Image, random: Generator) -> Image.Image:
    return _shrink(image, random).convert("L")


# JPEG and noise come most often, since no filter undoes them.
CHANGES: list[Change] = [
    *(make_thumbnail, _compress, _add_noise),
    *(_blur, _compress, _sharpen),
    *(_add_noise, _compress, _remove_color),
]
