"""Small estimators and pictures that many tests share."""

import io
import os
import subprocess
import sys
import textwrap

import numpy as np
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.pipeline import make_pipeline

from scenebow import (
    BagOfWordsEncoder,
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    FisherVectorEncoder,
    TinyImageTransformer,
    VLADEncoder,
)

ENCODERS = {
    "words": lambda **params: BagOfWordsEncoder(**{"vocab_size": 12, "random_state": 0} | params),
    "vlad": lambda **params: VLADEncoder(**{"vocab_size": 3, "random_state": 0} | params),
    "fisher": lambda **params: FisherVectorEncoder(**{"vocab_size": 3, "random_state": 0} | params),
}
STATELESS = {"tiny": TinyImageTransformer, "color": ColorHistogramTransformer}
SMALL_NETWORK = "test_resnet.r160_in1k"  # 2 MB, trained on ImageNet
DINO, CLIP = "vit_small_patch14_dinov2.lvd142m", "timm/vit_base_patch32_clip_224.openai"
FEATURES = [*STATELESS, *ENCODERS]


def features(name, **params):
    """A pipeline from pictures to rows."""
    if name in STATELESS:
        return make_pipeline(STATELESS[name](**params))
    return make_pipeline(DenseSIFTExtractor(), ENCODERS[name](**params))


def texture(shape, seed=0):
    """A smooth random uint8 picture that spans the whole range."""
    noise = np.random.RandomState(seed).rand(*shape)
    smooth = gaussian_filter(noise, 1.5, axes=(0, 1))
    return np.round((smooth - smooth.min()) / (np.ptp(smooth) or 1) * 255).astype(np.uint8)


def distances(rows, others):
    return np.linalg.norm(rows - others, axis=1)


def run_python(code, *arguments, timeout=240, **environment):
    """What a script prints in a new process, which must succeed."""
    paths = [os.path.dirname(__file__), *environment.pop("PYTHONPATH", "").split(os.pathsep)]
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(filter(None, paths[::-1]))},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def tiles(picture, side=4):
    """The simplest grid of descriptors: the pixels of each square tile."""
    rows, columns = (length // side for length in picture.shape[:2])
    cut = picture[: side * rows, : side * columns].reshape(rows, side, columns, side, -1)
    return cut.swapaxes(1, 2).reshape(rows, columns, -1)


def saved(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return file


def as_tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file
