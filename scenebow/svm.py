"""One linear support vector machine for each class."""

import warnings
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._loops.arrays import Array, Indices
from ._runtime.checks import (
    check_choice,
    check_count,
    check_flag,
    check_intact,
    check_positive,
    check_running,
    is_number,
    require,
)
from ._runtime.cluster import as_matrix, chunkwise, is_dask_array, on_client
from ._runtime.estimator import Estimator, restored_on_failure
from ._runtime.labels import LEARN_FROM_THEM, check_labels, warn_of_lookalikes, warn_of_unknown
from ._runtime.progress import bar_title
from ._solvers.calibration import log_probabilities
from ._solvers.cluster.trainer import cluster_trainer
from ._solvers.familiarity import Familiarity, fit_familiarity
from ._solvers.folds import balanced, merge_duplicates
from ._solvers.format2_familiarity import FORMAT2_ATTRIBUTES, format2_scores
from ._solvers.linear_svm import LocalTrainer
from ._solvers.trainer import Settings
from ._solvers.validation import AUTO_LAMS, Model, fit_validated

_FLOATS = [np.float64, np.float32]
_NOVELTY_ATTRIBUTES = ("offset_", "outliers_", "familiarity_", *FORMAT2_ATTRIBUTES)


@dataclass(eq=False, repr=False)
class OneVsAllSVM(ClassifierMixin, Estimator):
    """Train a linear SVM for each class against the rest; the most confident one wins.

    Each minimises ``lam / 2 * ‖w‖² + mean loss``, as VLFeat's ``vl_svmtrain`` does, except that
    the bias is not penalised. In ``LinearSVC``'s terms, ``C = 1 / (lam * n_samples)``. Dense
    float32 features are used as they are, without a copy. Sparse rows work too.

    A Dask array stays on its workers, rounded to 8 bits where that does no harm, and only results
    come back from them.

    Parameters
    ----------
    lam : float, "scale" or "auto", default="scale"
        Strength of the regularisation. ``"scale"`` is the sum of the features' variances over
        the total weight of the samples (their number, unless weighted), so rescaling all
        features changes no prediction. ``"auto"`` chooses between 1/16 and 8 times that, by the
        scores of held-out training samples. It is stronger when more labels are wrong.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The loss of a sample with margin m is ``max(0, 1 - m)``, squared or not.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's samples; ``"balanced"`` makes all classes count alike.
        Weights in the loss do nothing where the rows are separable, so `coef_` and `intercept_` are
        then also corrected for each class's size and weight, from held-out training samples.
    probability : bool, default=False
        Learn a temperature for `predict_proba`, from the scores of held-out training samples.
        Classes of unequal size or weight are corrected as for `class_weight`, so that `predict`
        gives the most probable one.
    novelty : bool, default=False
        Fit a novelty detector to the training rows, for `score_samples` and `offset_`.
    tol : float, default=1e-3
        Stopping tolerance: about the largest error in a margin, and the relative error in the
        objective.
    max_iter : int, default=100_000
        Maximum work for one class, in passes over the data.
    n_jobs : int, optional
        Number of threads that share the classes.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        The number of training samples with each label.
    coef_ : ndarray of shape (n_classes, n_features)
        The weights. Two classes have one row, for ``classes_[1]``.
    intercept_ : ndarray of shape (n_classes,) or (1,)
        The biases.
    lam_ : float
        The value of `lam` that was used.
    n_iter_ : int
        The work that the slowest class needed, in passes over the data.
    temperature_ : float
        With `probability`: probabilities are the softmax of the scores divided by this.
    offset_ : float
        With `novelty`: a sample is familiar if its `score_samples` is at least this, as about 95%
        of new samples from the training classes are. If each class has one sample, all are.
    outliers_ : ndarray of shape (n_outliers, n_features)
        With `novelty`: those that `fit` was given.
    familiarity_ : dict of ndarray
        With `novelty`: what `score_samples` compares a sample with.
    n_features_in_ : int
        Number of features.

    References
    ----------
    C.-J. Hsieh et al., "A dual coordinate descent method for large-scale linear SVM", ICML 2008.

    S. S. Keerthi and D. DeCoste, "A modified finite Newton method for fast solution of large
    scale linear SVMs", JMLR 2005.

    Examples
    --------
    >>> from scenebow import OneVsAllSVM
    >>> svm = OneVsAllSVM().fit([[0, 0], [0, 2], [2, 0]], ["coast", "forest", "street"])
    >>> svm.predict([[0.1, 1.8]]).tolist()
    ['forest']
    """

    _added_in_format_2: ClassVar = {"probability": False, "novelty": False}
    __metadata_request__fit: ClassVar = {"outliers": True}  # a ScenePipeline passes them

    lam: float | str = "scale"
    loss: str = "squared_hinge"
    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    novelty: bool = False
    tol: float = 1e-3
    max_iter: int = 100_000
    n_jobs: int | None = None
    verbose: bool = False

    def _check_params(self) -> None:
        check_positive("lam", self.lam, "scale", "auto")
        check_choice("loss", self.loss, "squared_hinge", "hinge")
        if isinstance(self.class_weight, dict):
            valid = all(is_number(weight) and weight >= 0 for weight in self.class_weight.values())
            require(valid, "class_weight", "finite and at least 0", self.class_weight)
        else:
            check_choice("class_weight, unless a dict,", self.class_weight, "balanced", None)
        check_flag("probability", self.probability)
        check_flag("novelty", self.novelty)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_running(self.n_jobs, self.verbose)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, outliers: Any = None) -> Self:
        """Train the SVMs.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            Labels, of at least two classes.
        sample_weight : array-like of shape (n_samples,), optional
            A sample of weight 2 counts as two. So, as with ``LinearSVC``, weights that average
            less than 1 strengthen the default regularisation. To make up for small classes, use
            `class_weight`.
        outliers : array-like of shape (n_outliers, n_features) or callable, optional
            With `novelty`: a few rows that belong to no class, or a function that returns them.
            Rows that are much like one of them are unfamiliar, unless a class is like it too.
            A `ScenePipeline` gives the rows of noise, dark frames and text.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_params()
        with restored_on_failure(self):
            y, is_missing = self._read_labels(on_client(y))
            X, y = self._checked_training_set(X, y)
            self.classes_, labels, weights = self._check_targets(y, is_missing, sample_weight)
            self.class_count_ = np.bincount(labels[labels >= 0])
            warn_of_lookalikes(self.classes_)
            for name in ("temperature_", *_NOVELTY_ATTRIBUTES):  # of an earlier fit
                self.__dict__.pop(name, None)
            outliers = self._checked_outliers(outliers, X) if self.novelty else None
            if not self._train(X, labels, weights, outliers):
                message = (
                    f"Not converged in max_iter={self.max_iter} passes. Raise lam or max_iter."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _checked_training_set(self, X: Any, y: Any) -> tuple[Any, Array]:
        if not is_dask_array(X):
            return validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS, order="C")
        X, y = as_matrix(X), validate_data(self, y=y)  # the workers check the values
        check_consistent_length(X, y)
        return validate_data(self, X, y, skip_check_array=True)

    def _train(self, X: Any, labels: Indices, weights: Array, outliers: Any) -> bool:
        """Set the fitted attributes, and return whether the solver converged."""
        corrects = self.probability or self.class_weight is not None
        validates = corrects or self.novelty or self.lam == "auto"
        with self._trainer(X, labels, weights, validates) as trainer:
            lams, title = self._lams(trainer.scale_lam), bar_title(self.verbose, "Validating")
            if validates:
                return self._adopt(fit_validated(trainer, lams, corrects, title), outliers)
            (self.lam_,) = lams
            self.coef_, self.intercept_, self.n_iter_, converged = trainer.fit(self.lam_)
            return converged

    def _trainer(self, X: Any, labels: Indices, weights: Array, merges: bool) -> Any:
        if is_dask_array(X):
            return cluster_trainer(X, labels, weights, self._settings(), merges)
        weights = merge_duplicates(X, labels, weights) if merges else weights
        return nullcontext(LocalTrainer(X, labels, weights, self._settings()))

    def _adopt(self, model: Model, outliers: Any) -> bool:
        self.lam_, (self.coef_, self.intercept_, self.n_iter_, converged) = model.lam, model.fit
        if self.probability:
            self.temperature_ = model.temperature
        if self.novelty:
            self.familiarity_ = fit_familiarity(model, outliers)._asdict()
            self.outliers_ = self.familiarity_["outliers"]
            self.offset_ = 0.0 if model.folds else -np.inf
        return converged

    def _lams(self, scale: float) -> list[float]:
        if self.lam == "auto":
            return [factor * scale for factor in AUTO_LAMS]
        return [scale if self.lam == "scale" else float(self.lam)]

    def _settings(self) -> Settings:
        return Settings(
            is_squared=self.loss == "squared_hinge",
            tol=float(self.tol),
            max_iter=int(self.max_iter),
            n_jobs=self.n_jobs,
            title=bar_title(self.verbose, "Training"),
        )

    def _checked_outliers(self, outliers: Any, X: Any) -> Any:
        outliers = outliers() if callable(outliers) else outliers
        if outliers is None:
            return np.empty((0, X.shape[1]))
        outliers = check_array(
            outliers, accept_sparse="csr", ensure_min_samples=0, input_name="outliers"
        )
        expected = f"rows of {X.shape[1]} features, as X has"
        require(outliers.shape[1] == X.shape[1], "outliers", expected, outliers.shape)
        return outliers

    def _read_labels(self, y: Any) -> tuple[Any, Array | None]:
        """The labels, and which samples lack theirs, or None if all have one."""
        check_labels(y, advice=LEARN_FROM_THEM)
        return y, None

    def _check_targets(
        self, y: Any, is_missing: Array | None, sample_weight: Any
    ) -> tuple[Array, Indices, Array]:
        """The classes, each sample's index among them or -1, and its weight."""
        known = slice(None) if is_missing is None else ~is_missing
        check_classification_targets(y[known])
        classes, labels = np.unique(y, return_inverse=True)
        weights = _checked_weights(sample_weight, len(labels))
        weights[known] = self._with_class_weights(classes, labels[known], weights[known])
        return classes, labels if is_missing is None else np.where(is_missing, -1, labels), weights

    def _with_class_weights(self, classes: Array, labels: Indices, weights: Array) -> Array:
        if self.class_weight == "balanced":
            weights = balanced(labels, weights)
        elif self.class_weight:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=classes[labels])
            weights = weights * by_class[labels]
        if np.count_nonzero(np.bincount(labels, weights)) < 2:
            raise ValueError("An SVM needs weighted samples of two classes; got only one class.")
        return weights

    @chunkwise
    def decision_function(self, X: Any) -> Array:
        """Score each sample for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes the shape is (n_samples,), and positive means ``classes_[1]``.
        """
        scores = self._scores(self._checked(X, "coef_"))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(lambda svm: svm.probability)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self, "temperature_")
        return log_probabilities(self.decision_function(X), self.temperature_)

    @available_if(lambda svm: svm.probability)
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, with ``probability=True``. The highest is `predict`'s class.

        They assume that the sample is of some known class; `score_samples` tells whether it is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    @available_if(lambda svm: svm.novelty)
    @chunkwise
    def score_samples(self, X: Any) -> Array:
        """How familiar each sample is, with ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples,)
            The lower, the less like the training samples. Below `offset_` is unfamiliar.
        """
        X = self._checked(X, "offset_")
        if not hasattr(self, "familiarity_"):
            return format2_scores(X, *(getattr(self, name) for name in FORMAT2_ATTRIBUTES))
        return Familiarity.of(self.familiarity_).scores(X, self._scores(X))

    def _scores(self, X: Any) -> Array:
        count = 1 if len(self.classes_) == 2 else len(self.classes_)
        check_intact("coef_", self.coef_.shape == (count, X.shape[1]))
        return X @ self.coef_.astype(X.dtype, copy=False).T + self.intercept_

    def _checked(self, X: Any, learned: str) -> Any:
        check_is_fitted(self, learned)
        if self._can_skip_validation(X):
            return X
        return validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)

    def _can_skip_validation(self, X: Any) -> bool:
        """Whether X is a single valid float32 row, for which validation costs more than scoring."""
        return (
            type(X) is np.ndarray
            and (X.dtype, X.shape) == (np.float32, (1, self.n_features_in_))
            and not hasattr(self, "feature_names_in_")
            and bool(np.isfinite(X).all())
        )

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Label each sample with its most confident class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        scores = self.decision_function(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right labels, as in scikit-learn. It warns of labels that it never saw."""
        return super().score(X, *self._scored_labels(y, sample_weight))

    def _scored_labels(self, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        """The labels, and weights that leave out the samples without one."""
        y, is_missing = self._read_labels(on_client(y))
        warn_of_unknown(y, self)
        if is_missing is None:
            return y, sample_weight
        return y, _checked_weights(sample_weight, len(y)) * ~is_missing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _checked_weights(sample_weight: Any, count: int) -> Array:
    """A new array, with a weight for each sample."""
    given = np.asarray(1.0 if sample_weight is None else on_client(sample_weight))
    given = np.full(count, given) if given.ndim == 0 else given
    require(given.shape == (count,), "sample_weight", "one for each sample", given.shape)
    weights = check_array(
        given, ensure_2d=False, dtype=float, copy=True, input_name="sample_weight"
    )
    require(weights.min() >= 0, "sample_weight", "at least 0", float(weights.min()))
    require(bool(weights.any()), "sample_weight", "non-zero for some sample", "all zero")
    return weights
