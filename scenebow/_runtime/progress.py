"""Progress bars."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_SHOWN: ContextVar[tuple[str, ...] | None] = ContextVar("stages with bars", default=None)


def bar_title(verbose: Any, stage: str) -> str | None:
    """The title of a progress bar, or None for silence."""
    return stage if verbose else None


@contextmanager
def only_bars(*stages: str) -> Iterator[None]:
    """Hide the bars of all other stages."""
    with _SHOWN.set(stages):
        yield


def with_progress(
    results: Iterable[Any], total: int | None, title: str | None, unit: str
) -> Iterator[Any]:
    """Iterate over `results` with a progress bar, unless `title` is None."""
    shown = _SHOWN.get()
    if title is None or (shown is not None and title not in shown):
        return iter(results)
    from tqdm.auto import tqdm

    return iter(tqdm(results, desc=title, total=total, unit=unit))
