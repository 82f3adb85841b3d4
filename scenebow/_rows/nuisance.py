"""The directions in which ordinary changes to a picture move its row."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from .._codebooks.words import blocks
from .._extraction.items import Input
from .._extraction.record import FeatureRecord
from .._loops.arrays import Floats, Indices
from .._pictures.appearance import measure_appearance
from .._pictures.collection import Items, map_pictures
from .._pictures.degrading import CHANGES, Change, degraded, make_thumbnail
from .._runtime.parallel import map_threads
from .._runtime.progress import bar_title
from .._runtime.threads import single_threaded_blas
from .appearance import AppearanceBlock, learn_appearance
from .block import Block
from .plan import Plan, Prepared, Row, Rows

MOST_DIRECTIONS = 100
# A shift is mostly peculiar to its picture. What they share shows only in many different ones.
_SHIFTS_A_DIRECTION, _LEAST_SHIFTS, _MOST_SHIFTS = 25, 250, 1000
_LEAST_PICTURES_A_DIRECTION = 8  # or the directions would be those that tell the pictures apart
_THUMBNAIL = 0.6  # of the usual picture's side, at the size at which it is described
_USUAL_WEIGHT = 0.3  # not an appended block's own, so that searching that encodes nothing
_STRAY_THUMBNAILS = 0.02  # of the pictures; so few give no class away
_ROWS_A_TASK = 32


def count_shifts(n_directions: int) -> int:
    """How many degraded copies are made."""
    return min(max(_SHIFTS_A_DIRECTION * n_directions, _LEAST_SHIFTS), _MOST_SHIFTS)


def learn_nuisance(
    plan: Plan,
    records: Items,
    labels: Indices | None,
    count: int,
    seed: int,
    n_jobs: int | None,
    verbose: bool,
    out: Rows | None = None,
) -> Plan:
    """The unweighted `plan`, with `count` directions for its first block and one for each other.

    If the `labels` need what robustness removes, the plan gains an `AppearanceBlock`. Otherwise
    `out` gets every record's row under it, so that no picture is encoded twice.
    """
    affected = Plan(tuple(block for block in plan.blocks if block.has_nuisance))
    drawn = np.random.default_rng([seed, 1]).permutation(len(records))
    if labels is not None:  # labelled pictures first, since only they can show a need
        drawn = drawn[np.argsort(labels[drawn] < 0, kind="stable")]
    drawn = drawn[: count_shifts(count)]
    turns, n_changes = cycle(CHANGES), min(len(CHANGES), round(count_shifts(count) / len(drawn)))
    changes = {index: list(islice(turns, n_changes)) for index in drawn.tolist()}
    degrader = _Degrader(plan, affected if out is None else plan, affected, changes, seed)
    indices = list(changes if out is None else range(len(records)))
    title = bar_title(verbose, "Degrading" if out is None else "Encoding")
    clean, copies, details, looks = {}, {}, [], {}
    found = degrader.run(records, indices, n_jobs, title)
    for index, (row, changed, (detail, appearance)) in zip(indices, found, strict=True):
        if out is not None:
            out.values[index], out.is_blank[index] = row
        if changed:
            clean[index], copies[index] = degrader.affected_part(row), changed
            details.append(detail)
            looks[index] = appearance
    pairs = [(clean[index], copy) for index in changes for copy in copies[index]]
    if _has_thumbnails(details):
        # Size may then give a class away. Each direction costs a little accuracy, so only now.
        shrinking: Any = {index: [make_thumbnail] for index in changes}
        degrader = replace(degrader, for_clean=Plan(()), changes=shrinking)
        found = degrader.run(records, list(changes), n_jobs, bar_title(verbose, "Shrinking"))
        pairs += [(clean[i], small) for i, (_, (small,), _) in zip(changes, found, strict=True)]
        count *= 4
    count = min(count, len(records) // _LEAST_PICTURES_A_DIRECTION)
    plan = _with_directions(plan, _shifts(pairs, affected.width, n_jobs), count)
    if labels is not None:
        known = [index for index in changes if labels[index] >= 0]
        rows = _robust_rows(plan, [clean[index] for index in known], n_jobs)
        measures = np.array([looks[index] for index in known])
        if (learned := learn_appearance(measures, rows, labels[known])) is not None:
            return Plan((*plan.blocks, AppearanceBlock.of(learned)))
    if out is not None:
        _on_threads(lambda part: plan.remove_nuisance(out.values[part]), len(records), n_jobs)
    return plan


@dataclass(frozen=True)
class _Degrader:
    """Gives each picture's row, its degraded copies' rows, and its detail and appearance.

    The detail is the picture's side over its working side, and at most 1.
    """

    for_decoding: Plan
    for_clean: Plan
    for_copies: Plan
    changes: dict[int, list[Change]]
    seed: int

    def run(self, records: Items, indices: list[int], n_jobs: int | None, title: Any) -> Any:
        options: Any = {"indices": indices, "pass_index": True, "finish": self._finish}
        return map_pictures(self._prepare, records, n_jobs, title, **options)

    def affected_part(self, row: Row) -> Floats:
        pairs = zip(self.for_clean.blocks, self.for_clean.columns, strict=True)
        return np.concatenate([row.values[part] for block, part in pairs if block.has_nuisance])

    def _prepare(self, record: FeatureRecord, index: int) -> tuple[Prepared, list[Prepared], Any]:
        given = self.for_decoding.read(record)
        clean, picture = self.for_clean.prepare(given), given.picture
        changes = self.changes.get(index)
        if not (changes and picture):
            return clean, [], (1, None)
        random = np.random.default_rng([self.seed, index, len(changes)])
        working = record.settings.sizing.apply(picture.shape)
        copies = (Input(degraded(picture, working, c, random), record.settings) for c in changes)
        detail = min(1, math.sqrt(math.prod(picture.shape) / math.prod(working)))
        looks = detail, measure_appearance(picture)
        return clean, list(map(self.for_copies.prepare, copies)), looks

    def _finish(self, batch: list[Any]) -> list[tuple[Row, list[Row], Any]]:
        clean, copies, details = zip(*batch, strict=True)
        finished = iter(self.for_copies.finish([copy for some in copies for copy in some]))
        by_picture = (list(islice(finished, len(some))) for some in copies)
        return list(zip(self.for_clean.finish(list(clean)), by_picture, details, strict=True))


def _robust_rows(plan: Plan, clean: list[Floats], n_jobs: int | None) -> Floats:
    """The `clean` values of the blocks that have nuisance, about as a classifier will get them."""
    first, *others = (block for block in plan.blocks if block.has_nuisance)
    robust = Plan((first, *(replace(block, weight=_USUAL_WEIGHT) for block in others)))
    rows = np.empty((len(clean), robust.width), np.float32)

    def fill(part: slice) -> None:
        robust.remove_nuisance(np.stack(clean[part], out=rows[part]))
        robust.apply_weights(rows[part])

    _on_threads(fill, len(rows), n_jobs)
    return rows


def _shifts(pairs: list[tuple[Floats, Row]], width: int, n_jobs: int | None) -> Floats:
    """Each copy's values less its clean row's."""
    shifts = np.zeros((len(pairs), width), np.float32)

    def fill(part: slice) -> None:
        for shift, (before, copy) in zip(shifts[part], pairs[part], strict=True):
            if not copy.is_blank:  # one too small to describe says nothing of the change
                np.subtract(copy.values, before, out=shift)

    _on_threads(fill, len(pairs), n_jobs)
    return shifts


def _on_threads(function: Callable[[slice], None], n_rows: int, n_jobs: int | None) -> None:
    deque(map_threads(function, list(blocks(n_rows, 0, _ROWS_A_TASK)), n_jobs), 0)


def _has_thumbnails(details: list[float]) -> bool:
    count = np.sum(np.less(details, _THUMBNAIL * np.quantile(details, 0.75)))
    return bool(count > max(1, _STRAY_THUMBNAILS * len(details)))


def _with_directions(plan: Plan, shifts: Floats, count: int) -> Plan:
    found, start = list[Block](), 0
    for block in plan.blocks:
        if block.has_nuisance:
            # A second direction of a colour histogram would be one in which pictures truly differ.
            own, start = shifts[:, start : start + block.width], start + block.width
            block = replace(block, directions=_principal_axes(own, 1 if found else count))
        found.append(block)
    return Plan(tuple(found))


def _principal_axes(shifts: Floats, count: int) -> Floats | None:
    """The leading right singular vectors, as rows; or None if nothing moved."""
    with single_threaded_blas():
        eigenvalues, vectors = np.linalg.eigh((shifts @ shifts.T).astype(np.float64))
        kept = np.flatnonzero(eigenvalues > 1e-4 * eigenvalues[-1])[::-1][:count]
        axes = (vectors[:, kept] / np.sqrt(eigenvalues[kept])).T.astype(np.float32) @ shifts
    return axes if len(axes) else None
