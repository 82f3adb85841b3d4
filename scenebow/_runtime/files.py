"""Writing a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` once the block has ended without an error."""
    with _draft_of(path) as (target, draft):
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # a full disk may show only now
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail before long work if `replacing` would after it."""
    with _draft_of(path):
        pass


@contextmanager
def _draft_of(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid4().hex}.part") if target.name else target
    try:
        if os.fspath(path).endswith(("/", os.sep)):
            raise OSError(errno.EISDIR, "It names a folder, and not a file")
        with suppress(FileNotFoundError):
            target.stat()  # raises for a name that is too long
            if not target.is_file():
                raise OSError(errno.EINVAL, "It is a folder or a device, and not a file")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        try:
            yield target, draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
