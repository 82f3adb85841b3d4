"""Reading pictures."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ._extraction.record import FeatureRecord
from ._loops.arrays import Floats
from ._pictures.collection import decoding_error, iter_converted, map_pictures, refuse_bare_picture
from ._pictures.decoding import decode
from ._pictures.errors import INPUT_ERRORS, errors_naming, name_of, with_picture_name
from ._pictures.limits import in_full
from ._pictures.pixels import to_grey, to_rgb
from ._pictures.sources import PictureLike, Source, as_source
from ._runtime.checks import check_flag, check_running
from ._runtime.progress import bar_title


def read_image(source: PictureLike, color: bool = False) -> Floats:
    """Read a picture as every scenebow transformer sees it.

    The result is upright (EXIF orientation is applied), and transparency is laid over white.
    uint8 and uint16 are divided by 255 and 65,535. Floats and wider integers are divided by 1
    (floats only), 255 or 65,535, whichever their values suggest. Nothing is clipped: values past
    black or white widen the range, and pixels that are marked as missing get the others' mean.
    Grey is ``0.299 R + 0.587 G + 0.114 B``, unrounded.

    Parameters
    ----------
    source : path, binary file, bytes, Pillow image or array
        An array has shape (h, w), (h, w, 1), (h, w, 3) or (h, w, 4). It is never modified.
    color : bool, default=False
        Return RGB instead of grey.

    Returns
    -------
    ndarray of float32, shape (h, w) or (h, w, 3)
        A new array, from 0 (black) to 1 (white).

    Raises
    ------
    OSError
        The file is missing, damaged or not a picture.
    ValueError, TypeError
        The source is not a picture, or has more than 150 million pixels.

    Examples
    --------
    >>> import numpy as np
    >>> from scenebow import read_image
    >>> read_image(np.array([[0, 51, 255]], dtype=np.uint8))
    array([[0. , 0.2, 1. ]], dtype=float32)
    """
    check_flag("color", color)
    with errors_naming(source):
        pixels = decode(as_source(source), in_full).pixels
    return to_rgb(pixels) if color else to_grey(pixels)


def find_unreadable(
    X: Iterable[PictureLike], n_jobs: int | None = None, verbose: bool = False
) -> dict[int, str]:
    """Decode every picture once, and list all that fail.

    Parameters
    ----------
    X : sequence of pictures
        Anything that the transformers take, or an extractor's records.
    n_jobs : int, optional
        Number of workers, as in scikit-learn.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    dict of int to str
        The index of each unreadable picture, and a message with its name and the cause.

    Examples
    --------
    >>> import numpy as np
    >>> from scenebow import find_unreadable
    >>> find_unreadable([np.zeros((8, 8)), np.full((8, 8), np.nan)])
    {1: 'Cannot use the picture at index 1 (array of shape (8, 8)): it contains NaN or infinity.'}
    """
    check_running(n_jobs, verbose)
    refuse_bare_picture(X)
    items = list(iter_converted(X, _source_or_refusal))
    problems = map_pictures(
        _problem_with, items, n_jobs, bar_title(verbose, "Checking"), pass_index=True
    )
    return {index: problem for index, problem in enumerate(problems) if problem}


class _Refusal(NamedTuple):
    name: str
    error: Exception


def _source_or_refusal(item: Any, copy: bool) -> Source | _Refusal:
    try:
        return as_source(item.source if isinstance(item, FeatureRecord) else item, copy)
    except INPUT_ERRORS as error:
        return _Refusal(name_of(item), error)


def _problem_with(source: Source | _Refusal, index: int) -> str | None:
    name, error = source if isinstance(source, _Refusal) else (source, decoding_error(source))
    return None if error is None else str(with_picture_name(error, name, index))
