"""The fast scan's kernels against plain NumPy. tests/test_targets.py repeats these on every instruction set."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import convolve, gaussian_filter, maximum_filter

import levan
from levan.dpm.detection import hog_scanning
from levan.dpm.detection.cascade import Bar, make_cascade, statistics
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model

seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(st.integers(24, 110), st.integers(24, 110))
BORDER = 16
OPEN, SHUT = Bar(-1e6, 0, 1e6), Bar(1e6, 0, 0)
EVERYWHERE = {"fine_bar": OPEN, "coarse_share": 1, "coarse_tolerance": 1e6}
EVERYWHERE |= {"seed_bar": OPEN, "climbing_bar": OPEN, "climbing_depth": 1e6}


def blotches(rng, shape):
    """In floats, which go through the exact pyramid."""
    return np.kron(rng.integers(0, 128, (40, 40, 3)), np.ones((5, 3, 1)))[: shape[0], : shape[1]].copy()


def component(rng, n_parts=0, part_shape=(6, 6), mean=0.0, stiffness=0.001):
    root, parts = rng.normal(0, 0.03, (*rng.integers(1, 10, 2), 32)), rng.normal(mean, 0.02, (n_parts, *part_shape, 32))
    costs = rng.uniform([0, -1, 0, -1], 1, (n_parts, 4)) * stiffness
    return Component(root, rng.normal(size=2), parts, rng.integers(-2, 9, (n_parts, 2)), costs)


def scan_with(model, image, interval, features=False, **fields):
    """A fast scan for which each cascade has these fields replaced."""
    hog_scanning.make_cascade = lambda *arguments: make_cascade(*arguments)._replace(**fields)
    try:
        return Scanner(model, fast=True).scan(image, interval, features=features, threads=2)
    finally:
        hog_scanning.make_cascade = make_cascade


def by_place(found):
    return {(model, *place): row for row, (model, place) in enumerate(zip(found.models, found.places, strict=True))}


@given(seeds, shapes, st.tuples(st.integers(2, 6), st.integers(2, 6)), st.sampled_from([0, 0.03]), st.booleans())
def test_expanding_everywhere_gives_the_exact_scores(seed, shape, part_shape, mean, extra_octave):
    """Weights of one sign make the 16-bit sums as large as they get."""
    rng = np.random.default_rng(seed)
    components = [component(rng, rng.choice([0, 2, 5]), part_shape, mean) for _ in range(3)]
    models = [Model("x", (one,), extra_octave=extra_octave, padding=(9, 9)) for one in components]
    image = blotches(rng, shape)
    exact = Scanner(models).scan(image, 2)
    fast = scan_with(models, image, 2, **EVERYWHERE)
    rows, expected = by_place(fast), by_place(exact)
    assert rows.keys() == expected.keys()
    order = [rows[place] for place in expected]
    assert_allclose(fast.scores[order], exact.scores, atol=0.06, rtol=0.02)
    assert np.mean(fast.shifts[order] == exact.shifts) > 0.85 if exact.shifts.size else True


def correlate(cells, weights, spacing=1):
    span = [(length - 1) * spacing + 1 for length in weights.shape[:2]]
    windows = sliding_window_view(cells, span, axis=(0, 1))[..., ::spacing, ::spacing]
    return np.tensordot(windows, weights, ([3, 4, 2], [0, 1, 2]))


def plain_projections(roots, parts):
    known, (rows, columns, _) = statistics(), roots.shape
    inputs = np.zeros((rows + 2 * BORDER, columns + 2 * BORDER, 64))
    inputs[..., 63] = 1
    pooled = parts[1 : 2 * rows + 1, 1 : 2 * columns + 1].reshape(rows, 2, columns, 2, 32).mean(axis=(1, 3))
    inputs[BORDER:-BORDER, BORDER:-BORDER] = np.dstack([roots, pooled])
    inputs[..., 31] = (inputs[..., 32:] ** 2).sum(axis=2)
    cells = np.rint((inputs - known["mean"]) @ known["cell_encoder"]).clip(-64, 63)
    return cells, np.rint(correlate(cells, known["patch_encoder"].transpose(1, 2, 3, 0))).clip(-64, 63)


@given(seeds, shapes, st.sampled_from([1, 5, 19]), st.floats(-0.5, 0.5))
def test_the_prefilter_passes_the_peaks_of_the_estimates(seed, shape, count, bar):
    rng = np.random.default_rng(seed)
    models, image = [Model("x", (component(rng),), padding=(12, 12)) for _ in range(count)], blotches(rng, shape)
    bars = {
        "fine_bar": Bar(bar, 0, 1e6),
        "coarse_share": 0.5,
        "coarse_slack": 0.1,
        "coarse_tolerance": 0,
        "peak_slack": 0,
    }
    found = scan_with(models, image, 1, **bars, seed_bar=OPEN, climbing_bar=SHUT)
    levels = levan.hog_pyramid(image.astype("u1"), interval=1).levels
    for octave in range(1, len(levels)):
        cells, patches = plain_projections(levels[octave], levels[octave - 1])
        for index, model in enumerate(models):
            cascade, size = make_cascade(model.components[0], model), np.array(model.components[0].root.shape[:2])
            # Windows are tried with their centres up to one cell outside.
            corner, span = -1 - size // 2, np.add(levels[octave].shape[:2], 2)
            fine, coarse = (
                responses[tuple(map(slice, start, start + span))]
                for responses, start in [
                    (correlate(cells, cascade.fine), BORDER + corner - 1),
                    (correlate(patches, cascade.coarse, 3), BORDER + corner - (size % 3 > 0)),
                ]
            )
            passed = np.zeros(span, bool)
            passed[tuple((found.places[(found.models == index) & (found.places[:, 0] == octave), 2:] - corner).T)] = 1
            small, large = 4 * np.linalg.norm(cascade.fine), 10 * np.linalg.norm(cascade.coarse)
            others = maximum_filter(fine, footprint=np.arange(9).reshape(3, 3) != 4, mode="constant", cval=-9)
            is_tried = (np.indices(span).sum(axis=0) + (corner - (size % 3 > 0)).sum()) % 2 == 0
            starts = is_tried & (fine > bar + small) & (coarse > bar / 2 - 0.1 + large)
            diagonal = maximum_filter(coarse, footprint=np.outer([1, 0, 1], [1, 0, 1]), mode="constant", cval=9)
            starts &= coarse > diagonal + large / 4
            assert passed[starts & (fine > others + small)].all()
            # Peaks that touch, as ties do, are scored as one rectangle of up to 3x4 windows.
            deserved = passed & (fine > bar - small)
            assert (convolve(deserved * 1, np.ones((5, 7), int), mode="constant")[passed & ~deserved] > 1).all()
            assert (coarse[is_tried] > bar / 2 - 0.1 - large).any() or not passed.any()


@given(seeds, shapes, st.integers(1, 3), st.booleans(), st.sampled_from([10, 255]))
def test_the_pyramid_in_bytes_is_the_exact_one_rounded(seed, shape, interval, extra_octave, contrast):
    """The features under a root of one cell, and under a part that cannot move, show every cell of every level."""
    noise = gaussian_filter(np.random.default_rng(seed).random((*shape, 3)), (1, 1, 0))
    image = np.rint((noise - noise.min()) / np.ptp(noise) * contrast).astype("u1")
    probe = Component(np.zeros((1, 1, 32)), np.zeros(1), np.zeros((1, 2, 2, 32)), [[0, 0]], [[9, 0, 9, 0]])
    models = [Model("x", (probe,), extra_octave=extra_octave, padding=(0, 0))]
    fast = scan_with(models, image, interval, features=True, **EVERYWHERE)
    exact = Scanner(models).scan(image, interval, threshold=-1, features=True)
    assert_array_equal(fast.places, exact.places)
    errors = fast.features.astype(int) - exact.features
    assert abs(errors.mean()) < 0.2
    assert abs(errors).mean() < (1.5 if contrast == 10 else 0.6)


@pytest.mark.parametrize("colour", [1, 200, 255])
def test_a_flat_image_has_no_features_at_any_scale(colour):
    models = [Model("x", (Component(np.zeros((1, 1, 32))),), extra_octave=True, padding=(0, 0))]
    found = scan_with(models, np.full((97, 131, 3), colour, "u1"), 5, features=True, **EVERYWHERE)
    assert len(found) and not found.features[:, :31].any()


@given(seeds, st.floats(0.01, 1))
def test_stiff_parts_leave_out_only_moves_that_do_not_pay(seed, stiffness):
    rng = np.random.default_rng(seed)
    one = component(rng, 4, stiffness=stiffness)
    models, image = [Model("x", (replace(one, anchors=one.anchors % 3),), padding=(9, 9))], blotches(rng, (70, 70))
    exact = Scanner(models).scan(image, 1)
    fast = scan_with(models, image, 1, **EVERYWHERE)
    rows = by_place(exact)
    errors = fast.scores - exact.scores[[rows[place] for place in by_place(fast)]]
    assert errors.max() < 0.05
    assert np.median(errors) > -0.03


@given(seeds, st.floats(0.3, 0.8))
def test_latent_queries_and_features_agree_with_the_exact_scan(seed, overlap):
    rng = np.random.default_rng(seed)
    models, image = (
        [Model("x", (component(rng, 2), component(rng, 3)), padding=(9, 9))],
        blotches(rng, (90, 100)).astype("u1"),
    )
    boxes = rng.uniform([0, 0, 50, 50], [30, 30, 100, 90])
    query = {"latent": True, "boxes": boxes, "overlap": overlap, "frame": (0, 0, 100, 90), "features": True}
    exact, fast = (Scanner(models, fast).scan(image, 3, **query) for fast in (False, True))
    exact, fast = (found[np.argsort(found.components)] for found in (exact, fast))
    assert fast.components.tolist() == exact.components.tolist()
    assert_allclose(fast.scores, exact.scores, atol=0.04)
    same = (fast.places == exact.places).all(axis=1) & (fast.shifts == exact.shifts).all(axis=(1, 2))
    assert (fast.features[same] == exact.features[same]).all()
