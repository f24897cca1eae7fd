"""The SVMs on odd shapes, layouts, values and settings: finite weights, or scikit-learn's kind of refusal."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import levan

from .damage import generators, pick, rarely, spoiled

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:sklearn")


def odd_rows(rng, n_rows, width, kind):
    values = rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < pick(rng, [1, 1, 0.2, 0]))
    return (np.abs(values) * 60).clip(0, 255).astype(np.uint8) if kind == "bytes" else values * kind


def settings(rng):
    choices = {
        "C": [1, 1, 1e-9, 1e9],
        "class_weight": [None, "balanced", {0: 0}, {1: 1e30}],
        "fit_intercept": [True, False],
        "intercept_scaling": [1, 1e-3, 1e3],
        "tol": [0.005, 1e-12, 5],
        "max_iter": [1, 30],
    }
    return {name: rarely(rng, pick(rng, own)) for name, own in choices.items()}


def check(estimator, X, y):
    with suppress(ValueError):
        scores = estimator.fit(X, y).decision_function(X)
        assert np.isfinite(estimator.coef_).all() and np.isfinite(estimator.intercept_).all() and len(scores) == len(y)


KINDS = ["bytes", "bytes", 1, 1, 1, 1e-30, 1e15, 1e30]


@given(generators)
def test_linear_svm(rng):
    X = odd_rows(rng, rng.integers(1, 40), pick(rng, [1, 2, rng.integers(1, 140)]), pick(rng, KINDS))
    form = pick(rng, [None, None, sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
    y = rng.integers(0, pick(rng, [2, 2, 4]), len(X))
    check(levan.LinearSVM(n_jobs=pick(rng, [1, 2]), **settings(rng)), form(X) if form else spoiled(rng, X), y)


@given(generators)
def test_mi_svm(rng):
    width, kinds = pick(rng, [1, 2, rng.integers(1, 140)]), [pick(rng, KINDS), pick(rng, KINDS)][: rng.integers(1, 3)]
    bags = [odd_rows(rng, rng.integers(1, 9), width, pick(rng, kinds)) for _ in range(rng.integers(2, 9))]
    bags[0] = spoiled(rng, bags[0])
    check(levan.MiSVM(n_rounds=pick(rng, [1, 5]), **settings(rng)), bags, rng.integers(0, 2, len(bags)))
