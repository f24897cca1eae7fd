"""The kernels of deep detectors, against plain NumPy. They need no network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from levan import _core
from levan.dpm.detection.placements import EVERYWHERE
from levan.images.boxes import iou

seeds = st.integers(0, 2**32 - 1)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def bin_weights(start, end, cells, samples=400):
    """The mean of each cell's interpolating triangle in each of six bins, by sampling."""
    places = start + (end - start) / 4 * (np.arange(-samples, 5 * samples) + 0.5) / samples
    triangles = (1 - np.abs(places[:, None] - np.arange(cells) - 0.5)).clip(0)
    return (triangles * ((places > 0) & (places < cells))[:, None]).reshape(6, samples, cells).mean(axis=1)


def pooled(values, window):
    down, across = bin_weights(*window[1::2], values.shape[0]), bin_weights(*window[::2], values.shape[1])
    return np.einsum("iy,jx,yxc->ijc", down, across, values)


def query(threshold=-np.inf, limit=10**6, latent=False, boxes=(), overlap=0.0, sizes=(0, np.inf)):
    return _core.Query(
        bounds=np.array([[threshold, threshold, *sizes]]),
        limit=limit,
        latent=latent,
        boxes=np.reshape(boxes, (-1, 4)),
        overlap=overlap,
        frame=EVERYWHERE,
        features=False,
    )


@given(seeds, st.integers(0, 15), st.integers(0, 40), st.integers(0, 150))
def test_multiply(seed, rows, depth, columns):
    rng = np.random.default_rng(seed)
    left, right = normal(rng, rows, depth), normal(rng, depth, columns)
    np.testing.assert_allclose(_core.multiply(left, right), left @ right, atol=1e-4)


@given(seeds, st.integers(0, 20), st.integers(0, 30), st.integers(1, 70), st.integers(1, 20))
def test_perceptron(seed, rows, depth, units, classes):
    rng = np.random.default_rng(seed)
    inputs, hidden, output = normal(rng, rows, depth), normal(rng, depth + 1, units), normal(rng, units + 1, classes)
    logits = (inputs @ hidden[:-1] + hidden[-1]).clip(0) @ output[:-1] + output[-1]
    expected = softmax(logits, axis=1) if rows else logits
    np.testing.assert_allclose(_core.perceptron(inputs, hidden, output), expected, atol=1e-4)


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.integers(1, 150))
def test_pooling_averages_the_interpolated_map(seed, rows, columns, channels):
    rng = np.random.default_rng(seed)
    values, corner = normal(rng, rows, columns, channels), rng.uniform(-2, 8, 2)
    window = np.r_[corner, corner + rng.uniform(0.3, 10, 2)]
    np.testing.assert_allclose(_core.pool_windows(values, window[None])[0], pooled(values, window), atol=0.01)


def every_window(rows, columns, heights, widths):
    """Each window and its place: the index of its height and width, and of its position among theirs."""

    def starts(cells, length):
        return np.linspace(0, cells - length, int(np.ceil((cells - length) / max(0.2 * length, 0.5))) + 1)

    return {
        (h, w, i, j): (x, y, x + width, y + height)
        for h, height in enumerate(heights)
        for w, width in enumerate(widths)
        for i, y in enumerate(starts(rows, height))
        for j, x in enumerate(starts(columns, width))
    }


@given(seeds, st.integers(1, 11), st.integers(1, 11), st.integers(1, 20), st.sampled_from(["all", "away", "latent"]))
def test_a_scan_gives_the_distinct_peaks_among_the_allowed_windows(seed, rows, columns, channels, kind):
    rng = np.random.default_rng(seed)
    heights, widths = np.sort(rng.uniform(0.3, 1, 3)) * rows, np.sort(rng.uniform(0.2, 1, 2)) * columns
    values, weights, biases = normal(rng, rows, columns, channels), normal(rng, 6, 6, channels), normal(rng, 3, 2)
    grid, cell = every_window(rows, columns, heights, widths), (3.0, 2.0)
    windows = np.array(list(grid.values()))
    scores = np.einsum("nijc,ijc->n", _core.pool_windows(values, windows), weights) + [biases[at[:2]] for at in grid]
    windows, box = windows * (cell * 2), windows[rng.integers(len(windows))] * (cell * 2)
    is_near = iou(windows, box)[:, 0] > 0.4
    allowed = {"all": np.ones(len(windows), bool), "away": ~is_near, "latent": is_near}[kind]

    rivals = dict(zip(grid, np.where(allowed, scores, -np.inf), strict=True))
    steps = [(0, 0, 0, 1), (0, 0, 0, -1), (0, 0, 1, 0), (0, 0, -1, 0)]
    is_peak = [all(rivals.get(tuple(np.add(at, step)), -np.inf) <= rivals[at] for step in steps) for at in grid]
    expected = []
    for index in np.argsort(-scores):
        if allowed[index] and is_peak[index] and scores[index] > -2:
            expected += [index] * (iou(windows[index], windows[expected]) <= 0.65).all().item()
    expected = expected[: 1 if kind == "latent" else 9]

    asked = query(-2, 9, kind == "latent", [] if kind == "all" else box, 0.4)
    found = _core.WindowScanner(rows, columns, heights, widths).scan(values, weights, biases, cell, asked, 0)
    np.testing.assert_allclose(found["scores"], scores[expected], atol=1e-3)
    np.testing.assert_allclose(found["windows"], windows[expected], atol=1e-9)


def test_a_scan_keeps_to_the_sizes():
    rng = np.random.default_rng(0)
    scanner, asked = _core.WindowScanner(9, 9, [1, 3, 9], [1, 3, 9]), query(sizes=(20, 40))
    found = scanner.scan(normal(rng, 9, 9, 2), normal(rng, 6, 6, 2), np.zeros((3, 3)), (10, 10), asked, 0)
    assert set((found["windows"][:, 2:] - found["windows"][:, :2]).max(axis=1).round()) == {30}


def test_what_does_not_fit_is_refused():
    values, weights, biases = np.zeros((4, 5, 2)), np.zeros((6, 6, 2)), np.zeros((1, 1))
    scanner = _core.WindowScanner(4, 5, [2], [2])
    for call in [
        lambda: _core.WindowScanner(4, 5, [4.5], [1]),
        lambda: _core.WindowScanner(4, 5, [np.nan], [1]),
        lambda: scanner.scan(values[1:], weights, biases, (1, 1), query(), 0),
        lambda: scanner.scan(values, weights[..., 1:], biases, (1, 1), query(), 0),
        lambda: scanner.scan(values, weights, biases, (1, 1), query(), 1),
        lambda: _core.pool_windows(values, [[0, 0, np.inf, 1]]),
        lambda: _core.multiply(np.zeros((2, 3)), np.zeros((2, 3))),
    ]:
        with pytest.raises(ValueError, match=r"must|cannot have|no such"):
            call()
    assert not _core.pool_windows(values + 1, [[3, 3, 1, 1], [-1e300, 0, -1e299, 1]]).any()
