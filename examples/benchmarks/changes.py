"""Changes that are made to test pictures only. Each takes and gives a Pillow image."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps


def resized(image, across, down=None):
    size = round(image.width * across), round(image.height * (down or across))
    return image.resize(size, Image.Resampling.BICUBIC)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return Image.open(file).convert(image.mode)


def with_values(image, function):
    pixels = np.asarray(image, float)
    changed = function(pixels, np.random.default_rng(int(pixels.sum())))
    return Image.fromarray(changed.round().clip(0, 255).astype(np.uint8))


def noisy(pixels, random):
    return pixels + random.normal(0, 5, pixels.shape)


def speckled(pixels, random):
    return np.where(
        random.random(pixels.shape) < 0.003, random.choice([0, 255], pixels.shape), pixels
    )


def shaken(pixels, random):
    return np.mean([np.roll(pixels, shift, axis=1) for shift in range(-2, 3)], axis=0)


def vignetted(pixels, random):
    rows, columns = np.meshgrid(
        *(np.linspace(-1, 1, side) for side in pixels.shape[:2]), indexing="ij"
    )
    return (pixels.T * (1 - 0.25 * (rows**2 + columns**2)).T).T


def with_color_cast(image):
    return with_values(image.convert("RGB"), lambda pixels, _: pixels * (1, 1, 0.99))


def thumbnail(image):
    image.thumbnail((128, 128))
    return saved(image, "JPEG")


def captioned(image):
    image = image.copy()
    place = 0.05 * image.width, 0.88 * image.height
    ImageDraw.Draw(image).text(place, "2027-01-02 14:30", "white", font_size=image.height / 16)
    return image


def centre(image, share):
    return ImageOps.crop(image, tuple(round(side * (1 - share) / 2) for side in image.size))


# The presets' robustness was built and tuned against these kinds.
COMMON = {
    "half size": lambda image: resized(image, 0.5),
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(1)),
    "noise": lambda image: with_values(image, noisy),
    "JPEG 30": lambda image: saved(image, "JPEG", quality=30),
    "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask(1.5, 120, 0)),
    "4 px cropped": lambda image: image.crop((4, 4, *image.size)),
    "white border": lambda image: ImageOps.expand(
        image, tuple(side // 20 for side in image.size), "white"
    ),
    "black bars": lambda image: ImageOps.expand(image, (0, image.height // 6), "black"),
}
# Neither fitting nor tuning saw these.
UNSEEN = {
    "gamma 0.6": lambda image: with_values(image, lambda pixels, _: 255 * (pixels / 255) ** 0.6),
    "contrast × 1.5": lambda image: ImageEnhance.Contrast(image).enhance(1.5),
    "shaken 5 px": lambda image: with_values(image, shaken),
    "median filter": lambda image: image.filter(ImageFilter.MedianFilter(3)),
    "WebP 30": lambda image: saved(image, "WEBP", quality=30, method=0),
    "16 levels": lambda image: ImageOps.posterize(image, 4),
    "hot pixels": lambda image: with_values(image, speckled),
    "vignette": lambda image: with_values(image, vignetted),
    "tilted 3°": lambda image: centre(image.rotate(3, Image.Resampling.BICUBIC), 0.93),
    "middle 80%": lambda image: centre(image, 0.8),
    "stretched 20%": lambda image: resized(image, 1.2, 1),
    "date stamp": captioned,
}


# How all the training pictures of one class might have been saved.
SAVED_AS = {"128 px thumbnails": thumbnail, "grey copies": lambda image: image.convert("L")}
TURNS = {
    "90°": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "180°": lambda image: image.transpose(Image.Transpose.ROTATE_180),
    "mirrored": ImageOps.mirror,
    "45°, middle": lambda image: centre(image.rotate(45, Image.Resampling.BICUBIC), 0.7),
    "0°, middle": lambda image: centre(image, 0.7),
}


def changed(paths, change):
    return [np.asarray(change(Image.open(path))) for path in paths]
