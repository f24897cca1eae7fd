"""`LinearSVM`, and what it shares with `MiSVM`."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_random_state, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from levan.arrays import Floats, Ints
from levan.checks import check_positive
from levan.errors import InputError
from levan.parallel.threads import thread_map
from levan.svm.interior import is_affordable, solve_interior
from levan.svm.solver import Piece, Solution, solve_rows


def encode_labels(y: ArrayLike) -> tuple[NDArray[Any], Ints]:
    """The classes, sorted, and the index of each label among them."""
    check_classification_targets(y)
    classes, indices = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"two or more classes are needed, got {len(classes)} class: {classes.tolist()}")
    return classes, indices


def class_weights(class_weight: Any, classes: NDArray[Any], indices: Ints) -> Floats:
    weights: Floats = compute_class_weight(class_weight, classes=classes, y=classes[indices])
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"class weights must be finite and not negative, got {weights.tolist()}")
    return weights


def choose_classes(classes: NDArray[Any], scores: Floats) -> NDArray[Any]:
    return np.asarray(classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)])


class HingeModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator with the parameters of `LinearSVM`."""

    _STORED: ClassVar = {"dtype": (np.float32, np.uint8), "order": "C"}
    C: float
    class_weight: Any
    fit_intercept: bool
    intercept_scaling: float
    tol: float
    max_iter: int
    random_state: Any

    def _settings(self) -> dict[str, Any]:
        check_positive(self, Real, "C", "intercept_scaling", "tol")
        check_positive(self, Integral, "max_iter")
        return {
            "bias": self.intercept_scaling if self.fit_intercept else 0.0,
            "tolerance": self.tol,
            "max_passes": self.max_iter,
            "seed": int(check_random_state(self.random_state).randint(2**31 - 1)),
        }

    def _polished(self, found: Solution, rows: list[Piece] | Any, labels: Ints, costs: tuple[float, float]) -> Floats:
        """The weights and the intercept. A problem that the descent could not finish is solved by Newton's method."""
        weights: Floats = found.weights[0].astype(np.float64)
        converged = found.converged
        bias = self.intercept_scaling if self.fit_intercept else 0.0
        if not converged and is_affordable(len(labels), len(weights)):
            dense = (
                np.concatenate([array[chosen] for array, chosen in rows]) if isinstance(rows, list) else rows.toarray()
            )
            signed = np.c_[dense, np.full(len(labels), float(bias))] * labels[:, None]
            with np.errstate(all="ignore"):
                better, primal, converged = solve_interior(signed, np.where(labels > 0, *costs), self.tol)
            weights = weights if primal > found.primal else better
        if not converged:
            advice = "scale the features, lower C or raise max_iter"
            warnings.warn(f"the SVM did not reach tol={self.tol}; {advice}", ConvergenceWarning, stacklevel=2)
        return np.r_[weights[:-1], weights[-1] * bias]  # type: ignore[no-any-return]


class LinearSVM(HingeModel):
    """Linear SVM with the hinge loss, and an intercept that is regularised as in LIBLINEAR.

    It minimises `(|w|^2 + (b / intercept_scaling)^2) / 2 + C * sum(max(0, 1 - y * (X @ w + b)))`. With more than two
    classes each is set against the rest. Dense float32 and uint8 rows are used in place; others become float32.

    Parameters
    ----------
    C : float, default=1.0
        Cost of a margin violation.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for a class. With more than two classes it does so in that class's own problem, as in LIBLINEAR.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        The constant feature whose weight gives the intercept. Raise it to regularise the intercept less.
    tol : float, default=0.005
        The objective ends within this fraction of its minimum, which the duality gap proves.
    max_iter : int, default=1000
        The most work that coordinate descent may do, in passes over the data.
    random_state : int, RandomState or None, default=0
        Fixes the order in which rows are visited.
    n_jobs : int or None, default=None
        Threads, each of which takes a class at a time. None is all cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) for two classes, or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : int
        The most passes that a class took.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        tol: float = 0.005,
        max_iter: int = 1000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learns from a dense or sparse (n_samples, n_features) matrix."""
        settings = self._settings()
        X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False, **self._STORED)
        if sparse.issparse(X):
            rows = X.astype(np.float32)  # a copy, so the user's matrix stays as it is
            rows.check_format()
            rows.sum_duplicates()
        else:
            rows = [(X, np.arange(len(X), dtype=np.int64))]
        self.classes_, indices = encode_labels(y)
        prices = self.C * class_weights(self.class_weight, self.classes_, indices)
        is_binary = len(prices) == 2

        def fit_one(positive: int) -> tuple[Floats, float]:
            labels = np.where(indices == positive, 1, -1).astype(np.int8)
            costs = prices[positive], prices[0] if is_binary else self.C
            found = solve_rows(rows, labels, costs, **settings)
            if not found.converged:  # which a NaN or an infinity makes happen at once
                assert_all_finite(X, input_name="X")
            return self._polished(found, rows, labels, costs), found.passes

        problems = [1] if is_binary else range(len(prices))
        found, passes = zip(*thread_map(fit_one, problems, 1 if is_binary else self.n_jobs), strict=True)
        self.coef_, self.intercept_ = np.array(found)[:, :-1].copy(), np.array(found)[:, -1].copy()
        self.n_iter_ = min(int(np.ceil(max(passes))), self.max_iter)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Scores: (n_samples,) for two classes, where above zero means the second, or (n_samples, n_classes)."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        scores = linear_scores(X, self.coef_, self.intercept_)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return choose_classes(self.classes_, scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def linear_scores(X: Any, coef: Floats, intercept: Floats) -> Floats:
    """In float64, a few rows at a time, so that X is never converted whole."""
    step = X.shape[0] if sparse.issparse(X) else 1 + 100_000 // X.shape[1]
    return np.concatenate([X[start : start + step] @ coef.T + intercept for start in range(0, X.shape[0], step)])
