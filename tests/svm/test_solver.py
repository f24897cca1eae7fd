import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import minimize

from levan.errors import InputError
from levan.svm.solver import Block, solve


def random_block(rng, n, d, e):
    lower = rng.choice([-np.inf, 0.05, -0.1], e).astype(np.float32)
    return Block(rng.integers(0, 256, (n, d), np.uint8), rng.normal(size=(n, e)).astype(np.float32), lower)


def dense(blocks):
    features = block_diag(*[np.c_[block.codes / 255, block.extras] for block in blocks])
    return features, np.concatenate([np.r_[np.full(block.codes.shape[1], -np.inf), block.lower] for block in blocks])


def general_optimum(features, lower, labels, groups, costs):
    """The primal as a quadratic programme over the weights and one slack a group."""
    d = len(lower)
    margins = np.c_[labels[:, None] * features, np.eye(len(costs))[groups]]
    found = minimize(
        lambda z: (z[:d] @ z[:d] / 2 + costs @ z[d:], np.r_[z[:d], costs]),
        np.r_[np.maximum(lower, 0), np.full(len(costs), 2.0)],
        jac=True,
        method="SLSQP",
        bounds=[(bound, None) for bound in np.r_[lower, np.zeros(len(costs))]],
        constraints={"type": "ineq", "fun": lambda z: margins @ z - 1, "jac": lambda z: margins},
        options={"ftol": 1e-11, "maxiter": 500},
    )
    return found.fun, found.x[:d]


shapes = st.lists(st.tuples(st.integers(0, 12), st.sampled_from([0, 1, 7, 19, 67]), st.integers(0, 4)), max_size=2)


@given(shapes=shapes, n_groups=st.integers(1, 30), seed=st.integers(0, 999), warm=st.booleans())
def test_kernel_optimum_matches_a_general_solver(shapes, n_groups, seed, warm):
    rng = np.random.default_rng(seed)
    blocks = [random_block(rng, *shape) for shape in [(9, 5, 2), *shapes]]
    features, lower = dense(blocks)
    n = len(features)
    labels, groups, costs = rng.choice([-1, 1], n), rng.integers(0, n_groups, n), rng.choice([0.02, 1.0], n_groups)
    start = rng.normal(size=n) if warm else None

    found = solve(
        blocks, labels, costs=costs[groups], groups=groups * 7 - 3, duals=start, tolerance=1e-5, max_epochs=10**5
    )

    optimum, weights = general_optimum(features, lower, labels, groups, costs)
    assert found.converged
    assert (found.primal, found.dual) == pytest.approx((optimum, optimum), rel=1e-4)
    assert np.concatenate(found.weights) == pytest.approx(weights, abs=0.02)
    assert (np.concatenate(found.weights) >= lower).all()
    assert (found.duals >= 0).all()
    assert (np.bincount(groups, found.duals, n_groups) <= costs * (1 + 1e-9)).all()


@given(d=st.integers(0, 300), e=st.integers(0, 150), seed=st.integers(0, 999))
def test_kernel_outputs_agree_with_numpy(d, e, seed):
    rng = np.random.default_rng(seed)
    blocks = [random_block(rng, 40, d, e)]
    features, lower = dense(blocks)
    labels = rng.choice([-1, 1], 40)

    found = solve(blocks, labels, costs=0.1)

    sums = (found.duals * labels) @ features
    weights = np.maximum(sums, lower)
    assert found.weights[0] == pytest.approx(weights, abs=1e-5)
    assert found.scores == pytest.approx(features @ weights, abs=1e-3)
    assert found.dual == pytest.approx(found.duals.sum() - weights @ sums + weights @ weights / 2, rel=1e-3)
    assert found.primal - found.dual <= 0.01 * found.primal


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    return [random_block(rng, 2000, 200, 3)], rng.choice([-1, 1], 2000)


def test_a_warm_start_at_the_solution_has_nothing_to_do(noisy):
    cold = solve(*noisy, costs=0.01, tolerance=0.001)
    before = cold.duals.copy()
    assert cold.epochs > 0
    assert solve(*noisy, costs=0.01, duals=cold.duals).epochs == 0
    solve(*noisy, costs=0.001, duals=cold.duals)
    assert (cold.duals == before).all()


def test_the_seed_fixes_the_result(noisy):
    first, again, other = (solve(*noisy, costs=0.01, seed=seed).weights[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_running_out_of_epochs_is_reported(noisy):
    found = solve(*noisy, costs=10, max_epochs=2)
    assert (found.epochs, found.converged) == (2, False)


def test_ctrl_c_stops_it_and_other_threads_run_meanwhile(noisy):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solve(*noisy, costs=1000, tolerance=0, max_epochs=2**31 - 1)


def test_no_examples_leave_the_weights_at_their_bounds():
    block = Block(np.zeros((0, 2), np.uint8), np.zeros((0, 2), np.float32), np.array([0.5, -1]))
    found = solve([block], [], costs=1)
    assert found.converged
    assert found.weights[0].tolist() == [0, 0, 0.5, 0]


def test_identical_examples_with_both_labels():
    block = Block(np.full((4, 3), 200, np.uint8), np.zeros((4, 0), np.float32), np.zeros(0))
    assert solve([block], [1, 1, -1, -1], costs=1, groups=[0, 0, 1, 1]).primal == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": [1, 0]}, "labels must be"),
        ({"labels": [1]}, "each of 2 examples"),
        ({"costs": -1}, "negative"),
        ({"costs": [1, 2], "groups": [5, 5]}, "throughout a group"),
        ({"duals": [0, np.nan]}, "finite"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        solve([random_block(np.random.default_rng(0), 2, 3, 1)], **{"labels": [1, -1], "costs": 1} | options)


def test_bad_blocks_are_named():
    codes, extras = np.zeros((2, 4), np.uint8), np.zeros((2, 1), np.float32)
    for arrays, cause in [
        ((codes / 1, extras, [0]), "uint8"),
        ((codes[:, ::2], extras, [0]), "contiguous"),
        ((codes, extras[:1], [0]), "shapes"),
        ((codes, extras * np.nan, [0]), "finite"),
    ]:
        with pytest.raises(InputError, match=cause):
            Block(*arrays)
