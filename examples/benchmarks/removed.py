"""What robustness must not harm: subjects inside margins, and classes that differ in appearance."""

import numpy as np
from accuracy import print_row, score, splits
from changes import changed, saved, with_values
from harness import run
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from scenebow import make_scene_classifier


def on_backdrop(image, color="white", shift=0):
    """An oval of the picture, 300 pixels across, on 512."""
    page, mask = Image.new("RGB", (512, 512), color), Image.new("L", (300, 300))
    ImageDraw.Draw(mask).ellipse((0, 0, 299, 299), 255)
    page.paste(image.convert("RGB").resize(mask.size), (106 + shift, 106 - shift), mask)
    return page


def framed(image, color, *shares):
    """With margins of these shares of the width: left, top, right and bottom."""
    return ImageOps.expand(image, tuple(round(share * image.width) for share in shares), color)


def on_page(image):
    return framed(image, "#f0ece4", 0.2, 0.15, 0.9, 1.6)


def scanned(image):
    """With grain and some dust, as a JPEG."""

    def with_grain(pixels, random):
        pixels[tuple(random.integers(pixels.shape[:2], size=(12, 2)).T)] = 60
        return pixels + random.normal(0, 3, pixels.shape)

    return saved(with_values(image, with_grain), "JPEG", quality=85)


MARGINS = {
    "one black bar": lambda image: framed(image, "black", 0, 0, 0, 0.25),
    "a Polaroid's frame": lambda image: framed(image, "#f5f3ea", 0.06, 0.06, 0.06, 0.28),
    "scanned alone": scanned,
    "scanned on a page": lambda image: scanned(on_page(image)),
}


def margins(data):
    print("| | plain |", *(f"{name} |" for name in MARGINS), "centred | moved by 55, 106 px |")
    for name, per_class in [("sun8", 50), ("scene15", 100)]:
        scores = []
        for seed, (X, y), test in splits(*getattr(data, name), per_class, 3):
            X_test, y_test = (part[:300] for part in test)
            model = make_scene_classifier("fast", -1, seed).fit(X, y)
            versions = X_test, *(changed(X_test, change) for change in MARGINS.values())
            scores.append([score(model, pictures, y_test) for pictures in versions])
            model.fit(changed(X, on_backdrop), y)
            for shift in (0, 55, 106):
                moved = changed(X_test, lambda image, by=shift: on_backdrop(image, shift=by))
                scores[-1].append(score(model, moved, y_test))
        print_row(name, scores)


def grey(image):
    return image.convert("L")


def flag(colors, is_upright):
    def draw(image):
        """The photograph only decides the size, and a little noise."""
        stripes = Image.new("RGB", (3, 1))
        for index, color in enumerate(colors):
            stripes.paste(color, (index, 0, index + 1, 1))
        stripes = stripes if is_upright else stripes.transpose(Image.Transpose.TRANSPOSE)
        pixels = np.asarray(stripes.resize(image.size, Image.Resampling.NEAREST))
        light = 0.7 + np.mean(image) / 850
        return saved(Image.fromarray((pixels * light).astype(np.uint8)), "JPEG")

    return draw


APPEARANCES = {
    "grey or sepia": [grey, lambda image: ImageOps.colorize(grey(image), "#201000", "#fff0d0")],
    "colour or grey": [Image.Image.copy, grey],
    "sharp or blurred": [Image.Image.copy, lambda i: i.filter(ImageFilter.GaussianBlur(1.5))],
    "bright or dark": [Image.Image.copy, lambda image: ImageEnhance.Brightness(image).enhance(0.5)],
    "clean or noisy": [
        Image.Image.copy,
        lambda image: with_values(image, lambda pixels, r: pixels + r.normal(0, 10, pixels.shape)),
    ],
    "the backdrop's colour": [
        lambda image, color=color: on_backdrop(image, color)
        for color in ("white", "grey", "black", "green")
    ],
    "six flags": [
        flag(colors, is_upright)
        for colors in [
            ("blue", "white", "red"),
            ("green", "white", "red"),
            ("red", "white", "blue"),
        ]
        for is_upright in (True, False)
    ],
}


def appearance(data):
    """Each class is one change to random pictures of `sun8`."""
    for name, changes in APPEARANCES.items():
        paths, y = np.random.default_rng(0).permutation(data.sun8[0]), np.arange(300) % len(changes)
        pictures = (changed([paths[i]], changes[label])[0] for i, label in enumerate(y))
        X = np.fromiter(pictures, object)
        scores = [
            [
                score(make_scene_classifier(preset, -1, seed).fit(*train), *test)
                for seed, train, test in splits(X, y, per_class, 3)
            ]
            for preset, per_class in [("fast", 30), ("fast", 8), ("balanced", 30)]
        ]
        print_row(name, np.transpose(scores))


if __name__ == "__main__":
    run(__doc__, [margins, appearance])
