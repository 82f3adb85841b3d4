"""L-BFGS (Liu and Nocedal, 1989) on many convex problems at once, with one evaluation a step."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._loops.arrays import Array, Floats, Indices

# From some problems' indices and points: their values, gradients, and what to precondition with.
type Evaluate = Callable[[Indices, Floats], tuple[Array, Floats, Array]]
type Precondition = Callable[[Floats, Array], Floats]

_HISTORY_VALUES, _LEAST_PAIRS, _MOST_PAIRS = 2**25, 3, 20
_ARMIJO = 1e-4
_PATIENCE = 3  # steps in a row that must promise, and bring, next to nothing
_ROUNDING_ERROR = 1e-7  # of a value


def minimise(
    evaluate: Evaluate, precondition: Precondition, points: Floats, tol: float
) -> Iterator[int]:
    """Improve each row of `points` in place. After each evaluation, yield how many are unsolved."""
    left, tol = np.arange(len(points)), max(tol, _ROUNDING_ERROR)
    values, gradients, curvatures = evaluate(left, points)
    n_pairs = min(max(_HISTORY_VALUES // points.size, _LEAST_PAIRS), _MOST_PAIRS)
    history = deque[tuple[Floats, Floats]](maxlen=n_pairs)
    lengths, n_small = np.ones(len(left), np.float32), np.zeros(len(left), int)
    while len(left):
        yield len(left)
        steps = _directions(gradients, history, lambda v, c=curvatures: precondition(v, c))  # type: ignore[misc]
        promised = -_dots(gradients, steps)
        steps *= lengths[:, None]
        new_values, new_gradients, new_curvatures = evaluate(left, points[left] + steps)
        is_better = new_values <= values - _ARMIJO * lengths * promised
        # A step that fails still shows the curvature along it, which shortens the next.
        history.append((steps, new_gradients - gradients))
        n_small = np.where(
            np.maximum(promised, values - new_values) <= tol * values, n_small + 1, 0
        )
        points[left[is_better]] += steps[is_better]
        for old, new in [
            (values, new_values),
            (gradients, new_gradients),
            (curvatures, new_curvatures),
        ]:
            old[is_better] = new[is_better]
        lengths = np.where(is_better, 1, lengths / 2).astype(np.float32)
        if not (going := (n_small < _PATIENCE) & (lengths > _ROUNDING_ERROR)).all():
            state: Any = left, values, gradients, curvatures, lengths, n_small
            left, values, gradients, curvatures, lengths, n_small = (a[going] for a in state)
            for _ in range(len(history)):  # one pair at a time, so as not to hold all twice
                step, change = history.popleft()
                history.append((step[going], change[going]))
    yield 0


def _directions(
    gradients: Floats,
    history: deque[tuple[Floats, Floats]],
    precondition: Callable[[Floats], Floats],
) -> Floats:
    """The two-loop recursion. A pair without curvature is passed over."""
    found, terms = -gradients, []
    for step, change in reversed(history):
        rho = _ratios(np.ones(len(step)), _dots(step, change), 0)
        terms.append((rho, alpha := rho * _dots(step, found)))
        found -= alpha[:, None] * change
    found = precondition(found)
    if history:
        step, change = history[-1]
        found *= _ratios(_dots(step, change), _dots(change, precondition(change)), 1)[:, None]
    for (step, change), (rho, alpha) in zip(history, reversed(terms), strict=True):
        found += (alpha - rho * _dots(change, found))[:, None] * step
    return found


def _ratios(tops: Array, bottoms: Array, default: float) -> Floats:
    is_valid = (tops > 1e-30) & (bottoms > 1e-30)
    return np.divide(tops, bottoms, out=np.full(len(tops), default, np.float32), where=is_valid)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a, b)
