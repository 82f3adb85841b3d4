"""Where in a picture its descriptors lie, for all that shows or explains them."""

from typing import Any, NamedTuple

import numpy as np

from .._codebooks.codebook import Codebook
from .._extraction.extractor import Extractor
from .._extraction.features import LocalFeatures, rescaled
from .._extraction.record import FeatureRecord
from .._loops.arrays import Array, Floats
from .._pictures.decoding import Picture
from .._pictures.errors import errors_naming
from .._rows.block import CodebookBlock
from .._rows.plan import Plan
from .._runtime.pipelines import steps_of
from .encoder import Encoder


class Patches(NamedTuple):
    """A picture's features, and the patch of each descriptor that is not a mirror image."""

    features: LocalFeatures
    picture: Picture
    positions: Floats  # in its pixels, which are fewer than the picture's own if a JPEG was reduced
    sides: Array


def patches_of(plan: Plan, record: FeatureRecord) -> Patches:
    """Describe a picture, and find where its descriptors lie in it."""
    block, given = plan.blocks[0], plan.read(record)
    assert isinstance(block, CodebookBlock)
    assert given.picture is not None
    required = block.requirements._replace(positions_for="showing descriptors")
    features, picture = required.check(given.describe()), given.picture
    count = len(features.descriptors) // (1 + features.mirrored)
    if not count:
        return Patches(features, picture, np.empty((0, 2), np.float32), np.empty(0))
    placed = rescaled(features, picture.pixels.shape[:2])
    # Of patches whose size nobody gave, show a likely part of the picture.
    sides = np.full(count, min(placed.shape) / 12) if placed.sizes is None else placed.sizes[:count]
    return Patches(features, picture, placed.positions[:count], sides)


class EncodingSteps:
    """A fitted pipeline's extractor and encoder, and the steps after them."""

    def __init__(self, model: Any) -> None:
        steps = steps_of(model)
        if len(steps) < 2 or not all(map(isinstance, steps, (Extractor, Encoder), strict=False)):
            raise ValueError(
                "This needs a fitted pipeline that starts with an extractor and an encoder; got "
                f"{', '.join(type(step).__name__ for step in steps)}."
            )
        self._extractor, self.encoder, *self.rest = steps
        self.plan = self.encoder._plan()
        self.codebook: Codebook = self.plan.blocks[0].codebook

    def records(self, X: Any) -> list[FeatureRecord]:
        """The extractor's records of these pictures, which the encoder accepts."""
        records = list(self._extractor.transform(X))
        self.encoder._check_items(records)
        return records

    def patches(self, picture: Any) -> Patches:
        """One picture's patches, of which there must be some."""
        (record,) = self.records([picture])
        with errors_naming(record):
            patches = patches_of(self.plan, record)
            if not len(patches.positions):
                raise ValueError(
                    "it has no descriptors, so there is nothing to show. Is it too small?"
                )
        return patches
