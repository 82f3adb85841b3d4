"""Gather what the report shows, and fill in its template."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import confusion_matrix
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target, unique_labels

from .._loops.arrays import Array
from .._pictures.collection import iter_sources, map_pictures
from .._pictures.errors import own_name
from .._pictures.sources import PictureLike, Source
from .._runtime.checks import check_count, check_running
from .._runtime.extras import import_extra
from .._runtime.files import check_writable
from .._runtime.labels import check_labels, warn_of_unknown
from .._runtime.pipelines import steps_of
from ._pictures import is_explainable, mistake, thumbnail
from ._predictions import predict_once
from ._rendering import write_page
from ._settings import settings_of

_MOST_MISTAKES = 6
_MOST_PAIRS = 10
_TITLE, _N_EXAMPLES = "Scene recognition report", 4
_THRESHOLDS = (0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def write_report(
    model: Any,
    X: Iterable[PictureLike],
    y: Any,
    path: str | os.PathLike[str],
    *,
    title: str = _TITLE,
    n_examples: int = _N_EXAMPLES,
    n_jobs: int | None = None,
) -> Path:
    """Evaluate a classifier of pictures, and write one self-contained HTML page.

    The page has accuracy and precision, what each threshold on the probability would keep, the
    confusion matrix, the most confused pairs, each class's true positives, false positives and
    false negatives, and the model's settings. Pictures are ranked by the probability or score of
    the chosen label, and the most confident mistakes get evidence maps if `scenebow.explain` takes
    the model. The page's size depends on the number of classes, not of pictures. It shows file
    names, but not their folders.

    Parameters
    ----------
    model : fitted classifier
        Anything that predicts from pictures. Each picture is encoded once, but for those maps.
    X : sequence of pictures
        The test pictures.
    y : array-like of shape (n_pictures,)
        Their true labels.
    path : path
        The file to write; missing folders are made.
    title : str, default="Scene recognition report"
        The page's heading.
    n_examples : int, default=4
        Most thumbnails of each kind for a class.
    n_jobs : int, optional
        Number of workers that make thumbnails.

    Returns
    -------
    pathlib.Path
        The written file.

    Examples
    --------
    >>> import tempfile
    >>> from scenebow import make_scene_classifier
    >>> from scenebow.datasets import load_toy_scenes
    >>> from scenebow.report import write_report
    >>> model = make_scene_classifier("fast").fit(*load_toy_scenes("train", return_X_y=True))
    >>> X, y = load_toy_scenes("test", return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(model, X, y, f"{folder}/report.html").name
    'report.html'
    """
    evaluate_and_write(model, X, y, path, title, n_examples, n_jobs)
    return Path(path)


def evaluate_and_write(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    title: str = _TITLE,
    n_examples: int = _N_EXAMPLES,
    n_jobs: int | None = None,
) -> Array:
    """`write_report`, which returns the predicted labels."""
    import_extra("jinja2")
    check_count("n_examples", n_examples)
    check_labels(y, allow_columns=True)
    if type_of_target(y) not in ("binary", "multiclass") or is_regressor(steps_of(model)[-1]):
        raise ValueError("A report needs one class for each picture, and not tags or numbers.")
    sources, y = list(iter_sources(X)), column_or_1d(y)
    check_consistent_length(sources, y)
    check_running(n_jobs, False)
    check_writable(path)
    warn_of_unknown(y, model)
    # A model gets the caller's own container, unless that can be read only once.
    predicted, confidence, kind = predict_once(model, X if hasattr(X, "__len__") else sources)
    labels = unique_labels(y, predicted)
    matrix = confusion_matrix(y, predicted, labels=labels)
    ranked = np.argsort(-confidence, kind="stable")
    classes = [_class_summary(label, ranked, y, predicted, n_examples) for label in labels]
    sizes = _training_sizes(steps_of(model)[-1])
    classes = [entry | {"n_trained": sizes.get(entry["name"], 0)} for entry in classes]
    worst = ranked[predicted[ranked] != y[ranked]][:_MOST_MISTAKES].tolist()
    explained = worst if is_explainable(model) else []
    mistakes = {i: mistake(model, sources[i], y[i], predicted[i]) for i in explained}
    examples = {i for entry in classes for _, some in entry["examples"].values() for i in some}
    shown = sorted(examples.union(worst))
    thumbnails = map_pictures(thumbnail, sources, n_jobs, indices=shown)
    pictures = {
        index: {
            "jpeg": jpeg,
            "name": _caption(sources[index], index),
            "truth": y[index],
            "predicted": predicted[index],
            "probability": confidence[index] if kind == "predict_proba" else None,
        }
        for jpeg, index in zip(thumbnails, shown, strict=True)
    }
    write_page(
        path,
        "report.html",
        title=title,
        n_pictures=len(y),
        accuracy=matrix.trace() / len(y),
        mean_accuracy=np.mean([entry["accuracy"] for entry in classes if entry["size"]]),
        is_counted=bool(sizes),
        thresholds=_thresholds(confidence, predicted == y) if kind == "predict_proba" else [],
        is_ranked=kind is not None,
        mistakes={index: found for index, found in mistakes.items() if found},
        settings=settings_of(model),
        classes=classes,
        matrix=matrix.tolist(),
        pairs=_confused_pairs(matrix),
        pictures=pictures,
    )
    return predicted


def _training_sizes(classifier: Any) -> dict[Any, int]:
    """Each class's number of training pictures, if the classifier has kept them."""
    if not hasattr(classifier, "class_count_"):
        return {}
    counts = np.round(classifier.class_count_).astype(int).tolist()
    return dict(zip(classifier.classes_.tolist(), counts, strict=True))


def _thresholds(probabilities: Array, is_right: Array) -> list[tuple[float, float, float, int]]:
    """Each threshold, with the share that it keeps, their accuracy, and their mistakes."""
    kept = ((least, is_right[probabilities >= least]) for least in _THRESHOLDS)
    return [(t, len(k) / len(is_right), k.mean(), int((~k).sum())) for t, k in kept if len(k)]


def _class_summary(
    label: Any, ranked: Array, y: Array, predicted: Array, n_examples: int
) -> dict[str, Any]:
    is_true, is_chosen = y[ranked] == label, predicted[ranked] == label
    kinds = {"tp": is_true & is_chosen, "fp": ~is_true & is_chosen, "fn": is_true & ~is_chosen}
    return {
        "name": label,
        "size": int(is_true.sum()),
        "accuracy": kinds["tp"].sum() / max(is_true.sum(), 1),
        "precision": kinds["tp"].sum() / is_chosen.sum() if is_chosen.any() else None,
        "examples": {
            kind: (int(found.sum()), ranked[found][:n_examples].tolist())
            for kind, found in kinds.items()
        },
    }


def _confused_pairs(matrix: Array) -> list[tuple[int, int]]:
    """(true, predicted), the commonest mistakes first."""
    mistakes = np.where(np.eye(len(matrix)), 0, matrix)
    commonest = np.argsort(-mistakes, axis=None, kind="stable")[:_MOST_PAIRS]
    return [divmod(int(flat), len(matrix)) for flat in commonest if mistakes.flat[flat]]


def _caption(source: Source, index: int) -> str:
    return os.path.basename(own_name(source) or f"picture {index}")
