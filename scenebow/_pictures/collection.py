"""Many pictures: listing whatever users pass as ``X``, and working through the list."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .._runtime.cluster import Partitions
from .._runtime.parallel import map_in_batches
from .._runtime.progress import with_progress
from .decoding import decode
from .errors import INPUT_ERRORS, errors_naming, name_of
from .limits import down_to
from .pillow_images import PillowSettings
from .sources import FileContents, Source, as_source, is_picture_object, portable

# A mapping is a part of the caller's items, by index.
type Items = Sequence[Any] | Mapping[int, Any] | Partitions
MOST_HELD_BYTES = 2**27  # of the pixels and file contents that are taken from a stream at a time
_RUN_BYTES = 2**21


def iter_sources(X: Any, start: int = 0) -> Iterator[Source]:
    """Every picture of `X` as a source. Errors count from `start`."""
    refuse_bare_picture(X)
    return iter_converted(X, as_source, start)


def iter_converted(X: Any, convert: Callable[[Any, bool], Any], start: int = 0) -> Iterator[Any]:
    """``convert(item, copy)`` of every item; `copy` says that `X` may reuse the item's buffer."""
    X = as_iterable(X)
    copy, index = may_reuse_buffers(X), None
    for index, item in enumerate(X, start):
        with errors_naming(item, index):
            converted = convert(item, copy)
        yield converted
    if index is None:
        raise ValueError("X is empty: there must be at least one picture.")


def in_chunks(items: Iterable[Any]) -> Iterator[dict[int, Any]]:
    """Runs of items that hold a bounded number of bytes, each item under its index."""
    chunk, held = {}, 0
    for index, item in enumerate(items):
        chunk[index], held = item, held + bytes_held(item)
        if held >= MOST_HELD_BYTES:
            yield chunk
            chunk, held = {}, 0
    if chunk:
        yield chunk


def bytes_held(item: Any) -> int:
    """About how much memory a source, a record or local features take. A path takes none."""
    item = item.source if hasattr(item, "source") else getattr(item, "descriptors", item)
    if isinstance(item, Image.Image):
        return 4 * item.width * item.height
    return len(item.data) if isinstance(item, FileContents) else getattr(item, "nbytes", 0)


def indices_of(items: Items) -> Iterable[int]:
    """Where the items are in the caller's input."""
    return items if isinstance(items, Mapping) else range(len(items))


def may_reuse_buffers(X: Iterable[Any]) -> bool:
    """Whether an item may be overwritten by the next, as a camera's frames are."""
    return not (isinstance(X, list | tuple | np.ndarray) or hasattr(X, "iloc"))


def as_iterable(X: Any) -> Iterable[Any]:
    """`X` with one item a picture, or an error that says why it is no collection."""
    if is_picture_object(X):
        raise ValueError(
            f"X is a single picture or folder ({name_of(X)}), not a list. Pass [X] for one "
            "picture. Label a folder with scenebow.label_pictures, or list it with "
            "scenebow.datasets.list_pictures, or with load_image_folder if it has a sub-folder "
            "for each class."
        )
    if isinstance(X, Mapping | Set) or not (isinstance(X, Iterable) or hasattr(X, "__getitem__")):
        raise TypeError(f"X must be a sequence with one item a picture; got {type(X).__name__}.")
    if hasattr(X, "columns"):  # iterating a table would give its column names
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUST":
        if X.shape[1] != 1:
            raise ValueError(f"X has {X.shape[1]} columns. Pass only the column of pictures.")
        X = X[:, 0]
    return X


def numeric_shape(X: Any) -> tuple[int, ...]:
    """The shape of a bare array of numbers, and () for anything else."""
    is_array = hasattr(X, "__array__") and hasattr(X, "shape") and len(X.shape) in (2, 3)
    return tuple(X.shape) if is_array and np.asarray(X[:1]).dtype.kind in "buif" else ()


def refuse_bare_picture(X: Any) -> None:
    """A bare array that is shaped like one picture is not a collection."""
    shape = numeric_shape(X)
    if shape and shape[2:] in ((), (1,), (3,), (4,)):
        raise ValueError(f"X is a single picture (shape {shape}), not a list. Pass [X].")
    if shape and shape[0] in (3, 4):
        raise ValueError(
            f"X has shape {shape}, which is either one channels-first picture or {shape[0]} grey "
            "ones. Pass [numpy.moveaxis(X, 0, -1)] for the one, or list(X) for the others."
        )


def decoding_error(source: Source) -> Exception | None:
    """Why a picture cannot be read, or None if it can."""
    try:
        decode(source, partial(down_to, 1))  # a reduced JPEG is still read to its end
    except INPUT_ERRORS as error:
        return error
    return None


def map_pictures(
    function: Callable[..., Any],
    items: Items,
    n_jobs: int | None,
    title: str | None = None,
    *,
    indices: Iterable[int] | None = None,
    pass_index: bool = False,
    read: Callable[[Any], Any] | None = None,
    finish: Callable[[list[Any]], list[Any]] = list,
) -> Iterator[Any]:
    """Yield ``function(item)`` in order, for `indices` or for all. Errors name the picture.

    Each worker puts its items through `read` first, and its batch's results through `finish`.
    """
    indices = indices_of(items) if indices is None else indices
    call = partial(_call, read, function, finish, pass_index, PillowSettings.here())
    if isinstance(items, Partitions):
        return iter(items.map(call, indices))
    tasks = [_Task(index, items[index]) for index in indices]
    return with_progress(map_in_batches(call, tasks, n_jobs), len(tasks), title, " pictures")


class _Task(NamedTuple):
    place: int
    item: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _Task, (self.place, portable(self.item))


def _call(
    read: Callable[[Any], Any] | None,
    function: Callable[..., Any],
    finish: Callable[[list[Any]], list[Any]],
    pass_index: bool,
    settings: PillowSettings,
    tasks: Sequence[_Task],
) -> list[Any]:
    settings.follow()
    results = []
    for run in _read_in_runs(read, tasks):
        for place, item, given in run:
            with errors_naming(item, place):
                results.append(function(given, place) if pass_index else function(given))
    return finish(results)


def _read_in_runs(
    read: Callable[[Any], Any] | None, tasks: Sequence[_Task]
) -> Iterator[list[tuple[int, Any, Any]]]:
    """Decoding is mostly Python, whose code then stays in the cache from one picture on."""
    run, held = [], 0
    for place, item in tasks:
        with errors_naming(item, place):
            run.append((place, item, given := read(item) if read else item))
        held += getattr(given, "nbytes", 0)
        if held >= _RUN_BYTES:
            yield run
            run, held = [], 0
    yield run
