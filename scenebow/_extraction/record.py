"""The lazy record, and what it asks of a describer."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._loops.arrays import Array, Floats
from .._pictures.borders import content_box, cropped
from .._pictures.decoding import Picture, decode
from .._pictures.errors import errors_naming, name_of
from .._pictures.format2 import format2_content_box
from .._pictures.pixels import Shape
from .._pictures.sources import Source, file_stamp, portable
from .features import LocalFeatures
from .sizing import Sizing


class Describer(Protocol):
    """An extractor's checked settings, and the work that they stand for. It can be pickled.

    One that is faster in batches also has ``prepare(picture)`` and ``finish(prepared)``, which
    together do what `describe` does.
    """

    @property
    def sizing(self) -> Sizing:
        """Which part of a picture it describes, and at what size."""

    @property
    def width(self) -> int | None:
        """The length of a descriptor, if that is known before any picture is."""

    @property
    def meaning(self) -> dict[str, Any]:
        """The parameters that a fitted encoder cannot let change, as plain values."""

    def fingerprint(self) -> str:
        """Text that changes with anything that decides the output, for the cache."""

    def least_shape(self, shape: Shape) -> Shape:
        """The least shape worth decoding. It refuses a job that is past the limits."""

    def describe(self, picture: Picture) -> LocalFeatures:
        """Features in standard types, placed in the picture's own pixels."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class FeatureRecord:
    """One picture's local features, computed when asked for and never kept.

    Extractors make these. Each of `positions`, `descriptors` and `shape` reads the picture anew;
    `compute` gives all three for the price of one.

    Attributes
    ----------
    source : str, file contents, Pillow image or array
        An absolute path, an open file's bytes, or the caller's own picture, which is not copied.
    settings : object
        The extractor's parameters.

    Examples
    --------
    >>> from skimage.data import camera
    >>> from scenebow import DenseSIFTExtractor
    >>> (record,) = DenseSIFTExtractor(step=8, bin_size=4).transform([camera()])
    >>> positions, descriptors, shape = record.compute()
    >>> descriptors.shape, shape
    ((3969, 128), (512, 512))
    """

    source: Source
    settings: Describer

    def compute(self) -> LocalFeatures:
        """Return the `LocalFeatures`, which unpack as ``positions, descriptors, shape``."""
        with errors_naming(self):
            return self.settings.describe(picture_of(self))

    @property
    def positions(self) -> Floats:
        """The (row, column) centres in the picture's own pixels: float32, shape (n, 2)."""
        return self.compute().positions

    @property
    def descriptors(self) -> Array:
        """The descriptors, of shape (n, d). SIFT's are 128 bytes each."""
        return self.compute().descriptors

    @property
    def shape(self) -> Shape:
        """The upright picture's (height, width), after any trimming and before any resizing."""
        with errors_naming(self):
            return picture_of(self).shape

    def __repr__(self) -> str:
        return f"FeatureRecord({name_of(self.source)})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pipeline(memory=) finds results by their input's pickle, which must follow the file.
        return _unpickled, (portable(self.source), self.settings, file_stamp(self.source))


def _unpickled(source: Source, settings: Describer, stamp: Any) -> FeatureRecord:
    return FeatureRecord(source, settings)


def picture_of(record: FeatureRecord, min_side: int = 0) -> Picture:
    """The picture as the record's describer gets it. Others may need `min_side` pixels of it."""

    def least_shape(shape: Shape) -> Shape:
        height, width = record.settings.least_shape(shape)
        return max(height, min_side), max(width, min_side)

    picture, sizing = decode(record.source, least_shape), record.settings.sizing
    if not sizing.trim:
        return picture
    if sizing.as_format_2:
        return cropped(picture, format2_content_box(picture.pixels))
    subject = cropped(picture, content_box(picture.pixels))
    if subject is picture or picture.pixels.shape[:2] == picture.shape:
        return subject
    # A JPEG was reduced to suit the whole, which may leave its subject too few pixels.
    zoom = min(1, max(np.divide(least_shape(subject.shape), subject.shape)))
    if zoom * picture.shape[0] <= len(picture.pixels):
        return subject
    picture = decode(record.source, lambda shape: (int(zoom * shape[0]), int(zoom * shape[1])))
    return cropped(picture, content_box(picture.pixels))
