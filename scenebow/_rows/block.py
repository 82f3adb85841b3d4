"""Blocks: the parts of a row. Each has a step for one picture, and a step for a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from .._codebooks.codebook import Codebook
from .._extraction.features import LocalFeatures
from .._extraction.items import Input
from .._loops.arrays import Array, Floats
from .._pictures.pixels import is_flat
from .._runtime.checks import check_intact, has_shape
from .requirements import Requirements


@dataclass(frozen=True, kw_only=True, eq=False)
class Block(ABC):
    """Threads share one, and other processes get a copy."""

    width: int
    settings: dict[str, Any]  # its estimator's parameters, which decide what the columns mean
    fingerprint: str  # all else that decides the values, such as learned arrays
    has_nuisance: bool = True  # whether to learn nuisance directions for it
    directions: Floats | None = None  # those that are removed from its values
    weight: float = 1  # then multiplies them
    min_side: int = 0  # of the decoded picture, beside an extractor that has its own minimum
    min_side_alone: int = 320  # the same without an extractor

    def __post_init__(self) -> None:
        if self.directions is not None:
            check_intact("nuisance_", has_shape(self.directions, None, self.width))

    @property
    def key(self) -> str:
        """For the cache. The weight is applied after the cache, so searching it encodes nothing."""
        return repr((self.settings | {"weight": None}, self.fingerprint))

    @abstractmethod
    def prepare(self, given: Input) -> tuple[Any, bool]:
        """One picture's values or a network's input, and whether the picture is blank."""

    @abstractmethod
    def finish(self, prepared: list[Any]) -> Iterable[Floats]:
        """The values of each of a batch of pictures."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PixelBlock(Block):
    """Colour, a tiny image or a network's pooled row."""

    for_picture: Callable[[Array], Any]
    for_batch: Callable[[list[Any]], Iterable[Floats]] = iter
    is_blank: Callable[[Array], bool] = is_flat

    def prepare(self, given: Input) -> tuple[Any, bool]:
        assert given.picture is not None
        return self.for_picture(given.picture.pixels), self.is_blank(given.picture.pixels)

    def finish(self, prepared: list[Any]) -> Iterable[Floats]:
        return self.for_batch(prepared)


@dataclass(frozen=True, kw_only=True, eq=False)
class CodebookBlock(Block):
    """A histogram of words, VLAD or a Fisher vector.

    Descriptors are large, so they are encoded as soon as they exist. A network's exist only in
    `finish`, and until then its input is paired with its describer.
    """

    codebook: Codebook
    requirements: Requirements

    def prepare(self, given: Input) -> tuple[Any, bool]:
        self.requirements.check_picture(given)
        found, is_blank = given.prepare(), bool(given.picture and is_flat(given.picture.pixels))
        if not isinstance(found, LocalFeatures):
            return (given.features, found), is_blank
        descriptors = found.descriptors
        if not len(descriptors) or (given.picture and not descriptors[0].any()):
            is_blank = is_blank or not descriptors.any()
        return (None, self._encode(found)), is_blank

    def finish(self, prepared: list[Any]) -> Iterator[Floats]:
        for describer, pairs in groupby(prepared, itemgetter(0)):
            found = [value for _, value in pairs]
            yield from found if describer is None else map(self._encode, describer.finish(found))

    def _encode(self, features: LocalFeatures) -> Floats:
        return self.codebook.encode(self.requirements.check(features))
