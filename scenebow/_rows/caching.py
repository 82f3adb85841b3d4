"""The cache as one call sees it: results for one list of pictures."""

from collections.abc import Callable
from typing import Any

from .._pictures.collection import Items, indices_of, map_pictures
from .._pictures.errors import with_picture_name
from .._pictures.pillow_images import PillowSettings
from .._pictures.sources import file_stamp
from .._runtime.cache import is_caching, load_entry, store_entry

type Key = Callable[[], Any]  # called only if there is a cache


class PictureCache:
    """Finds results by the pictures' contents, which it hashes once."""

    def __init__(
        self, memory: Any, items: Items, digest: Callable[[Any], bytes], n_jobs: int | None
    ) -> None:
        self._memory, self._items, self._is_on = memory, items, is_caching(memory)
        if self._is_on:
            self._stamps = self._read_stamps()
            self._digests = b"".join(map_pictures(digest, items, n_jobs))

    def load(self, key: Key) -> Any:
        """What was stored under `key` for these pictures, or None."""
        return load_entry(self._memory, self._whole(key)) if self._is_on else None

    def store[Result](self, key: Key, result: Result) -> Result:
        """Store `result` and return it. It refuses if a file has changed since it was hashed."""
        if self._is_on:
            for index, stamp in self._read_stamps().items():
                if stamp != self._stamps[index]:
                    problem = OSError("it changed while it was being read.")
                    raise with_picture_name(problem, self._items[index], index)
            store_entry(self._memory, self._whole(key), result)
        return result

    def fetch[Result](self, key: Key, compute: Callable[[], Result]) -> Result:
        """``compute()``, unless it is stored already."""
        return self.load(key) or self.store(key, compute())

    def _whole(self, key: Key) -> Any:
        return repr(key()), self._digests, PillowSettings.here().load_truncated

    def _read_stamps(self) -> dict[int, Any]:
        items = ((index, self._items[index]) for index in indices_of(self._items))
        return {index: file_stamp(getattr(item, "source", item)) for index, item in items}
