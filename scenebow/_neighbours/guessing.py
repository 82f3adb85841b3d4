"""Pseudo-labels for unlabelled rows, from label spreading and the labelled rows' own SVM."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .._loops.arrays import Array, Indices
from .._solvers.calibration import by_class
from .._solvers.folds import balanced, first_equal_rows
from .._solvers.linear_svm import LocalTrainer
from .._solvers.rows import CentredRows
from .._solvers.validation import Validation
from .spreading import spread

_LABEL_WEIGHT = 5  # of a labelled row, beside a typical guess
_TEACHER_WEIGHT, _HALFWAY = 0.5, 8  # of its logits; half of that at 8 labels a class
_LEAST_REACH = 0.01  # of the mean. A row that less reaches is unlike all labelled ones.
_OUTLIER_SLACK = 0.25  # of the way from the labelled rows' highest cosine to 1


class Guesses(NamedTuple):
    """What the guesses for one set of known labels came to."""

    trainer: LocalTrainer  # of the labels and the guesses
    teacher_scores: Array  # of the rows that the teacher did not see
    spread_labels: Indices  # by the graph alone
    purity: float  # the mean share that the leading class has in a spread label


class Guesser:
    """`teacher` has zero weight on unlabelled rows. `nodes` are its rows' places in the `graph`."""

    def __init__(
        self,
        teacher: LocalTrainer,
        validation: Validation,
        unlabelled_weights: Array,
        graph: Any,
        nodes: Indices,
    ) -> None:
        self.teacher, self.validation = teacher, validation
        self._unlabelled_weights, self._graph, self._nodes = unlabelled_weights, graph, nodes
        sizes = np.bincount(teacher.labels, teacher.weights > 0)
        self.sizes, self._n_classes = sizes[sizes > 0], len(sizes)  # the numbers of labels

    def without(self, fold: Indices) -> Guesses:
        """Guess as if these rows had no labels."""
        teacher, (lam, _, calibration) = self.teacher, self.validation
        known = teacher.weights.copy()
        known[fold] = 0
        seeds, others = np.flatnonzero(known), np.flatnonzero(known == 0)  # and the unlabelled
        scores = np.zeros((len(known), len(calibration.scales)))
        scores[others] = calibration.applied_to(teacher.held_out_scores(lam, others))
        given = self._nodes[seeds], teacher.labels[seeds], known[seeds]
        everywhere = spread(self._graph, *given, self._n_classes)
        shares, least_reach = everywhere[self._nodes], _LEAST_REACH * everywhere.sum(axis=1).mean()
        is_guessed = (self._unlabelled_weights > 0) & (shares.sum(axis=1) >= least_reach)
        logits = np.log(shares.clip(1e-30), dtype=np.float64)
        purity = softmax(logits[is_guessed], axis=1).max(axis=1).mean() if is_guessed.any() else 1
        typical_size = np.exp(np.log(self.sizes).mean())
        weight = _TEACHER_WEIGHT * typical_size / (typical_size + _HALFWAY)
        logits += weight * by_class(scores) / calibration.temperature
        second, first = np.partition(softmax(logits, axis=1), -2)[:, -2:].T
        trust = np.sqrt(first - second) * is_guessed
        trust *= self._unlabelled_weights * is_guessed.sum() / (trust.sum() or 1)
        labels = np.where(is_guessed, logits.argmax(axis=1), teacher.labels)
        weights = balanced(labels, trust + _LABEL_WEIGHT * known)
        return Guesses(
            teacher.relabelled(labels, weights), scores, shares.argmax(axis=1), float(purity)
        )


def equal_to_labelled(X: Any, is_labelled: Array) -> Array:
    """Which unlabelled rows repeat a labelled one. A held-out row must leave no copy behind."""
    firsts = first_equal_rows(X, np.zeros(X.shape[0], np.int64), np.arange(X.shape[0]))
    return np.isin(firsts, firsts[is_labelled]) & ~is_labelled


def like_outliers(X: Any, is_labelled: Array, outliers: Any) -> Array:
    """Which rows are far nearer to an outlier than any labelled row is. They need no guess."""
    rows = CentredRows.of(
        sparse.csr_array(X) if sparse.issparse(X) else X, is_labelled / is_labelled.sum()
    )
    directions = CentredRows(outliers, rows.mean).take(slice(None))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
    products = rows.scores(np.c_[directions, np.zeros(len(directions))]).max(axis=0)
    cosines = products / np.sqrt(rows.squared_norms()).clip(1e-300)
    highest = min(max(cosines[is_labelled].max(), 0), 1)
    return (cosines > highest + _OUTLIER_SLACK * (1 - highest)) & ~is_labelled
