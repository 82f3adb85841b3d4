"""Labels for any number of pictures, of which some may be unreadable."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ._pictures.collection import (
    MOST_HELD_BYTES,
    as_iterable,
    bytes_held,
    decoding_error,
    may_reuse_buffers,
    refuse_bare_picture,
)
from ._pictures.errors import INPUT_ERRORS, cause_of, name_of, own_name
from ._pictures.sources import PictureLike, Source, as_source, check_not_url, is_path
from ._rows.plan import Plan, Row
from ._runtime.parallel import count_workers
from ._runtime.pipelines import steps_of
from ._runtime.progress import bar_title, with_progress
from ._transformers.base import rows_per_part, warn_of_blanks
from ._transformers.stages import Stages
from .datasets._files import walk

_Answers = dict[int, Any]  # by index: a label, probability and familiarity, or an error's cause
_MOST_A_WORKER = 512  # pictures in a part
_LONGEST_WAIT = 0.25  # seconds for a part to fill, after which a slow source gets its results


class PictureLabel(NamedTuple):
    """What `label_pictures` found for one picture. What the model cannot give is None.

    Attributes
    ----------
    name : str
        The path or the file's name, or else ``"picture 7"`` for the one at index 7. A byte of a
        name that is not UTF-8 is written as an escape, so that tables and files can hold it.
    label : label or None
        What the model predicts: a class, a number, or for tags a list with a 0 or 1 for each.
    probability : float or None
        The predicted class's probability.
    familiar : bool or None
        Whether the picture is like the training pictures. If not, do not trust the rest.
    error : str or None
        Why the picture could not be read. The three above are then None.

    Examples
    --------
    >>> from scenebow import PictureLabel
    >>> PictureLabel("holiday.jpg", error="the file is empty.").label is None
    True
    """

    name: str
    label: Any = None
    probability: float | None = None
    familiar: bool | None = None
    error: str | None = None


def label_pictures(
    model: Any, X: str | os.PathLike[str] | Iterable[PictureLike]
) -> Iterator[PictureLabel]:
    """Label every picture, in order, and go on past those that cannot be read.

    It reads ahead by up to 512 pictures for each of the model's workers, and by fewer if they are
    large or come slowly, so memory stays flat. While the iterable blocks, the results of what was
    read ahead wait too, so drain a queue with a call for each batch. The model's cache is not used.

    Parameters
    ----------
    model : fitted classifier or regressor of pictures
        If it starts with scenebow's own steps, each picture is decoded once.
    X : folder, or iterable of pictures
        A folder is read with all its sub-folders, in sorted order. Only hidden, system and text
        files are passed over. An iterable may be endless.

    Returns
    -------
    iterator of PictureLabel
        Named tuples, which ``pandas.DataFrame`` takes as they come.

    Examples
    --------
    >>> from scenebow import label_pictures, make_scene_classifier
    >>> from scenebow.datasets import load_toy_scenes
    >>> X, y = load_toy_scenes("train", return_X_y=True)
    >>> model = make_scene_classifier("fast", random_state=0).fit(X, y)
    >>> for result in label_pictures(model, [X[0], "missing.jpg"]):
    ...     print(result.name, result.label == y[0], result.error)
    picture 0 True None
    missing.jpg False No such file or directory
    """
    stages = Stages.of(steps_of(model))
    check_is_fitted(stages.last)
    if is_path(X):
        X = pictures_in(os.fsdecode(X))  # type: ignore[arg-type]
    refuse_bare_picture(X)
    pictures, rows = as_iterable(X), stages.rows
    n_workers = count_workers(None if rows is None else rows.n_jobs)
    most = _MOST_A_WORKER * n_workers
    answer = partial(_answer_whole, stages)
    if rows is not None:
        plan, as_item = stages.start()
        answer = partial(_answer_from_rows, stages, plan, as_item)
        most = min(most, max(2 * rows_per_part(plan), 4 * n_workers))
    parts = _parts(pictures, n_workers, most)
    results = (result for part in parts for result in _labelled(answer, part))
    title = bar_title(rows is not None and rows.verbose, "Labelling")
    total = len(pictures) if isinstance(pictures, Sized) else None
    return with_progress(results, total, title, " pictures")


def pictures_in(folder: str) -> list[Any]:
    """Its files, whatever their extension, and the errors of sub-folders that cannot be listed."""
    check_not_url(folder)
    if not os.path.isdir(folder):
        kind = NotADirectoryError if os.path.exists(folder) else FileNotFoundError
        raise kind(f"{folder} is not a folder. For one picture, pass [X].")
    return [path for _, path in walk(folder) if isinstance(path, OSError) or path[-1] != os.sep]


class _Entry(NamedTuple):
    """A picture as it was when it came, or the reason why it is none."""

    place: int
    name: str
    source: Source | None
    error: str | None


def _entry(index: int, picture: Any, copy: bool) -> _Entry:
    if isinstance(picture, OSError):
        return _Entry(index, name_of(picture.filename), None, cause_of(picture))
    name = own_name(picture) or f"picture {index}"
    try:
        return _Entry(index, name, as_source(picture, copy), None)
    except INPUT_ERRORS as error:
        return _Entry(index, name, None, cause_of(error))


def _parts(pictures: Iterable[Any], first_size: int, largest: int) -> Iterator[list[_Entry]]:
    """They start small and grow, so that the first results come soon."""
    copy, size, held = may_reuse_buffers(pictures), first_size, 0
    part: list[_Entry] = []
    started = time.monotonic()
    try:
        for index, picture in enumerate(pictures):
            part.append(_entry(index, picture, copy))
            held += bytes_held(part[-1].source)
            is_full = len(part) >= size or (held >= MOST_HELD_BYTES and len(part) >= first_size)
            if is_full or time.monotonic() - started > _LONGEST_WAIT:
                yield part
                part, size, held, started = [], min(2 * size, largest), 0, time.monotonic()
    except Exception:  # the iterable itself failed; what it gave before is not lost
        yield part
        raise
    yield part


def _labelled(answer: Callable[..., _Answers], part: list[_Entry]) -> Iterator[PictureLabel]:
    sources = {entry.place: entry.source for entry in part if entry.error is None}
    answers = answer(sources) if sources else {}
    for place, name, _, error in part:
        found: Any = answers.get(place, error)
        yield PictureLabel(name, *((None, None, None, found) if isinstance(found, str) else found))


def _answer_from_rows(
    stages: Stages, plan: Plan, as_item: Callable[[Any], Any], sources: dict[int, Any]
) -> _Answers:
    assert stages.rows is not None
    items = {index: as_item(source) for index, source in sources.items()}
    found = dict(zip(items, plan.rows(items, stages.rows.n_jobs, go_on=True), strict=True))
    rows = {index: row for index, row in found.items() if isinstance(row, Row)}
    warn_of_blanks({index: name_of(items[index]) for index, row in rows.items() if row.is_blank})
    return found | _answers(stages, rows, np.array([row.values for row in rows.values()]))


def _answer_whole(stages: Stages, sources: dict[int, Any]) -> _Answers:
    """For a model that can only be given a list, and fails on all of it."""
    try:
        return _answers(stages, sources, list(sources.values()))
    except INPUT_ERRORS:
        found = {index: decoding_error(source) for index, source in sources.items()}
        errors = {index: cause_of(error) for index, error in found.items() if error is not None}
        if not errors:
            raise
    readable = {index: source for index, source in sources.items() if index not in errors}
    return errors | _answers(stages, readable, list(readable.values()))


def _answers(stages: Stages, indices: Iterable[int], X: Any) -> _Answers:
    """Pass `X` through the remaining steps."""
    if not len(X):
        return {}
    model, rows = stages.last, stages.transformed(X)
    labels = model.predict(rows)
    labels = labels.toarray() if sparse.issparse(labels) else np.asarray(labels)
    probabilities = familiar = [None] * len(labels)
    if labels.ndim == 1 and hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        is_chosen = labels[:, None] == model.classes_
        probabilities = np.asarray(model.predict_proba(rows))[is_chosen].tolist()
    if hasattr(model, "score_samples") and getattr(model, "offset_", -np.inf) > -np.inf:
        familiar = (model.score_samples(rows) >= model.offset_).tolist()
    answers = zip(labels.tolist(), probabilities, familiar, strict=True)
    return dict(zip(indices, answers, strict=True))
