"""`MiSVM`."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, column_or_1d

from levan.arrays import Floats
from levan.checks import check_positive
from levan.errors import InputError
from levan.svm._solver import relabel
from levan.svm.linear import (
    HingeModel,
    choose_classes,
    class_weights,
    encode_labels,
    linear_scores,
)
from levan.svm.solver import solve_rows


class MiSVM(HingeModel):
    """Linear SVM for labels that describe bags of instances.

    A bag is an (n_instances, n_features) array. It is positive, the second of the two classes, if any of its instances
    is. Training starts with every instance labelled as its bag, and alternates between fitting the SVM and relabelling
    the instances of positive bags, each of which keeps at least one positive.

    Parameters
    ----------
    C : float, default=1.0
        Cost of a margin violation. Lower it when the labels are noisy.
    n_rounds : int, default=5
        The most SVMs to fit. Training ends sooner if no label changes.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for the instances that have that label at the time. "balanced" counts them anew in each round.
    fit_intercept, intercept_scaling, tol, max_iter, random_state
        As for `LinearSVM`, in each round.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    coef_ : ndarray of shape (1, n_features)
    intercept_ : ndarray of shape (1,)
        They score one instance.
    instance_scores_, instance_labels_ : list of ndarray
        For each training bag, the final score of each instance, and the class that relabelling gives it.
    n_rounds_ : int
    n_iter_ : int
        Passes over the instances, in all rounds.

    References
    ----------
    Andrews, Tsochantaridis and Hofmann, NIPS 2002.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        n_rounds: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        tol: float = 0.005,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.n_rounds = n_rounds
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike) -> Self:
        """Learns from bags and one label for each. Bags of float32, or all of uint8, are used in place."""
        settings = self._settings()
        check_positive(self, Integral, "n_rounds")
        bags, given = _checked_bags(X, None), column_or_1d(y, warn=True)
        if len(given) != len(bags):
            raise InputError(f"got {len(bags)} bags and {len(given)} labels")
        classes, kinds = encode_labels(given)
        if len(classes) > 2:
            raise InputError(f"Only binary classification is supported, got {len(classes)} classes")
        order = np.argsort(-kinds, kind="stable")  # positive bags first
        sizes = np.array([len(bags[i]) for i in order], np.int64)
        starts, indices = np.r_[0, np.cumsum(sizes)], np.repeat(kinds[order], sizes)
        is_balanced = self.class_weight == "balanced"
        negative, positive = self.C * class_weights(None if is_balanced else self.class_weight, classes, indices)
        dtype = np.uint8 if all(bag.dtype == np.uint8 for bag in bags) else np.float32
        rows = [(np.ascontiguousarray(bags[i], dtype), np.arange(len(bags[i]), dtype=np.int64)) for i in order]
        labels, positive_starts = (2 * indices - 1).astype(np.int8), starts[: kinds.sum() + 1]
        settings |= {"bag_starts": positive_starts, "rounds": self.n_rounds, "is_balanced": is_balanced}
        found = solve_rows(rows, labels, (positive, negative), **settings)
        if not found.converged:  # which a NaN or an infinity makes happen at once
            _check_finite(bags)
        negative, positive = self.C * class_weights(self.class_weight, classes, (labels > 0).astype(int))
        weights = self._polished(found, rows, labels, (positive, negative))

        self.classes_, self.n_features_in_ = classes, bags[0].shape[1]
        self.coef_, self.intercept_ = weights[None, :-1], weights[-1:]
        self.n_rounds_, self.n_iter_ = found.rounds, int(np.ceil(found.passes))
        scores = found.scores if found.converged else np.concatenate(self.instance_scores(bags[i] for i in order))
        relabel(positive_starts, scores.astype(np.float32), labels)
        spans = [slice(starts[place], starts[place + 1]) for place in np.argsort(order)]
        self.instance_scores_ = [scores[span].astype(np.float64) for span in spans]
        self.instance_labels_ = [choose_classes(classes, labels[span].astype(float)) for span in spans]
        return self

    def instance_scores(self, X: Iterable[ArrayLike]) -> list[Floats]:
        """For each bag, the score of each instance. The highest is the bag's."""
        check_is_fitted(self)
        _check_finite(bags := _checked_bags(X, self.n_features_in_))
        return [linear_scores(bag, self.coef_, self.intercept_)[:, 0] for bag in bags]

    def instance_labels(self, X: Iterable[ArrayLike]) -> list[NDArray[Any]]:
        """For each bag, the class of each instance by the sign of its score."""
        return [choose_classes(self.classes_, scores) for scores in self.instance_scores(X)]

    def decision_function(self, X: Iterable[ArrayLike]) -> Floats:
        """The score of each bag; above zero means the second class."""
        return np.array([scores.max() for scores in self.instance_scores(X)])

    def predict(self, X: Iterable[ArrayLike]) -> NDArray[Any]:
        scores = self.decision_function(X)
        return choose_classes(self.classes_, scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.classifier_tags.multi_class = False
        return tags


def _checked_bags(bags: Iterable[Any], width: int | None) -> list[NDArray[Any]]:
    checked = []
    for index, given in enumerate(bags):
        bag = given.toarray() if sparse.issparse(given) else np.asarray(given)
        if bag.ndim != 2 or not bag.size:
            cause = "must be a 2-D array with a row for each instance" if bag.size else "is empty"
            raise InputError(f"bag {index} {cause}: it has shape {bag.shape}")
        if bag.dtype.kind not in "biufO":
            raise InputError(f"bag {index} must hold real numbers, got {bag.dtype}")
        if bag.shape[1] != (width := width or bag.shape[1]):
            raise InputError(f"bag {index} has {bag.shape[1]} features, but {width} are expected")
        with np.errstate(over="ignore"):
            checked.append(bag if bag.dtype == np.uint8 else bag.astype(np.float32, copy=False))
    if not checked:
        raise InputError("there are no bags")
    return checked


def _check_finite(bags: list[NDArray[Any]]) -> None:
    for index, bag in enumerate(bags):
        if not np.isfinite(bag).all():
            raise InputError(f"bag {index} must hold finite numbers, but has a NaN or an infinity")
