"""The one type for a picture's local features."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from .._pictures.pixels import Shape
from .._runtime.checks import is_count, is_filled_sequence, require

LARGEST_VALUE = 1e15  # sums of squares must fit in float32
NEEDS_EXTRACTOR = "Encoders take descriptors, not pictures: put a DenseSIFTExtractor first."
_MOST_CHANNELS = 4


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class LocalFeatures:
    """One picture's descriptors, and where in it they lie. Encoders take a list of these.

    It unpacks as ``positions, descriptors, shape``. The arrays are not copied.

    Parameters
    ----------
    descriptors : array of shape (n, d)
        Real numbers of any dtype. There may be none.
    positions : array of shape (n, 2), optional
        Each descriptor's centre as (row, column), with (0, 0) the middle of the first pixel.
        ``pyramid``, ``coordinates`` and the plots need these.
    shape : (height, width), optional
        The picture's, which `positions` need. A `FunctionExtractor` fills it in.
    sizes : array of shape (n,), optional
        The side of each descriptor's patch in pixels, for the plots.
    scale_indices : array of int, shape (n,), optional
        Which scale each descriptor comes from, from 0 to ``n_scales - 1``, for ``scale_groups``.
    n_scales : int, default=1
        How many scales were looked at, whether or not they gave descriptors.
    cues : array of shape (n, k), optional
        More that is known about each patch, for an encoder's ``cue_weight``. Mirroring must not
        change these.
    mirror_order : array of int, shape (d,), optional
        ``descriptor[mirror_order]`` describes the patch's mirror image; for ``fold_mirror``.
    mirrored : bool, default=False
        Whether the second half of the descriptors are the first half's mirror images.
    meaning : dict, optional
        The settings that decide what a descriptor means. An encoder refuses features whose
        settings differ from those that it was fitted on. Extractors fill this in.

    Examples
    --------
    >>> from scenebow import BagOfWordsEncoder, LocalFeatures
    >>> features = LocalFeatures([[0.0], [9.0]], positions=[[5, 5], [35, 5]], shape=(40, 60))
    >>> encoder = BagOfWordsEncoder(vocabulary=[[0], [9]], pyramid=[(2, 1)], norm=None)
    >>> encoder.fit_transform([features])
    array([[1., 0., 0., 1.]], dtype=float32)
    """

    descriptors: Any
    _: KW_ONLY
    positions: Any = None
    shape: Any = None
    sizes: Any = None
    scale_indices: Any = None
    n_scales: int = 1
    cues: Any = None
    mirror_order: Any = None
    mirrored: bool = False
    meaning: dict[str, Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.positions, self.descriptors, self.shape))

    def __repr__(self) -> str:
        return f"LocalFeatures(descriptors of shape {np.shape(self.descriptors)})"


PER_DESCRIPTOR = ("descriptors", "positions", "sizes", "scale_indices", "cues")


def as_features(given: Any, copy: bool = False) -> LocalFeatures:
    """Take a user's features, array or grid. This checks shapes, and reads no value."""
    if isinstance(given, tuple) and len(given) in (2, 3) and np.ndim(given[1]) == 2:
        raise TypeError(
            "it is a tuple of positions and descriptors. Pass only the descriptors, or "
            "LocalFeatures(descriptors, positions=positions, shape=picture.shape)."
        )
    if not isinstance(given, LocalFeatures):
        array = None if given is None else np.asarray(given)
        given = _from_grid(array) if array is not None and array.ndim == 3 else LocalFeatures(array)
    as_array = np.array if copy else np.asarray
    # OpenCV gives None for a picture without keypoints.
    descriptors = as_array(() if given.descriptors is None else given.descriptors)
    if descriptors.ndim and not len(descriptors):
        return LocalFeatures(np.empty((0, 0), np.uint8), shape=given.shape, meaning=given.meaning)
    if descriptors.ndim != 2 or not descriptors.size or descriptors.dtype.kind not in "buif":
        raise ValueError(f"expected an (n, d) array of numbers. {NEEDS_EXTRACTOR}")
    arrays = {"descriptors": descriptors}
    for name in PER_DESCRIPTOR[1:]:
        if getattr(given, name) is not None:
            arrays[name] = array = as_array(getattr(given, name))
            columns = {"positions": (2,), "cues": array.shape[1:2] or (1,)}.get(name, ())
            expected = (len(descriptors), *columns)
            require(array.shape == expected, name, f"of shape {expected}", array.shape)
            require(array.dtype.kind in "uif", name, "real numbers", array.dtype)
    return replace(given, **arrays)


def _from_grid(grid: Any) -> LocalFeatures:
    """Each point of a (rows, columns, d) grid stands for one equal cell of the picture."""
    rows, columns, width = grid.shape
    if width <= _MOST_CHANNELS:
        raise ValueError(f"a grid must have over {_MOST_CHANNELS} channels. {NEEDS_EXTRACTOR}")
    return LocalFeatures(
        grid.reshape(-1, width),
        positions=np.indices((rows, columns), np.float32).reshape(2, -1).T,
        shape=(rows, columns),
        sizes=np.broadcast_to(np.float32(1), rows * columns),
    )


def standard_features(features: LocalFeatures) -> LocalFeatures:
    """Check the values of what `as_features` gave, and give them the types that the loops take."""
    descriptors, positions, shape = features.descriptors, features.positions, features.shape
    if descriptors.dtype != np.uint8:
        low, high = float(descriptors.min()), float(descriptors.max())
        if not -LARGEST_VALUE < low <= high < LARGEST_VALUE:
            raise ValueError(f"descriptors contain NaN, infinity or values past {LARGEST_VALUE:g}.")
        descriptors = np.ascontiguousarray(descriptors, np.float32)
    if positions is not None:
        positions, shape = np.array(positions, np.float32, order="C"), _checked_shape(shape)
        if not ((positions >= -1) & (positions <= np.array(shape, np.float32))).all():
            raise ValueError(
                f"positions must lie inside the picture of shape {shape}. They are (row, column): "
                "reverse any that are (x, y)."
            )
    require(is_count(features.n_scales), "n_scales", "an integer of at least 1", features.n_scales)
    scales = features.scale_indices
    if scales is not None:
        valid = scales.dtype.kind in "ui" and 0 <= scales.min() <= scales.max() < features.n_scales
        require(valid, "scale_indices", f"integers below n_scales={features.n_scales}", scales)
    if features.cues is not None and not abs(features.cues).max(initial=0) < LARGEST_VALUE:
        raise ValueError(f"cues contain NaN, infinity or values past {LARGEST_VALUE:g}.")
    descriptors = np.ascontiguousarray(descriptors)
    return replace(features, descriptors=descriptors, positions=positions, shape=shape)


def _checked_shape(shape: Any) -> Shape:
    valid = is_filled_sequence(shape) and len(shape) in (2, 3) and all(map(is_count, shape))
    require(valid, "shape", "the picture's (height, width), since positions are given", shape)
    return int(shape[0]), int(shape[1])


def rescaled(features: LocalFeatures, shape: Shape) -> LocalFeatures:
    """The same features, in the pixels of the picture at another size."""
    if features.positions is None or features.shape == shape:
        return replace(features, shape=shape)
    zoom = np.divide(shape, features.shape).astype(np.float32)
    sizes = None if features.sizes is None else features.sizes * np.sqrt(zoom.prod())
    positions = (features.positions + np.float32(0.5)) * zoom - np.float32(0.5)
    return replace(features, positions=positions, sizes=sizes, shape=shape)
