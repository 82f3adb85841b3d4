"""Model files that are safe to hand around."""

import copy
import os
from collections.abc import Iterable, Iterator
from inspect import isroutine
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from ._runtime.estimator import LaterFormatError
from ._runtime.extras import import_without
from ._runtime.files import replacing
from ._runtime.pipelines import set_everywhere

# skops imports all of scikit-learn, whose adapters for these libraries take seconds to import them.
skops_io = import_without(
    "skops.io", (f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask", "cupy"))
)
_TRUSTED = [
    f"scenebow.{name}"
    for name in (
        "bag_of_words.BagOfWordsEncoder",
        "color.ColorHistogramTransformer",
        "fisher.FisherVectorEncoder",
        "kernel.IntersectionKernel",
        "network.NetworkExtractor",
        "network.NetworkTransformer",
        "pipeline.ScenePipeline",
        "semi_supervised.SemiSupervisedSVM",
        "sift.DenseSIFTExtractor",
        "svm.OneVsAllSVM",
        "tiny_image.TinyImageTransformer",
        "vlad.VLADEncoder",
    )
] + ["numpy.dtype"]
# skops also trusts all of scikit-learn, some of whose compiled code would believe any array.
_CONTAINERS = (Pipeline, FeatureUnion, FrozenEstimator)
_VALUES = (bool, int, float, str, type(None), range, np.random.RandomState)


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that `load_model` opens without running any code from it.

    The file is written whole or not at all, so a failure keeps an earlier one. Every later release
    opens it. It leaves out the ``memory`` parameters.

    Parameters
    ----------
    model : estimator
        A preset, or any pipeline of scenebow's estimators. One that holds other estimators, or
        your own code as a `FunctionExtractor` does, is refused: pickle that instead.
    path : path
        The file, in skops's format. Missing folders are made.

    Examples
    --------
    >>> import tempfile
    >>> from scenebow import OneVsAllSVM, load_model, save_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(OneVsAllSVM().fit([[0], [1]], ["coast", "forest"]), f"{folder}/model.skops")
    ...     load_model(f"{folder}/model.skops").predict([[0.9]]).tolist()
    ['forest']
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"model must be an estimator; got {type(model).__name__}.")
    model = set_everywhere(copy.deepcopy(model), memory=None)
    if others := _listed(_foreign_types(model)):
        raise TypeError(
            f"The model holds {others}, which a safe file cannot. Store it with pickle, and open "
            "it only where you trust it."
        )
    with replacing(path) as file:
        file.write(skops_io.dumps(model))


def load_model(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save_model` or the ``scenebow`` command wrote.

    Parameters
    ----------
    path : path
        The file. A pickle is refused, since opening one can run any code.

    Returns
    -------
    estimator
        The model.

    Examples
    --------
    >>> from scenebow import load_model
    >>> try:
    ...     load_model("no such model.skops")
    ... except FileNotFoundError as error:
    ...     print(error.strerror)
    No such file or directory
    """
    with open(path, "rb") as file:
        is_archive = file.read(2) == b"PK"
        contents = b"PK" + file.read() if is_archive else b""
    refusal = f"{os.fsdecode(path)} is not a model that scenebow saved"
    if not is_archive:
        raise ValueError(f"{refusal}; if it is a pickle that you trust, open it in Python.")
    try:
        others = _listed(set(skops_io.get_untrusted_types(data=contents)) - set(_TRUSTED))
        model = None if others else skops_io.loads(contents, trusted=_TRUSTED)
        others = others or _listed(_foreign_types(model))
    except LaterFormatError:
        raise
    except Exception as error:  # zip, JSON, NumPy and skops each raise their own kinds
        raise ValueError(f"{refusal}, or it is damaged ({error}).") from error
    if others or not isinstance(model, BaseEstimator):
        raise ValueError(f"{refusal}: it holds {others or 'no estimator'}.")
    return set_everywhere(model, memory=None)  # a cache's entries are pickles


def _foreign_types(value: Any) -> Iterator[str]:
    """The names of all in `value` but plain data, our estimators and scikit-learn's containers."""
    kind = type(value)
    if (name := f"{kind.__module__}.{kind.__qualname__}") in _TRUSTED or kind in _CONTAINERS:
        yield from _foreign_types(vars(value))
    elif kind is dict:
        yield from _foreign_types(list(value.items()))
    elif kind in (list, tuple):
        for item in value:
            yield from _foreign_types(item)
    elif kind is np.ndarray and value.dtype.kind == "T":  # skops cannot write it
        yield "an array of numpy.dtypes.StringDType"
    elif kind is np.ndarray or isinstance(value, np.generic):
        yield from _foreign_types(value.tolist() if value.dtype.hasobject else None)
    elif kind not in _VALUES:
        yield f"{value.__module__}.{value.__name__}" if isroutine(value) else name


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names)))
