"""Progress bars."""

from collections.abc import Iterable, Iterator
from typing import Any


def bar_title(verbose: Any, stage: str) -> str | None:
    """The title of a progress bar, or None for silence."""
    return stage if verbose else None


def with_progress(
    results: Iterable[Any], total: int | None, title: str | None, unit: str
) -> Iterator[Any]:
    """Iterate over `results` with a progress bar, unless `title` is None."""
    if title is None:
        return iter(results)
    from tqdm.auto import tqdm

    return iter(tqdm(results, desc=title, total=total, unit=unit))
