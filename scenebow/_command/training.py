"""Fitting a preset, with some pictures held out to measure it."""

from typing import Any

import numpy as np

from .._loops.arrays import Array
from .._runtime.pipelines import set_everywhere
from .folders import Pictures

_HELD_OUT_ONE_IN, _MOST_HELD_OUT = 5, 200  # of a class


def hold_out(pictures: Pictures) -> tuple[Pictures, Pictures]:
    """A random fifth of each class is the second part. A class of under five gives none."""
    is_held, random = np.zeros(len(pictures.labels), bool), np.random.default_rng(0)
    for label in np.unique(pictures.labels):
        members = random.permutation(np.flatnonzero(pictures.labels == label))
        is_held[members[: min(len(members) // _HELD_OUT_ONE_IN, _MOST_HELD_OUT)]] = True
    return pictures.at(~is_held), pictures.at(is_held)


def fit_and_test(model: Any, train: Pictures, test: Pictures, then_learns_them: bool) -> Array:
    """Fit a preset, and return its labels for `test`, which no step has seen by then.

    Afterwards the SVMs may learn from those too. No picture is encoded twice.
    """
    if not (then_learns_them and len(test.paths)):
        model.fit(*train)
        return model.predict(test.paths) if len(test.paths) else test.labels
    features, svm = model[:-1], model[-1]
    rows, test_rows = features.fit_transform(*train), features.transform(test.paths)
    outliers = set_everywhere(model, verbose=False)._probe_rows()
    predicted = svm.fit(rows, train.labels, outliers=outliers).predict(test_rows)
    count = len(rows)
    rows.resize((count + len(test_rows), rows.shape[1]), refcheck=False)  # without a second copy
    rows[count:] = test_rows
    svm.fit(rows, np.concatenate([train.labels, test.labels]), outliers=outliers)
    return predicted
