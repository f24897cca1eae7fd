import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import levan
from levan.svm import linear
from levan.svm.solver import solve_gram

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def liblinear(X, y, **settings):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LinearSVC(loss="hinge", max_iter=20_000, random_state=0, **settings).fit(X, y)


def objective(model, X, signs, costs, row=0):
    w, b = model.coef_[row], np.ravel(model.intercept_)[row]
    return (w @ w + (b / model.intercept_scaling) ** 2) / 2 + np.sum(costs * (1 - signs * (X @ w + b)).clip(0))


@pytest.fixture
def descent_alone(monkeypatch):
    monkeypatch.setattr(linear, "is_affordable", lambda n, d: False)


@given(
    d=st.sampled_from([1, 7, 64, 131]),
    form=st.sampled_from([np.float32, np.float64, np.uint8, sparse.csr_array, sparse.coo_matrix, np.asfortranarray]),
    C=st.sampled_from([1e-4, 0.01, 1.0]),
    bias=st.sampled_from([0, 1, 5]),
    seed=st.integers(0, 99),
)
def test_kernel_objective_matches_liblinear(d, form, C, bias, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (80, d)).astype(float)
    signs = np.where((X - 1) @ rng.normal(size=d) + rng.normal(size=80) > 0, 1, -1)
    settings = {"C": C, "fit_intercept": bias > 0, "intercept_scaling": bias or 1, "class_weight": {1: 2, -1: 0.5}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear, "is_affordable", lambda n, d: False)
        ours = levan.LinearSVM(max_iter=20_000, **settings).fit(form(X), signs)
    costs = C * np.where(signs > 0, 2, 0.5)
    assert objective(ours, X, signs, costs) <= 1.006 * objective(liblinear(X, signs, **settings), X, signs, costs)
    np.testing.assert_allclose(ours.decision_function(form(X)), X @ ours.coef_[0] + ours.intercept_, atol=1e-9)


def test_kernel_gram_gives_the_same_optimum_and_scores_held_out_rows():
    X, y = make_classification(90, 20, random_state=0)
    signs, costs = 2 * y - 1, np.r_[np.ones(70), np.zeros(20)]
    found = solve_gram((X @ X.T + 1).astype(np.float32), signs, costs, None, 1e-3)
    assert found.primal == pytest.approx(objective(liblinear(X[:70], y[:70]), X, signs, costs), rel=0.002)
    np.testing.assert_allclose(found.scores, (X @ X.T + 1) @ (found.duals * signs), atol=1e-3)


def test_data_far_from_the_origin_takes_few_passes(descent_alone):
    X, y = make_classification(500, 30, random_state=1)
    assert levan.LinearSVM(0.1).fit(X + 20, y).n_iter_ < 300


@pytest.mark.parametrize(("scale", "C"), [(1, 1.0), (1, 1e4), (1e6, 1.0), (1e20, 1e-30)])
def test_ill_scaled_data_is_solved(scale, C):
    X, y = load_breast_cancer(return_X_y=True)  # its columns range from 0.001 to 4,000
    X, signs = (X * scale).astype(np.float32).astype(float), 2 * y - 1
    ours = levan.LinearSVM(C).fit(X, y)
    # The weights of least loss are feasible too, and LIBLINEAR does not converge here.
    margins = np.c_[signs[:, None] * X / scale, signs, np.eye(len(y))]
    bounds = [(-10, 10)] * 31 + [(0, None)] * len(y)
    point = linprog(np.r_[np.zeros(31), np.ones(len(y))], -margins, -np.ones(len(y)), bounds=bounds).x
    rival = (np.sum((point[:30] / scale) ** 2) + point[30] ** 2) / 2 + C * point[31:].sum()
    assert objective(ours, X, signs, C) <= 1.006 * rival
    assert ours.score(X, y) > 0.95


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [1, 2, 299])
def test_one_value_that_is_not_finite_is_refused(value, row):
    X, y = make_classification(300, 70, random_state=0)
    X[row, 5] = value
    for fit, data in (
        (levan.LinearSVM().fit, X),
        (levan.LinearSVM().fit, sparse.csr_array(X)),
        (levan.MiSVM().fit, X[:, None]),
    ):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            fit(data, y)


def test_an_unfinished_fit_warns(descent_alone):
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        levan.LinearSVM(max_iter=3).fit(*load_breast_cancer(return_X_y=True))


def test_several_classes_are_weighted_as_in_liblinear_on_any_number_of_threads():
    X, y = load_digits(n_class=4, return_X_y=True)
    X, names, weights = StandardScaler().fit_transform(X), np.array(list("abcd"))[y], {"a": 9, "c": 0.1}
    ours = levan.LinearSVM(0.01, class_weight=weights, n_jobs=1).fit(X, names)
    theirs = liblinear(X, names, C=0.01, class_weight=weights)
    for row, name in enumerate("abcd"):
        problem = X, np.where(names == name, 1, -1), 0.01 * np.where(names == name, weights.get(name, 1), 1), row
        assert objective(ours, *problem) == pytest.approx(objective(theirs, *problem), rel=0.006)
    assert np.array_equal(clone(ours).set_params(n_jobs=3).fit(X, names).coef_, ours.coef_)


def test_scikit_learn_checks():
    check_estimator(levan.LinearSVM(), on_skip=None)


@pytest.mark.parametrize(
    "setting", [{"C": 0}, {"C": np.nan}, {"tol": -1}, {"max_iter": 1.5}, {"class_weight": {0: -1}}]
)
def test_wrong_settings_are_refused(setting):
    with pytest.raises(levan.InputError, match="must be"):
        levan.LinearSVM(**setting).fit([[0], [1]], [0, 1])


def planted_bags(seed, n=40):
    """Half of the bags hold two instances from a cluster of their own, in their first rows."""
    rng = np.random.default_rng(seed)
    bags, y = [rng.normal(size=(rng.integers(3, 7), 9)) for _ in range(n)], rng.permutation(np.arange(n) % 2)
    for bag, label in zip(bags, y, strict=True):
        bag[:2, :3] += 5 * label
    return bags, y


def test_misvm_finds_the_planted_instances():
    (bags, y), names = planted_bags(0), np.array(["no", "yes"])
    model = levan.MiSVM().fit(bags, names[y])
    truth = [names[label * (np.arange(len(bag)) < 2)] for bag, label in zip(bags, y, strict=True)]
    assert np.mean(np.concatenate(model.instance_labels_) == np.concatenate(truth)) > 0.97
    np.testing.assert_allclose(*map(np.concatenate, [model.instance_scores_, model.instance_scores(bags)]), atol=1e-4)
    others, labels = planted_bags(1)
    assert pickle.loads(pickle.dumps(model)).score(others, names[labels]) > 0.9
    assert [("yes" in each) for each in model.instance_labels(others)] == list(model.decision_function(others) > 0)


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
@pytest.mark.parametrize("rounds", [1, 2, 5])
def test_kernel_misvm_is_the_loop_around_liblinear(class_weight, rounds, descent_alone):
    bags, y = planted_bags(2)
    X, labels = np.concatenate(bags), np.repeat(y, [len(bag) for bag in bags])
    for _ in range(rounds):
        theirs = liblinear(X, labels, C=0.1, class_weight=class_weight, tol=1e-7)
        scores = [theirs.decision_function(bag) for bag in bags]
        labels = np.concatenate([label * ((s > 0) | (s == s.max())) for s, label in zip(scores, y, strict=True)])
    ours = levan.MiSVM(0.1, n_rounds=rounds, class_weight=class_weight, tol=1e-5, max_iter=10**5).fit(bags, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=0.01)
    assert np.array_equal(np.concatenate(ours.instance_labels_), labels)


def test_misvm_in_a_grid_search():
    assert GridSearchCV(levan.MiSVM(), {"C": [1e-9, 1.0]}, cv=2).fit(*planted_bags(3)).best_params_ == {"C": 1.0}


def test_identical_instances_leave_each_positive_bag_one_positive():
    model = levan.MiSVM().fit(np.ones((6, 4, 3), np.uint8), [1, 1, -1, -1, -1, -1])
    assert [(labels == 1).sum() for labels in model.instance_labels_] == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("bags", "y", "message"),
    [
        ([], [], "no bags"),
        ([[[1]], [[2]]], [1, 1], "two or more classes"),
        ([[[1]], [[2]], [[3]]], [0, 1, 2], "Only binary"),
        ([[[1]], np.zeros((0, 1))], [0, 1], "bag 1 is empty"),
        ([[[1]], [[1, 2]]], [0, 1], "bag 1 has 2 features"),
        ([[1, 2], [3, 4]], [0, 1], "bag 0 must be a 2-D array"),
        ([[[1]], [[np.nan]]], [0, 1], "bag 1 must hold finite numbers"),
        ([[[1]], [[2]]], [0, 1, 1], "2 bags and 3 labels"),
    ],
)
def test_wrong_bags_are_named(bags, y, message):
    with pytest.raises(levan.InputError, match=message):
        levan.MiSVM().fit(bags, y)


def test_misvm_must_be_fitted():
    with pytest.raises(NotFittedError):
        levan.MiSVM().predict([[[1]]])
