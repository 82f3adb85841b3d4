"""Why a linear model gave a picture its score."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import MaxAbsScaler, Normalizer

from ._extraction.items import Input
from ._loops.arrays import Array, Floats
from ._loops.pooling import remove_directions
from ._pictures.pixels import to_rgb
from ._pictures.sources import PictureLike
from ._runtime.checks import require
from ._runtime.pipelines import is_custom
from ._runtime.threads import single_threaded_blas
from ._transformers.patches import EncodingSteps

_HEAT_SIDE = 256
_SCALERS = (TfidfTransformer, Normalizer, MaxAbsScaler)  # each only scales every feature


class Evidence(NamedTuple):
    """A class's score for one picture, in parts: ``shares.sum() + appended + bias``.

    Attributes
    ----------
    target : label
        The class.
    score : float
        Its score, as ``decision_function`` gives it. Of two classes, the first has the negative.
    shares : ndarray of shape (n,)
        What each descriptor adds to the score, with its mirror image if it has one.
    appended : float
        What the appended features add, such as colour and a network. They have no place.
    bias : float
        What every picture gets.
    picture : ndarray of shape (h, w, 3)
        The picture as it was decoded, from 0 to 1: perhaps trimmed, or a reduced JPEG.
    positions : ndarray of shape (n, 2)
        Each descriptor's centre in `picture`, as (row, column).
    sizes : ndarray of shape (n,)
        The side of its patch there.

    Examples
    --------
    >>> import numpy as np
    >>> from scenebow import Evidence
    >>> patch = np.array([[5.0, 5]]), np.array([4.0])
    >>> evidence = Evidence("coast", 0.5, np.array([1.5]), 0, -1, np.zeros((20, 30, 3)), *patch)
    >>> evidence.heat_map().shape, evidence.heat_map().sum().round(3).item()
    ((20, 30), 1.5)
    """

    target: Any
    score: float
    shares: Array
    appended: float
    bias: float
    picture: Floats
    positions: Floats
    sizes: Array

    def heat_map(self) -> Array:
        """Blur each share over its patch, keeping the sum, on a grid of at most 256 a side."""
        shape = self.picture.shape[:2]
        zoom = min(1, _HEAT_SIDE / max(shape))
        heat = np.zeros(np.ceil(np.multiply(shape, zoom)).astype(int))
        pixels = ((self.positions + 0.5) * zoom).astype(int).clip(0, np.array(heat.shape) - 1)
        blurs = np.maximum(self.sizes * zoom / 2, max(heat.shape) / 40)
        blurs = 2 ** (np.round(4 * np.log2(blurs)) / 4)  # keypoints may each have their own size
        for blur in np.unique(blurs):
            layer = np.zeros_like(heat)
            np.add.at(layer, tuple(pixels[blurs == blur].T), self.shares[blurs == blur])
            heat += gaussian_filter(layer, blur)
        return heat


def explain(model: Any, picture: PictureLike, target: Any = None) -> Evidence:
    """Trace a class's score back to the places in a picture.

    Each feature's term in the score is shared among the descriptors in proportion to what they
    added to that feature. So the parts add up exactly. They hold the normalisation fixed, and tell
    only roughly what removing a descriptor would do.

    Parameters
    ----------
    model : Pipeline or fitted search
        An extractor, any encoder, and a linear one-vs-all classifier, as every preset has. A
        ``TfidfTransformer``, ``Normalizer`` or ``MaxAbsScaler`` may come before the classifier.
    picture : path, binary file, Pillow image or array
        One picture.
    target : label, optional
        The class; by default the predicted one.

    Returns
    -------
    Evidence
        The parts of the score, and where they lie.

    Examples
    --------
    >>> from scenebow import explain, make_scene_classifier
    >>> from scenebow.datasets import load_toy_scenes
    >>> X, y = load_toy_scenes("train", return_X_y=True)
    >>> found = explain(make_scene_classifier("fast", random_state=0).fit(X, y), X[0])
    >>> bool(abs(found.shares.sum() + found.appended + found.bias - found.score) < 1e-3)
    True
    """
    steps = EncodingSteps(model)
    if is_custom(steps.encoder):
        raise ValueError("Evidence cannot be traced through an encoder's overridden transform.")
    patches, codebook, nuisance = steps.patches(picture), steps.codebook, steps.encoder.nuisance_
    (found,) = steps.plan.rows([Input(patches.picture, patches.features)], steps.encoder.n_jobs)
    with single_threaded_blas():
        target, weights, bias = _linear_score(steps.rest, found.values[None], target)
        plain, row = codebook.encode(patches.features), found.values.astype(np.float64)
        own = weights[: len(plain)].astype(np.float32)
        if nuisance is not None:  # projecting the row or the weights gives the same score
            remove_directions(own[None], 0, nuisance)
        shares = codebook.attribute(patches.features, own * plain)
    return Evidence(
        target,
        score=float(weights @ row + bias),
        shares=shares.reshape(-1, len(patches.sides)).sum(axis=0),
        appended=float(weights[len(plain) :] @ row[len(plain) :]),
        bias=bias,
        picture=to_rgb(patches.picture.pixels),
        positions=patches.positions,
        sizes=patches.sides,
    )


def _linear_score(steps: list[Any], rows: Floats, target: Any) -> tuple[Any, Array, float]:
    """The class, and the weights and bias that give this row its score through all the steps."""
    refusal = ValueError(
        "Evidence needs a fitted linear one-vs-all classifier, such as OneVsAllSVM, LinearSVC or "
        "LogisticRegression, with nothing between it and the encoder but "
        f"{', '.join(kind.__name__ for kind in _SCALERS)}."
    )
    *scalers, classifier = steps or [None]
    is_linear = all(
        hasattr(classifier, name) for name in ("coef_", "classes_", "decision_function")
    )
    if not (is_linear and all(isinstance(scaler, _SCALERS) for scaler in scalers)):
        raise refusal
    scaled: Any = rows.copy()
    for scaler in scalers:
        scaled = scaler.transform(scaled)
    row = np.ravel(scaled.toarray() if sparse.issparse(scaled) else scaled)
    weights = classifier.coef_.toarray() if sparse.issparse(classifier.coef_) else classifier.coef_
    weights = np.atleast_2d(weights)
    biases = np.broadcast_to(classifier.intercept_, len(weights))
    scores = np.ravel(classifier.decision_function(scaled))
    # A one-against-one SVC has a coef_ too, which does not give its scores.
    if len(scores) != len(weights) or not np.allclose(weights @ row + biases, scores, atol=1e-3):
        raise refusal
    classes, predicted = classifier.classes_.tolist(), classifier.predict(scaled)
    if target is None and predicted.ndim > 1:
        raise ValueError(f"The model gives several tags, so pass a target from {classes}.")
    target = predicted.tolist()[0] if target is None else target
    require(target in classes, "target", f"one of {classes}", target)
    if len(weights) == 1:
        weights, biases = np.vstack([-weights, weights]), np.concatenate([-biases, biases])
    gains = np.divide(row, rows[0], out=np.ones(len(row)), where=rows[0] != 0)
    return target, weights[classes.index(target)] * gains, float(biases[classes.index(target)])
