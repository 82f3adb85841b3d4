"""The sample of descriptors that a codebook is learned from."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._codebooks.projection import coordinates_of
from .._extraction.items import Item, check_width, read_item
from .._loops.arrays import Array, Floats
from .._pictures.collection import Items, map_pictures
from .._pictures.errors import with_picture_name
from .._rows.requirements import Requirements

MAX_AUTO_SAMPLE = 250_000
_LEAST_AUTO_SAMPLE = 30_000


class Sample(NamedTuple):
    """Descriptors, the coordinates of each that were asked for, and how they mirror."""

    descriptors: Array
    coordinates: Floats
    mirror_order: Any
    n_pictures: int = 1  # that could be drawn from


def auto_total(vocab_size: int, per_word: int) -> int:
    """How many descriptors ``samples_per_image="auto"`` draws."""
    total = min(max(per_word * vocab_size, _LEAST_AUTO_SAMPLE), MAX_AUTO_SAMPLE)
    return max(total, 2 * vocab_size)


class Sampler(NamedTuple):
    """Draws without replacement; a picture's draw depends only on the seed and its index."""

    items: Items
    requirements: Requirements
    min_side: int  # so that pictures are decoded as they will be for their rows
    seed: int
    n_jobs: int | None
    title: str | None

    def from_each(self, quota: int | None) -> Sample:
        """Up to `quota` descriptors from every picture, or all of them."""
        order = list(range(len(self.items)))
        return self._joined(order, self._draw(order, quota))

    def in_total(self, total: int, least: int, least_quota: int) -> Sample:
        """About `total` descriptors, in equal shares from randomly chosen pictures."""
        order = np.random.default_rng(self.seed).permutation(len(self.items)).tolist()
        quota = max(math.ceil(total / len(order)), least_quota)
        parts: list[Sample] = []
        drawn = 0
        while drawn < total and len(parts) < len(order):  # small pictures fall short of the quota
            each = max(drawn / len(parts), 1) if parts else quota
            more = math.ceil((total - drawn) / each)
            parts += self._draw(order[len(parts) : len(parts) + more], quota)
            drawn = sum(len(part.descriptors) for part in parts)
        if drawn < least:  # a few pictures may hold nearly all the descriptors
            parts = self._draw(order, least)
        return self._joined(order, parts, total)

    def _draw(self, indices: list[int], quota: int | None) -> list[Sample]:
        draw = partial(_draw_from, self.requirements, self.min_side, self.seed, quota)
        return list(
            map_pictures(
                draw, self.items, self.n_jobs, self.title, indices=indices, pass_index=True
            )
        )

    def _joined(self, order: list[int], parts: list[Sample], limit: int | None = None) -> Sample:
        filled = {i: part for i, part in zip(order, parts, strict=False) if len(part.descriptors)}
        first = next(iter(filled.values()), parts[0])
        for index, part in filled.items():
            try:
                check_width(part.descriptors.shape[1], first.descriptors.shape[1], "others have")
                if part.coordinates.shape[1] != first.coordinates.shape[1]:
                    raise ValueError("it has another number of cues than others have.")
            except ValueError as error:
                raise with_picture_name(error, self.items[index], index) from None
        descriptors, coordinates, *_ = zip(*(filled.values() or [first]), strict=True)
        joined = (np.concatenate(arrays)[:limit] for arrays in (descriptors, coordinates))
        return Sample(next(joined), next(joined), first.mirror_order, len(self.items))


def _draw_from(
    required: Requirements, min_side: int, seed: int, quota: int | None, item: Item, index: int
) -> Sample:
    given = read_item(item, min_side)
    required.check_picture(given)
    features = required.check(given.describe())
    count = len(features.descriptors)
    if quota is None or count <= quota:
        rows = np.arange(count)
    else:
        rows = np.random.default_rng([seed, index]).choice(count, quota, replace=False)
    coordinates = coordinates_of(features, required.coordinates, required.cues)[:, rows].T
    return Sample(features.descriptors[rows], coordinates, features.mirror_order)
