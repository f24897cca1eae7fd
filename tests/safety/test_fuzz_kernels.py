"""The public kernels on odd shapes, layouts, values and options: a sound result, or a refusal in one line."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_equal

import levan
from levan import _core
from levan.codebook.bags import choose_patches
from levan.codebook.matching import Centres, QuantisedLinear
from levan.codebook.patches import LENGTH, working_image
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model
from levan.images.loading import load_image

from .damage import attempt, generators, pick, rarely, relaid, spoiled, unaligned

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def length(rng, most):
    """Short ones are as likely as long ones, and so are those beside a multiple of a vector's width."""
    return int(
        min(
            most,
            pick(rng, [most ** rng.random(), rng.integers(1, most + 1), 2 ** rng.integers(1, 8) + rng.integers(-1, 2)]),
        )
    )


def odd_image(rng, most=130):
    rows, columns = rng.permutation(pick(rng, [[length(rng, most), length(rng, most)]] * 9 + [[length(rng, 9), 1500]]))
    shape = (rows, columns, *pick(rng, [[3], [3], [3], [], [4]]))
    noise = rng.integers(0, 256, shape, np.uint8)
    return relaid(rng, pick(rng, [noise, noise, noise // 128 * 255, np.full(shape, 255, np.uint8)]))


def odd_weights(rng, *shape):
    scale = pick(rng, [0.03] * 12 + [0, 1e-38, 1e-12, 100, 1e12])
    return scale * pick(rng, [rng.uniform(-1, 1, shape)] * 4 + [np.ones(shape), -np.ones(shape)])


def odd_model(rng, label="thing"):
    part, extra_octave = rng.integers(1, 7, 2), rng.random() < 0.2

    def component():
        n_parts, root = pick(rng, [0, 1, 2, 8, length(rng, 32)]), [length(rng, pick(rng, [8] * 9 + [60])) for _ in "yx"]
        anchors = rng.integers(*pick(rng, [(0, 2 * min(root))] * 4 + [(-9, 30), (-120, 121)]), (n_parts, 2))
        filters = odd_weights(rng, *root, 32), odd_weights(rng, 2), odd_weights(rng, n_parts, *part, 32)
        costs = pick(rng, [np.tile([0.05, 0], (n_parts, 2)), odd_weights(rng, n_parts, 4)])
        return Component(*filters, anchors, costs, pick(rng, [None, odd_weights(rng, 4, 2 * n_parts + 3)]))

    return Model(
        label,
        tuple(component() for _ in range(pick(rng, [1, 1, 1, 2, 2, 3, 3, 17]))),
        cell_size=pick(rng, [8, 8, 8, 4, 32, 12 if extra_octave else 6]),
        interval=pick(rng, [1, 2, 3]),
        extra_octave=extra_octave,
        padding=pick(rng, [None, None, (0, 0), (length(rng, 60), length(rng, 60))]),
        voting=rng.random() < 0.5,
        calibration=pick(rng, [None, (4, 1), (1e12, -1e12), (1e-30, 0)]),
    )


@given(generators)
def test_hog(rng):
    features = attempt(levan.hog, rarely(rng, odd_image(rng)), rarely(rng, length(rng, 40)))
    assert features is None or (features.shape[2] == 32 and ((features >= 0) & (features < 1)).all())


@given(generators)
def test_hog_pyramid(rng):
    sizes = rarely(rng, 2 * length(rng, 16) + 2), rarely(rng, length(rng, 40))
    options = {"extra_octave": rng.random() < 0.3, "padding": (0, length(rng, 9)), "n_jobs": length(rng, 3)}
    if pyramid := attempt(levan.hog_pyramid, odd_image(rng), *sizes, **{k: rarely(rng, v) for k, v in options.items()}):
        assert len(pyramid.levels) == len(pyramid.scales) and (np.diff(pyramid.scales) < 0).all()
        assert all(((level >= 0) & (level <= 1)).all() for level in pyramid.levels)


@given(generators)
def test_correlate(rng):
    features = odd_weights(rng, length(rng, 50), length(rng, 50), 32)
    filters = odd_weights(rng, *pick(rng, [[], [0], [length(rng, 40)]]), length(rng, 14), length(rng, 14), 32)
    features, filters = spoiled(rng, features), spoiled(rng, filters)
    if (responses := attempt(levan.correlate, features, filters)) is not None:
        valid = np.subtract(features.shape[:2], filters.shape[-3:-1]) + 1
        assert responses.shape == (*filters.shape[:-3], *valid.clip(0))


@given(generators)
def test_distance_transform(rng):
    scores = odd_weights(rng, length(rng, 70), length(rng, 70))
    scores[rng.random(scores.shape) < pick(rng, [0, 0.5, 1])] = -np.inf
    if found := attempt(levan.distance_transform, spoiled(rng, scores), spoiled(rng, odd_weights(rng, 4))):
        for places, anchors, size in zip(found[1:], np.indices(found.scores.shape), found.scores.shape, strict=True):
            assert ((places >= 0) & (places < size) & (np.abs(places - anchors) <= 4)).all()


@pytest.mark.parametrize("fast", [False, True], ids=["exact", "fast"])
@given(generators)
def test_detect(fast, rng):
    detector = levan.Detector([odd_model(rng, pick(rng, "ab")) for _ in range(pick(rng, [1, 1, 2]))])
    choices = {
        "threshold": [None, None, -1, 0.5, -np.inf],
        "max_detections": [None, None, 0, 3],
        "overlap": [0.5, 0.5, None, 0, 1],
        "predict_boxes": [True, False],
        "interval": [None] * 9 + [11],
        "min_size": [None, None, None, 1, 20, 70],
        "max_size": [None, None, 100],
    }
    image, options = odd_image(rng, 90), {name: rarely(rng, pick(rng, own)) for name, own in choices.items()}
    if (found := attempt(detector.detect, image, fast=fast, n_jobs=1, **options)) is not None:
        assert np.isfinite(found.scores).all() and (np.diff(found.scores) <= 0).all()
        assert ((found.boxes >= 0) & (found.boxes <= found.image_size * 2)).all()
        if rng.random() < 0.2:
            assert_equal(detector.detect(image, fast=fast, n_jobs=3, **options).boxes, found.boxes)


@pytest.mark.parametrize("fast", [False, True], ids=["exact", "fast"])
@given(generators)
def test_the_queries_of_training(fast, rng):
    model, image = odd_model(rng), rng.integers(0, 256, (length(rng, 90), length(rng, 90), 3), np.uint8)
    boxes = np.sort(rng.uniform(-20, 100, (pick(rng, [0, 1, 1, 1, 2, 3]), 2, 2)), axis=1).reshape(-1, 4)
    query = {
        "latent": len(boxes) == 1,
        "boxes": boxes,
        "overlap": pick(rng, [0, 0.3, 0.7]),
        "limit": length(rng, 50),
    }
    found = Scanner([model], fast).scan(
        image, model.interval, frame=(0, 0, *image.shape[1::-1]), features=True, **query
    )
    assert len(found) <= query["limit"] and np.isfinite(found.scores).all() and (np.abs(found.shifts) <= 4).all()


@given(generators)
def test_a_threshold_only_shortens_the_exact_list(rng):
    """The rough scores, which decide what gets an exact one, must be within their stated error for any weights."""
    model, image = odd_model(rng), load_image(odd_image(rng, 90))
    scanner = Scanner([model])
    if len(every := scanner.scan(image, model.interval)):
        threshold = every.scores[length(rng, len(every)) - 1]
        some = scanner.scan(image, model.interval, threshold=threshold)
        assert_equal(some.scores, every.scores[every.scores > threshold])


@given(generators)
def test_patches_of_any_image(rng):
    pixels = working_image(odd_image(rng))
    patches = choose_patches(pixels, rng)
    assert len(patches) and _core.describe_patches(pixels, patches).max() <= 127


@given(generators)
def test_patches_at_any_place(rng):
    side = 63 + length(rng, 200)
    pixels = rng.integers(0, 256, (side - 1 + length(rng, 90), side - 1 + length(rng, 90), 3), np.uint8)
    corners = [[pick(rng, [0, _core.patch_cells(n, side) - 8]) for n in pixels.shape[:2]] for _ in range(3)]
    patches = np.c_[[side] * 3, corners]
    assert _core.describe_patches(pixels, patches).shape == (3, LENGTH)
    patches[0, rng.integers(3)] = pick(rng, [-1, 50, 2**31 - 1, -(2**31)])
    with pytest.raises(ValueError, match="a patch must"):
        _core.describe_patches(pixels, patches)


@given(generators)
def test_saliency(rng):
    rows, columns = length(rng, 120), length(rng, 120)
    pixels = rng.integers(0, pick(rng, [1, 30, 256]), (rows, columns, 3), np.uint8)
    windows = np.sort(rng.integers(0, (columns, rows), (5, 2, 2)), axis=1).reshape(-1, 4) + np.array([0, 0, 1, 1])
    scores = _core.window_saliency(pixels, [*windows, (0, 0, columns, rows)])
    assert ((scores >= 0) & (scores <= 1)).all()


@given(generators)
def test_matching(rng):
    width = 8 * length(rng, 64)
    points, rows = (rng.integers(0, 128, (n, width), np.uint8) for n in (length(rng, 100), length(rng, 40) - 1))
    groups, linear = (
        rng.integers(0, 5, len(rows)),
        QuantisedLinear(points.view(np.int8), *np.ones((2, len(points)), np.float32)),
    )
    highest = [linear(rows[groups == group]).max(axis=0, initial=-np.inf) for group in range(5)]
    assert_equal(linear.highest(rows, groups, 5), highest)
    assert_equal(Centres(points).nearest(rows)[0], np.square(rows[:, None].astype(int) - points).sum(2).argmin(1))


def test_numbers_beyond_float32(picture):
    detect = levan.load("horse").detect
    assert_equal(detect(picture, threshold=-1e308).scores, detect(picture, threshold=-np.inf).scores)
    assert not len(detect(picture, threshold=1e308))
    with pytest.raises(levan.InputError, match="must be finite"):
        levan.correlate(np.full((2, 2, 32), 1e308), np.ones((1, 1, 32)))


def test_arrays_that_are_not_aligned():
    """As np.frombuffer and np.memmap give them. Reading these in place would be undefined, which UBSan reports."""
    cells = np.random.default_rng(0).random((8, 8, 32), np.float32)
    assert_equal(levan.correlate(unaligned(cells), unaligned(cells[:3, :3])), levan.correlate(cells, cells[:3, :3]))
    fits = [levan.LinearSVM().fit(rows, [0, 1] * 4).coef_ for rows in (unaligned(cells[0]), cells[0])]
    assert_equal(*fits)
