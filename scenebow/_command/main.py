"""Running a command, and turning whatever goes wrong into one line and a status."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .arguments import make_parser

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as shells report those signals


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    options = vars(make_parser().parse_args(arguments))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            from . import commands

            commands.run(options.pop("command"), options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        _say("interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except OSError as error:
        is_named = error.filename is not None and error.strerror
        _say(f"{os.fsdecode(error.filename)}: {error.strerror}." if is_named else error)
        _drop_output()
        return 1
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        _say(error)
        return 1
    return 0


def _say(message: Any) -> None:
    print("scenebow:", " ".join(str(message).splitlines()), file=sys.stderr)


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    _say(f"warning: {message}")


def _drop_output() -> None:
    """Python flushes standard output as it exits, and would show the same error again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
