"""An encoder's input: for each picture, a lazy record or features that are already there."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._pictures.collection import Items, indices_of, iter_converted, numeric_shape
from .._pictures.decoding import Picture
from .._pictures.errors import errors_naming, with_picture_name
from .._pictures.sources import check_exists, digest_array, digest_source, is_picture_object
from .features import (
    NEEDS_EXTRACTOR,
    PER_DESCRIPTOR,
    LocalFeatures,
    as_features,
    standard_features,
)
from .record import FeatureRecord, picture_of

Item = FeatureRecord | LocalFeatures


def iter_items(X: Any, start: int = 0) -> Iterator[Item]:
    """The items of `X`. It checks all that can be checked without decoding a picture."""
    if isinstance(X, Item):
        raise ValueError("X is a single picture's features, not a list. Pass [X].")
    if len(numeric_shape(X)) == 2:
        raise ValueError(
            f"X is a single matrix of shape {X.shape}. Pass a list with one (n, d) array of "
            f"descriptors for each picture. {NEEDS_EXTRACTOR}"
        )
    return iter_converted(X, _as_item, start)


def _as_item(given: Any, copy: bool) -> Item:
    if isinstance(given, FeatureRecord):
        check_exists(given.source)
        return given
    if is_picture_object(given):
        raise TypeError(NEEDS_EXTRACTOR)
    return as_features(given, copy)


class Input(NamedTuple):
    """A decoded picture, and its local features or the describer that gives them."""

    picture: Picture | None
    features: Any = None

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        if self.picture is None:
            return self.features.descriptors.nbytes
        pixels, _, untrimmed = self.picture
        return (pixels if untrimmed is None else untrimmed).nbytes

    def describe(self) -> LocalFeatures:
        """The features."""
        is_known = isinstance(self.features, LocalFeatures)
        return self.features if is_known else self.features.describe(self.picture)

    def prepare(self) -> Any:
        """The features, or the input of a describer that works in batches."""
        is_batched = hasattr(self.features, "prepare")
        return self.features.prepare(self.picture) if is_batched else self.describe()


def read_item(item: Item, min_side: int) -> Input:
    """Decode a record's picture, or bring given features to standard types."""
    if isinstance(item, FeatureRecord):
        return Input(picture_of(item, min_side), item.settings)
    return Input(None, standard_features(item))


def digest_item(item: Item) -> bytes:
    """A digest of all that decides an item's features."""
    if isinstance(item, FeatureRecord):
        parts = [item.settings.fingerprint().encode(), digest_source(item.source)]
    else:
        arrays = [getattr(item, name) for name in (*PER_DESCRIPTOR, "mirror_order")]
        parts = [b"-" if array is None else digest_array(np.asarray(array)) for array in arrays]
        parts.append(repr((item.shape, item.n_scales, item.mirrored)).encode())
    return hashlib.sha256(b"".join(parts)).digest()


def check_width(width: int | None, expected: int | None, whose: str) -> None:
    """Refuse descriptors of another width. None and 0 stand for one that is not known."""
    if width and expected and width != expected:
        raise ValueError(f"its descriptors have width {width}, but {whose} width {expected}.")


def common_width(items: Items, fitted: int | None = None) -> int | None:
    """The width that all items share, which must be the `fitted` one; None if none tells it."""
    expected, whose = fitted, "the encoder was fitted on" if fitted else "earlier ones have"
    for index in indices_of(items):
        item = items[index]
        is_lazy = isinstance(item, FeatureRecord)
        width = item.settings.width if is_lazy else item.descriptors.shape[1]
        try:
            check_width(width, expected, whose)
        except ValueError as error:
            problem = error if is_lazy else ValueError(f"{error} {NEEDS_EXTRACTOR}")
            raise with_picture_name(problem, item, index) from None
        expected = expected or width or None
    return expected


def common_meaning(items: Items, fitted: dict[str, Any] | None = None) -> dict[str, Any]:
    """The meaning that all items share, which must be the `fitted` one; empty if none has any."""
    expected, checked = fitted or {}, None
    for index in indices_of(items):
        item = items[index]
        holder = item.settings if isinstance(item, FeatureRecord) else item
        if holder is not checked:  # one transform's records share their describer
            checked, meaning = holder, holder.meaning or {}
            with errors_naming(item, index):
                check_meaning(meaning, expected, bool(fitted))
            expected = expected or dict(meaning)
    return expected


def check_meaning(
    meaning: dict[str, Any], expected: dict[str, Any], is_fitted: bool = True
) -> None:
    """Refuse an extractor's setting that differs from the fitted one, or from earlier items'."""
    for name, value in meaning.items():
        if expected.get(name, value) != value:
            whose = "the encoder was fitted with" if is_fitted else "earlier ones have"
            raise ValueError(
                f"the extractor has {name}={value!r}, but {whose} {name}={expected[name]!r}, so "
                f"their descriptors mean different things. Set {name} back, or fit again with one "
                "setting."
            )
