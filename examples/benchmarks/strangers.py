"""Pictures that are no scene at all. Each function takes a count and a seed."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw


def noise(count, seed):
    """Grey or colour, of any strength, and some of it coarse."""
    random, pictures = np.random.default_rng(seed), []
    for index in range(count):
        side = random.choice([64, 256, 256, 500])
        values = random.normal(128, random.uniform(10, 80), (side, side, 3)[: 2 + index % 2])
        pictures.append(values.clip(0, 255).astype(np.uint8))
    return pictures


def blank(count, seed):
    """Black, white, and plain colours."""
    colors = [
        (0, 0, 0),
        (255, 255, 255),
        *np.random.default_rng(seed).integers(256, size=(count, 3)),
    ]
    return [np.full((240, 320, 3), color, np.uint8) for color in colors[:count]]


def text(count, seed):
    """A few lines or a full page, dark on light or light on dark."""
    random, pictures = np.random.default_rng(seed), []
    letters = list(string.ascii_lowercase + 6 * " ")
    for _ in range(count):
        paper, ink = random.permutation([random.integers(200, 256, 3), random.integers(70, size=3)])
        page = Image.new("RGB", (400, 300), tuple(paper))
        lines = map("".join, random.choice(letters, (random.integers(2, 24), 70)))
        size = int(random.integers(10, 36))
        ImageDraw.Draw(page).text((12, 12), "\n".join(lines), tuple(ink), font_size=size)
        pictures.append(np.asarray(page))
    return pictures


def lens_cap(count, seed):
    """Nearly black frames: a sensor's noise, perhaps a glow from one side, and perhaps JPEG."""
    random, pictures = np.random.default_rng(seed), []
    for index in range(count):
        shape = [(240, 320, 3), (480, 640, 3), (256, 256, 1)][index % 3]
        glow = np.linspace(0, random.choice([0, 0, 3, 10]), shape[1])[:, None]
        values = random.normal(random.uniform(1, 16) + glow, random.uniform(0.7, 5), shape)
        picture = values.round().clip(0, 255).astype(np.uint8).squeeze()
        if index % 2:
            file = io.BytesIO()
            Image.fromarray(picture).save(file, "JPEG", quality=int(random.integers(70, 96)))
            picture = np.asarray(Image.open(file))
        pictures.append(picture)
    return pictures


JUNK = {"noise": noise, "blank": blank, "text": text, "lens cap": lens_cap}
