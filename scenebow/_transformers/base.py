"""The base of every transformer that gives one float32 row for each picture."""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from .._loops.arrays import Floats
from .._pictures.collection import Items, bytes_held
from .._pictures.errors import name_of
from .._pictures.pillow_images import PillowSettings
from .._rows.caching import PictureCache
from .._rows.plan import Plan, Row, Rows
from .._runtime.cache import check_memory, is_caching
from .._runtime.checks import check_running
from .._runtime.cluster import Partitions, is_bag
from .._runtime.estimator import PictureStep
from .._runtime.memory import check_room
from .._runtime.progress import bar_title
from ..exceptions import BlankPictureWarning

_PART_BYTES, _PART_ROWS = 2**25, 4096
_LEAST_CHUNKS = 32  # of a Dask array, so that every worker gets some
_MOST_NAMED = 20


class RowTransformer(TransformerMixin, PictureStep, ABC):
    """A subclass gives the plan. This runs it through the cache, and warns of blank pictures."""

    # Set by unpickling. Such a model predicts on new pictures, which would only fill the cache.
    _is_serving = False
    _digest: Callable[[Any], bytes]  # stands for an item in the cache
    _iter_items: Callable[..., Iterator[Any]]  # of X, in the form that the plan reads

    @abstractmethod
    def _plan(self) -> Plan:
        """Check the parameters, and that they are as they were at `fit`, and return the plan."""

    @abstractmethod
    def _planned_width(self, descriptor_width: int | None) -> int:
        """A row's length, as far as it can be told before `fit`."""

    def _check_items(self, items: Items) -> None:
        """Refuse items of another kind than those of `fit`, without decoding any."""

    def _check_params(self) -> None:
        check_running(self.n_jobs, self.verbose)
        check_memory(self.memory)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.memory is not None:
            self._is_serving = True

    def __copy__(self) -> Self:  # not through __setstate__, since a copy keeps its cache
        duplicate = type(self).__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = copy.copy(self)
        duplicate.__dict__.update(copy.deepcopy(vars(self), memo))
        return duplicate

    def _resume_caching(self) -> None:
        self.__dict__.pop("_is_serving", None)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Setting ``memory`` makes a loaded model use its cache again."""
        if "memory" in params:
            self._resume_caching()
        return super().set_params(**params)

    def _list_items(self, X: Any) -> list[Any] | Partitions:
        if is_bag(X):
            return Partitions.of(X, self._iter_items, bytes_held)
        return list(self._iter_items(X))

    def _transform(self, X: Any) -> Floats:
        plan, items = self._plan(), self._list_items(X)
        if not isinstance(items, Partitions):
            self._check_items(items)
            check_room(len(items), plan.width)
        return self._all_rows(plan, items, self._open_cache(items))

    def _all_rows(
        self, plan: Plan, items: Items, cache: PictureCache, made: Rows | None = None
    ) -> Floats:
        """The rows in one array. Those that were `made` already are still unweighted."""
        if isinstance(items, Partitions):
            size = min(rows_per_part(plan), math.ceil(len(items) / _LEAST_CHUNKS))
            # A copy, since the array is lazy and this transformer may be fitted again.
            encode = partial(copy.deepcopy(self)._encode_chunk, PillowSettings.here())
            return items.to_matrix(encode, size, plan.width)
        title = bar_title(self.verbose, "Encoding")
        rows = cache.store(plan.key, made) if made else self._cached(plan, items, cache, title)
        plan.apply_weights(rows.values)
        blank = np.flatnonzero(rows.is_blank).tolist()
        warn_of_blanks({index: name_of(items[index]) for index in blank}, len(items))
        return rows.values

    def _encode_chunk(self, settings: PillowSettings, pairs: list[tuple[int, Any]]) -> Floats:
        """One chunk of a Dask array, on a worker."""
        settings.follow()
        plan, items = self._plan(), dict(pairs)
        self._check_items(items)
        rows = Rows.collect(plan.rows(items, 1), len(items), plan.width)
        warn_of_blanks({index: name_of(item) for index, item in compress(pairs, rows.is_blank)})
        return rows.values

    def _iter_rows(self, plan: Plan, items: dict[int, Any]) -> Iterator[Row]:
        """The rows one at a time. A cache has an entry for each part of them."""
        if self._is_serving or not is_caching(self.memory):
            yield from plan.rows(items, self.n_jobs)
            return
        indices, size = list(items), rows_per_part(plan)
        for start in range(0, len(indices), size):
            part = {index: items[index] for index in indices[start : start + size]}
            rows = self._cached(plan, part, self._open_cache(part))
            plan.apply_weights(rows.values)
            yield from map(Row, *rows, strict=True)

    def _cached(self, plan: Plan, items: Items, cache: PictureCache, title: Any = None) -> Rows:
        def compute() -> Rows:
            rows = plan.unweighted().rows(items, self.n_jobs, title)
            return Rows.collect(rows, len(items), plan.width)

        return cache.fetch(plan.key, compute)

    def _open_cache(self, items: Items) -> PictureCache:
        memory = None if self._is_serving or isinstance(items, Partitions) else self.memory
        return PictureCache(memory, items, self._digest, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def rows_per_part(plan: Plan) -> int:
    """How many rows to hold at a time while predicting."""
    return min(max(1, _PART_BYTES // (4 * plan.width)), _PART_ROWS)


def warn_of_blanks(names: dict[int, str], total: int | None = None) -> None:
    """One warning for all the pictures at these indices, if there are any."""
    if names:
        listed = ", ".join(f"{i} ({name})" for i, name in list(names.items())[:_MOST_NAMED])
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        message = (
            f"{len(names)}{f' of {total}' if total else ''} pictures are blank or too small to "
            f"describe, so their rows say nothing about them: index {listed}{more}."
        )
        warnings.warn(BlankPictureWarning(message, tuple(names)), stacklevel=6)
