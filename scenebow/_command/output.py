"""What the commands print."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._loops.arrays import Array
from ..labelling import PictureLabel

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE_OR_TRUTH = re.compile(rf"(?i)true|false|({_MONTHS})[a-z]{{0,6}}[ ./-]*\d[\d ,./-]*")


def print_table(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The first column is set to the left, and the others to the right."""
    lines = [[_printable(cell) for cell in row] for row in (heads, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        print(name.ljust(first), *map(str.rjust, cells, widths, strict=True), sep="  ")


def print_line(*parts: Any) -> None:
    """Like `print`, for names that may hold anything."""
    print(*map(_printable, parts))


def _printable(value: Any) -> str:
    """A name cannot send the terminal commands, or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def share(is_right: Array) -> str:
    """A percentage, or a dash if there is nothing to count."""
    return f"{is_right.mean():.1%}" if len(is_right) else "-"


def print_accuracy(truth: Array, predicted: Array) -> None:
    """The line under a table of classes."""
    if not len(truth):
        print("\nNo class has five pictures, so none was held out.")
        return
    is_right = truth == predicted
    mean = np.mean([is_right[truth == label].mean() for label in np.unique(truth)])
    overall = f"{share(is_right)} of {len(truth):,} pictures"
    print(f"\nAccuracy: {mean:.1%} for the average class, {overall}")


def _stays_text(cell: str) -> bool:
    return cell[:1].isalpha() and not _DATE_OR_TRUTH.fullmatch(cell)


class LabelTable:
    """CSV on standard output, whose names stay text in a spreadsheet."""

    def __init__(self) -> None:
        # The mark at the start tells a spreadsheet that the text is UTF-8.
        encoding = "utf-8" if sys.stdout.isatty() else "utf-8-sig"
        sys.stdout.reconfigure(encoding=encoding, newline="")  # type: ignore[union-attr]
        self._writer = csv.writer(sys.stdout)
        self._writer.writerow(PictureLabel._fields)

    def add(self, result: PictureLabel) -> None:
        """A spreadsheet would run a name such as "=1+1.jpg", and make a date of the label "3-1"."""
        name, label, probability, familiar, error = result
        is_plain = _stays_text(name) or os.path.isabs(name) or name.startswith(("./", "../"))
        label, error = (
            f"'{v}" if isinstance(v, str) and not _stays_text(v) else v for v in (label, error)
        )
        shown = None if probability is None else f"{probability:.4f}"
        self._writer.writerow([name if is_plain else f"./{name}", label, shown, familiar, error])
