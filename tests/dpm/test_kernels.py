"""Each kernel against a plain NumPy version. tests/test_targets.py repeats these on every instruction set."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from plain import plain_hog, plain_resize

import levan
from levan import _core
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model
from levan.images.boxes import areas, intersections, iou

seeds = st.integers(0, 2**32 - 1)


def sizes(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def random_image(seed, shape):
    """Few distinct values make channel and orientation ties common."""
    rng = np.random.default_rng(seed)
    return rng.choice(rng.integers(0, 256, rng.choice([2, 5, 256]), np.uint8), (*shape, 3))


def plain_correlate(features, weights):
    return np.einsum("yxchw,hwc->yx", sliding_window_view(features.astype(float), weights.shape[:2], (0, 1)), weights)


def plain_distance_transform(scores, cost):
    """The best values, and the x and y of anchor minus placement."""
    d = np.arange(4, -5, -1)
    windows = sliding_window_view(np.pad(scores, 4, constant_values=-np.inf), (9, 9)).swapaxes(2, 3)
    values = (windows - (cost[2] * d * d + cost[3] * d) - (cost[0] * d * d + cost[1] * d)[:, None]).reshape(
        *scores.shape, 81
    )
    across, down = np.divmod(values.argmax(axis=2), 9)
    return values.max(axis=2), d[across], d[down]


def plain_scores(model, image, interval):
    """Each position's (score, component), by its octave, step, row and column, as in the reference."""
    pad = np.array(model.overhang)
    levels, _ = levan.hog_pyramid(image, 8, interval, extra_octave=model.extra_octave, padding=tuple(pad + 1))
    filters = [weights for c in model.components for weights in (c.root, *c.parts)]
    least = np.min([weights.shape[:2] for weights in filters], axis=0)
    best = {}
    for level in range(interval, len(levels)):
        if min(levels[level].shape[:2] - 2 * pad - 2) == 0:
            continue
        for index, component in enumerate(model.components):
            total = plain_correlate(levels[level], component.root) + component.bias[int(level >= 2 * interval)]
            for weights, anchor, cost in zip(component.parts, component.anchors, component.deformations, strict=True):
                finer = levels[level - interval]
                table = np.full(finer.shape[:2] - least + 1, -np.inf)
                response = plain_correlate(finer, weights)
                table[: len(response), : response.shape[1]] = response
                moved = np.pad(plain_distance_transform(table, cost)[0], 50, constant_values=-np.inf)
                top, left = anchor[::-1] - pad + 50
                total += moved[top::2, left::2][: len(total), : total.shape[1]]
            octave, step = divmod(level, interval)
            for y, x in np.argwhere(np.isfinite(total)):
                place = (octave - model.extra_octave, step, y - pad[0] - 1, x - pad[1] - 1)
                best[place] = max(best.get(place, (-np.inf,)), (total[y, x], index))
    return best


@given(seeds, sizes(1, 150), st.integers(1, 11), st.sampled_from([1, 0.93, 0.5]))
def test_hog(seed, shape, size, scale):
    image = np.ascontiguousarray(plain_resize(random_image(seed, shape), scale))
    assert_allclose(_core.hog(image, size), plain_hog(image, size), atol=2e-6)


def test_gradients_on_the_border_of_two_bins():
    # Each of these is exactly as near to one of the rounded directions as to the next.
    for dx, dy in [(95, 16.75), (188, 108.5625), (139.5, 166.25), (24.75, 68), (0, 9), (1e-14, 40)]:
        for across, down in [(dx, dy), (-dx, dy), (dx, -dy), (-dx, -dy)]:
            y, x = np.mgrid[:24, :24]
            image = np.repeat((x * across / 2 + y * down / 2)[..., None], 3, axis=2)
            assert_allclose(_core.hog(image, 8), plain_hog(image, 8), atol=2e-6)


def test_a_ramp_at_every_angle_fills_its_bin():
    y, x = np.mgrid[:24, :24]
    for degrees in np.arange(0.5, 360):
        ramp = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
        assert _core.hog(np.dstack([ramp] * 3), 8)[0, 0, :18].argmax() == round(degrees / 20) % 18


@given(seeds, sizes(1, 130), st.integers(1, 3), st.booleans())
def test_pyramid(seed, shape, interval, extra_octave):
    """With so many ties, a wrong last bit in a resized pixel would move a vote to another bin."""
    image = random_image(seed, shape)
    levels, scales = levan.hog_pyramid(image, 8, interval, extra_octave=extra_octave)
    for level, scale in zip(levels, scales, strict=True):
        octave = np.floor(-np.log2(scale) + 1e-9)
        resized = plain_resize(image, scale * 2**octave)
        for _ in range(int(octave)):
            resized = plain_resize(resized, 0.5)
        assert_allclose(level, plain_hog(resized, int(8 * 2 ** min(octave, 0))), atol=2e-6)


@given(seeds, sizes(0, 45), sizes(1, 14), st.sampled_from([0, 1, 7, 20, 50]))
def test_correlate(seed, shape, filter_shape, count):
    rng = np.random.default_rng(seed)
    features, filters = rng.random((*shape, 32)), rng.normal(0, 0.02, (count, *filter_shape, 32))
    responses = levan.correlate(features, filters)
    assert responses.shape == (count, *np.maximum(np.subtract(shape, filter_shape) + 1, 0))
    for response, weights in zip(responses, filters, strict=True):
        if response.size:
            assert_allclose(response, plain_correlate(features, weights), atol=1e-5)


@given(seeds, sizes(1, 40))
def test_distance_transform(seed, shape):
    rng = np.random.default_rng(seed)
    scores, cost = rng.integers(-8, 8, shape) / 4, rng.integers([0, -2, 0, -2], 3) / 8  # exact, and full of ties
    values, dx, dy = plain_distance_transform(scores, cost)
    assert_array_equal(levan.distance_transform(scores, cost), [values, *(np.indices(shape) - [dy, dx])])


@given(seeds, st.sampled_from([0, 1, 40, 700, 2400]), st.floats(0, 1), st.floats(0, 1), st.sampled_from([1, 3]))
def test_nms(seed, count, overlap, max_iou, n_groups):
    rng = np.random.default_rng(seed)
    boxes = rng.integers(1, [[90], [40]], (count, 2, 2)).cumsum(axis=1).reshape(-1, 4).astype(float)
    groups = rng.integers(n_groups, size=count)
    rivals = groups == groups[:, None]
    shares, unions = rivals * intersections(boxes, boxes) / areas(boxes)[:, None], rivals * iou(boxes, boxes)
    kept = []
    for index in range(count):
        kept += [index] * bool(((shares[index, kept] <= overlap) & (unions[index, kept] <= max_iou)).all())
    assert _core.nms(boxes, overlap, max_iou, groups).tolist() == kept


@given(seeds, sizes(10, 90), st.integers(1, 8), sizes(2, 6), st.booleans(), st.none() | sizes(0, 9))
def test_component_scores(seed, shape, count, part_shape, extra_octave, padding):
    rng = np.random.default_rng(seed)

    def component():
        root, n_parts = rng.normal(0, 0.05, (*rng.integers(1, 3 + min(padding or (9,)), 2), 32)), rng.choice([0, 2, 13])
        parts, anchors = rng.normal(0, 0.05, (n_parts, *part_shape, 32)), rng.integers(-2, 9, (n_parts, 2))
        return Component(root, rng.normal(size=2), parts, anchors, rng.uniform(0, 0.05, (n_parts, 4)))

    model = Model("x", tuple(component() for _ in range(count)), extra_octave=extra_octave, padding=padding)
    image = random_image(seed, shape)
    found, expected = Scanner([model]).scan(image, 1, threads=2), plain_scores(model, image, 1)
    assert len(found) == len(expected)
    scores, components = np.reshape([expected[tuple(place)] for place in found.places], (-1, 2)).T
    assert_allclose(found.scores, scores, atol=2e-5)
    assert (found.components != components).sum() <= 1  # two may tie to within rounding


@given(seeds, sizes(30, 90), sizes(1, 20), st.sampled_from([0, 1e-5, 0.02]), st.integers(0, 60))
def test_rough_scores_hide_no_window(seed, shape, root_shape, noise, count):
    """Equal weights are rounded worst, and near copies of a component or of a place are the hardest to tell apart."""
    rng = np.random.default_rng(seed)

    def component():
        root, parts = rng.normal(0.01, noise, (*root_shape, 32)), rng.normal(0.01, noise, (2, 6, 6, 32))
        return Component(root, np.zeros(2), parts, np.zeros((2, 2), int), np.full((2, 4), 1e-4))

    model, image = Model("x", (component(), component()), padding=(20, 20)), random_image(seed, shape)
    scanner = Scanner([model])
    every = scanner.scan(image, 1)
    assert_array_equal(scanner.scan(image, 1, limit=count).places, every.places[:count])
    for threshold in np.nextafter(rng.choice(every.scores, 3), np.float32(-np.inf)) if len(every) else ():
        assert_array_equal(scanner.scan(image, 1, threshold=threshold).places, every.places[every.scores > threshold])
    best = scanner.scan(image, 1, latent=True, boxes=[0, 0, 50, 50])
    assert_array_equal(best.scores[:1], every.scores[:1])
    expected = plain_scores(model, image, 1)
    assert_allclose(every.scores, [expected[tuple(place)][0] for place in every.places], rtol=1e-5, atol=2e-5)


def test_sections_of_a_long_image_join_without_a_seam(model):
    """Responses are made in sections of 640 root cells. The pattern's period is a whole number of cells."""
    image = np.tile(random_image(0, (56, 64)), (1, 100, 1))
    for pixels, axis in (image, 3), (np.ascontiguousarray(image.swapaxes(0, 1)), 2):
        found = Scanner([model]).scan(pixels, 1)
        inner = found[(found.places[:, axis] >= 40) & (found.places[:, axis] < 760)]
        periods = inner.scores[np.lexsort((inner.places[:, 5 - axis], inner.places[:, axis]))].reshape(90, -1)
        assert_allclose(periods, np.broadcast_to(periods[0], periods.shape), atol=1e-5)


@pytest.mark.parametrize("fast", [False, True])
def test_each_model_has_its_own_bounds(model, image, fast):
    eager = replace(model, components=tuple(c.rescaled(1, 2) for c in model.components))
    bounds = {"threshold": [0.9, -3], "min_size": [0, 70], "max_size": [90, 1000]}
    both = Scanner([eager, eager], fast).scan(image, 5, **bounds)
    for index in range(2):
        alone = Scanner([eager], fast).scan(image, 5, **{name: values[index] for name, values in bounds.items()})
        assert len(alone)
        assert_array_equal(both.scores[both.models == index], alone.scores)


def test_each_octave_has_its_bias(model, image):
    def scores(*bias):
        components = tuple(replace(each, bias=np.array(bias)) for each in model.components)
        found = Scanner([replace(model, components=components, extra_octave=True)]).scan(image, 1)
        return found[np.lexsort(found.places.T)]

    plain, biased = scores(0), scores(1, 2, 3)
    assert_allclose(biased.scores - plain.scores, np.minimum(plain.places[:, 0], 2) + 1, atol=1e-5)
