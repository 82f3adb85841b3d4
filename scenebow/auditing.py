"""Checking a set of pictures for copies and wrong labels."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ._extraction.extractor import Extractor
from ._loops.arrays import Floats, Indices
from ._neighbours.copies import first_copies, make_thumbnails, with_trimmed_copies
from ._neighbours.label_noise import N_COORDINATES
from ._neighbours.spreading import N_COMPONENTS
from ._neighbours.suspects import rank_suspects
from ._pictures.collection import iter_sources
from ._pictures.errors import own_name
from ._pictures.sources import PictureLike, Source
from ._runtime.checks import check_running, require
from ._runtime.labels import check_labels, warn_of_lookalikes
from ._runtime.pipelines import set_everywhere, steps_of
from ._runtime.progress import bar_title
from ._solvers.embedding import MOST_SAMPLED, PrincipalAxes, sample_of
from ._transformers.stages import Stages
from .exceptions import BlankPictureWarning
from .pipeline import ScenePipeline
from .presets import make_scene_classifier

_MOST_HELD = 3 * MOST_SAMPLED  # rows


class Suspect(NamedTuple):
    """A picture whose label may be wrong, from `find_mislabelled`.

    Attributes
    ----------
    index : int
        Its place in ``X``.
    name : str
        The path or the file's name, or else ``"picture 7"`` for the one at index 7.
    label : label
        The label that it was given.
    suggested : label
        The class that it looks most like.
    probability : float
        That `label` is wrong. It is 1 if a copy of the picture has a likelier label.

    Examples
    --------
    >>> from scenebow import Suspect
    >>> Suspect(7, "coast/7.jpg", "coast", "forest", 0.98).suggested
    'forest'
    """

    index: int  # type: ignore[assignment]
    name: str
    label: Any
    suggested: Any
    probability: float


def find_duplicates(
    X: Iterable[PictureLike], model: Any = None, *, n_jobs: int | None = None, verbose: bool = False
) -> list[list[int]]:
    """List the pictures that are there more than once.

    A copy may be resized, stretched, recompressed, recoloured, mirrored or given quarter turns.
    Cropped copies are mostly missed. A chain of near-copies, as a video has, is one group.

    Parameters
    ----------
    X : sequence of pictures
        All must be readable; `find_unreadable` lists those that are not.
    model : pipeline, optional
        As for `find_mislabelled`. Its rows also find copies that differ in their margins. Without
        one, only thumbnails are compared, which is several times as fast.
    n_jobs : int, optional
        Number of workers, as in scikit-learn.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    list of list of int
        The ascending indices of each picture's copies, in the order of their first.

    Examples
    --------
    >>> from skimage.data import camera, coffee, rocket
    >>> from scenebow import find_duplicates
    >>> find_duplicates([coffee(), camera(), rocket(), coffee()[:, ::-1]])
    [[0, 3]]
    """
    check_running(n_jobs, verbose)
    features = None if model is None else _features_of(model, n_jobs, verbose)
    sources = list(iter_sources(X))
    firsts, _ = _compare(sources, features, N_COMPONENTS, n_jobs, verbose)
    return _groups_of(firsts)


def find_mislabelled(
    X: Iterable[PictureLike],
    y: Any,
    model: Any = None,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> list[Suspect]:
    """List the pictures that look as if they belong to another class, the likeliest first.

    Each picture is judged by all the others, but never by its own copies. Copies whose labels
    differ come first. The list runs on to suspects that are probably right, so look before you
    change anything.

    Parameters
    ----------
    X : sequence of pictures
        All must be readable; `find_unreadable` lists those that are not.
    y : array-like of shape (n_pictures,)
        Their labels, of at least two classes.
    model : pipeline, optional
        Gives the rows to compare, by default as ``make_scene_classifier("fast")`` does. A last
        step that predicts is left out. The model is not changed: if it is unfitted, a copy is
        fitted to `X`, without the labels.
    n_jobs : int, optional
        Number of workers, as in scikit-learn. It replaces the model's own.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    list of Suspect
        Named tuples, which ``pandas.DataFrame`` takes.

    Examples
    --------
    >>> from scenebow import find_mislabelled
    >>> from scenebow.datasets import load_toy_scenes
    >>> X, y = load_toy_scenes("train", return_X_y=True)
    >>> y[y.tolist().index("brick")] = "grass"
    >>> first = find_mislabelled(X, y)[0]
    >>> first.label, first.suggested
    ('grass', 'brick')
    """
    return _audit(X, y, model, n_jobs, verbose)[1]


def _audit(
    X: Any, y: Any, model: Any, n_jobs: int | None, verbose: bool
) -> tuple[list[list[int]], list[Suspect]]:
    """The copies, which judging finds anyway, and the suspects."""
    check_running(n_jobs, verbose)
    model = make_scene_classifier("fast", random_state=0) if model is None else model
    features, sources = _features_of(model, n_jobs, verbose), list(iter_sources(X))
    check_labels(y)
    y = np.array(column_or_1d(y).tolist())  # numbers may come as objects
    check_classification_targets(y)
    check_consistent_length(sources, y)
    classes, labels = np.unique(y, return_inverse=True)
    names = classes.tolist()
    warn_of_lookalikes(classes)
    require(len(names) > 1, "y", "labels of at least two classes", names)
    firsts, points = _compare(sources, features, N_COORDINATES, n_jobs, verbose)
    ranked = rank_suspects(points, labels, firsts, n_jobs, bar_title(verbose, "Judging"))
    return _groups_of(firsts), [
        Suspect(i, own_name(sources[i]) or f"picture {i}", names[labels[i]], names[other], doubt)
        for i, other, doubt in ranked
    ]


def _groups_of(firsts: Indices) -> list[list[int]]:
    groups: dict[int, list[int]] = {}
    for index, first in enumerate(firsts.tolist()):
        groups.setdefault(first, []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def _compare(
    sources: list[Source], features: Any, width: int, n_jobs: int | None, verbose: bool
) -> tuple[Indices, Any]:
    """Each picture's first copy, and the principal coordinates of its row if there are rows."""
    # First, since this names an unreadable picture by its index in the whole.
    thumbnails = make_thumbnails(
        sources, features is not None, n_jobs, bar_title(verbose, "Reading")
    )
    firsts = first_copies(thumbnails, n_jobs, title := bar_title(verbose, "Comparing"))
    if features is None:
        return firsts, None
    kept, places = np.unique(firsts, return_inverse=True)  # copies would bias the codebook
    with warnings.catch_warnings(action="ignore", category=BlankPictureWarning):
        points = _points(features, [sources[index] for index in kept], width)[places]
    return with_trimmed_copies(thumbnails, firsts, points[:, :N_COMPONENTS], n_jobs, title), points


def _features_of(model: Any, n_jobs: int | None, verbose: bool) -> ScenePipeline:
    """A copy of the steps that make rows."""
    steps = steps_of(model)
    steps = steps[:-1] if steps and hasattr(steps[-1], "predict") else steps
    valid = bool(steps) and all(hasattr(step, "transform") for step in steps)
    valid = valid and not isinstance(steps[-1], Extractor)
    require(valid, "model", "a pipeline from pictures to rows or labels, such as a preset", model)
    features = ScenePipeline([(f"step{i}", copy.deepcopy(step)) for i, step in enumerate(steps)])
    return set_everywhere(
        features, verbose=verbose, **({} if n_jobs is None else {"n_jobs": n_jobs})
    )


def _points(features: ScenePipeline, sources: list[Source], width: int) -> Floats:
    """The rows' principal coordinates. Of many pictures, a sample gives the axes."""
    chosen = np.arange(len(sources))
    if len(sources) > _MOST_HELD:
        chosen = sample_of(len(sources), MOST_SAMPLED)
    some = [sources[index] for index in chosen]
    if all(map(_is_fitted, steps_of(features))):
        rows = features.transform(some)
    else:
        rows = features.fit_transform(some)  # labels in the rows would vouch for themselves
    rows = _checked(rows)
    axes = PrincipalAxes.of(rows, width)
    if len(some) == len(sources):
        return axes.project(rows)
    del rows
    parts = Stages.of([*steps_of(features), None]).parts(sources)
    return np.concatenate([axes.project(_checked(part)) for part in parts])


def _checked(rows: Any) -> Any:
    floats = [np.float32, np.float64]
    return check_array(rows, accept_sparse="csr", dtype=floats, order="C", input_name="rows")


def _is_fitted(step: Any) -> bool:
    try:
        check_is_fitted(step)
    except NotFittedError:
        return False
    return True
