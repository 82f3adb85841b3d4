"""The one way from pictures to rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from .._extraction.items import Input, Item, read_item
from .._loops.arrays import Array, Floats
from .._loops.pooling import remove_directions
from .._pictures.collection import Items, map_pictures
from .._pictures.decoding import decode
from .._pictures.errors import INPUT_ERRORS, cause_of
from .._pictures.limits import down_to
from .._runtime.cache import setting_key
from .block import Block

type Prepared = list[tuple[Any, bool]]  # what each block's `prepare` gave


class Row(NamedTuple):
    """One picture's features, and whether there was nothing in the picture to describe."""

    values: Floats
    is_blank: bool


class Rows(NamedTuple):
    """The same for many pictures."""

    values: Floats
    is_blank: Array

    @classmethod
    def empty(cls, count: int, width: int) -> Self:
        """Not yet filled."""
        return cls(np.empty((count, width), np.float32), np.zeros(count, bool))

    @classmethod
    def collect(cls, rows: Iterable[Row], most: int, width: int) -> Self:
        """All of `rows`, of which there are up to `most`."""
        (values, is_blank), count = cls.empty(most, width), 0
        for count, row in enumerate(rows, 1):
            values[count - 1], is_blank[count - 1] = row
        return cls(values, is_blank) if count == most else cls(values[:count], is_blank[:count])


@dataclass(frozen=True, eq=False)
class Plan:
    """The blocks of a row, in order. They share one decoding of each picture."""

    blocks: tuple[Block, ...]

    @cached_property
    def columns(self) -> list[slice]:
        """Where each block's values lie in a row."""
        starts = accumulate((block.width for block in self.blocks), initial=0)
        return [slice(start, stop) for start, stop in pairwise(starts)]

    @property
    def width(self) -> int:
        """The length of a row."""
        return sum(block.width for block in self.blocks)

    def key(self) -> list[str]:
        """All that decides the rows before their weights, for the cache."""
        directions = (setting_key("directions", block.directions) for block in self.blocks)
        return [block.key for block in self.blocks] + [sha256(b"".join(directions)).hexdigest()]

    def unweighted(self) -> Plan:
        """The plan with weights of 1."""
        return Plan(tuple(replace(block, weight=1) for block in self.blocks))

    def rows(
        self, items: Items, n_jobs: int | None, title: str | None = None, go_on: bool = False
    ) -> Iterator[Any]:
        """Yield a `Row` for each item, in order, from parallel workers.

        A bad picture raises an error that names it. With `go_on`, it yields the cause as text.
        """
        steps: Any = self.read, self.prepare
        read, prepare = (partial(_or_cause, step) for step in steps) if go_on else steps
        return map_pictures(prepare, items, n_jobs, title, read=read, finish=self.finish)

    def read(self, item: Any) -> Input:
        """Decode an item's picture, at no larger a size than the blocks need."""
        if isinstance(item, Input):
            return item
        if isinstance(item, Item):
            return read_item(item, max(block.min_side for block in self.blocks))
        return Input(decode(item, partial(down_to, max(b.min_side_alone for b in self.blocks))))

    def prepare(self, given: Input) -> Prepared:
        """Run each block's step for one picture."""
        return [block.prepare(given) for block in self.blocks]

    def finish(self, batch: list[Any]) -> list[Any]:
        """Run each block's step for a batch, and give a `Row` for each. Errors keep their place."""
        prepared = [each for each in batch if not isinstance(each, str)]
        values = np.empty((len(prepared), self.width), np.float32)
        for index, (block, columns) in enumerate(zip(self.blocks, self.columns, strict=True)):
            for row, part in enumerate(block.finish([each[index][0] for each in prepared])):
                values[row, columns] = part
        self.remove_nuisance(values)
        self.apply_weights(values)
        blank = (any(is_blank for _, is_blank in each) for each in prepared)
        rows = map(Row, values, blank, strict=True)
        return [str(each) if isinstance(each, str) else next(rows) for each in batch]

    def remove_nuisance(self, values: Floats) -> None:
        """Project each block's directions out of these rows, in place."""
        for block, columns in zip(self.blocks, self.columns, strict=True):
            if block.directions is not None:
                remove_directions(values, columns.start, block.directions)

    def apply_weights(self, values: Floats) -> None:
        """Scale each block's columns of these rows, in place."""
        for block, columns in zip(self.blocks, self.columns, strict=True):
            if block.weight != 1:
                values[:, columns] *= np.float32(block.weight)


def _or_cause(step: Callable[[Any], Any], given: Any) -> Any:
    """The step's result, or why it failed. An earlier step's cause is passed on."""
    try:
        return given if isinstance(given, _Cause) else step(given)
    except INPUT_ERRORS as error:
        return _Cause(cause_of(error))


class _Cause(str):
    """Text that is no path."""
