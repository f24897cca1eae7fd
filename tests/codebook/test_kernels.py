"""The C++ of the codebook against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from plain import plain_resize

import levan
from levan import _core
from levan.codebook.matching import Centres, QuantisedLinear
from levan.codebook.patches import COLOURS, HOG, MIRRORED, PATTERNS, dense_patches

seeds = st.integers(0, 999)


def smooth_image(seed, rows, cols):
    coarse = np.random.default_rng(seed).integers(0, 256, (rows // 9, cols // 9, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((cols, rows), Image.Resampling.BICUBIC))


def lab(rgb):
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    matrix = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
    xyz = linear @ matrix.T / matrix.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def plain_descriptor(image, side, row, col):
    small = np.floor(plain_resize(image, 64 / side) + 0.5).astype(np.uint8)
    top, left = np.array([row, col]) * 8 + np.array(small.shape[:2]) % 8 // 2
    wide = np.pad(small, [(24, 24), (24, 24), (0, 0)], "symmetric")[top : top + 112, left : left + 112]
    hog = levan.hog(wide)[2:-2, 2:-2]
    grey = (wide.astype(int) @ [77, 150, 29] + 128) >> 8
    around = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    patterns = sum(
        (grey[24 + y : 88 + y, 24 + x : 88 + x] > grey[24:88, 24:88] + 2) << k for k, (y, x) in enumerate(around)
    )
    light, a, b = lab((wide[24:88:2, 24:88:2].reshape(-1, 3) // 4 * 4 + 2) / 255)
    colours = [
        np.bincount(each.clip(0, 31).astype(int), minlength=32) for each in (light * 0.32, a / 5 + 16.5, b / 5 + 16.5)
    ]
    textures = 400 * np.sqrt(np.bincount(patterns.ravel(), minlength=256) / 4096)
    return np.r_[64 * hog.ravel(), textures, 64 * np.sqrt(np.ravel(colours) / 1024)].clip(0, 127)


@given(seed=seeds, side=st.sampled_from([64, 65, 96, 131]), spare=st.tuples(st.integers(0, 70), st.integers(0, 70)))
def test_descriptors(seed, side, spare):
    image = smooth_image(seed, side + spare[0], side + spare[1])
    patches = dense_patches(image.shape, [64, side], [3, 1])
    patch, found = patches[index := -1 - seed % len(patches)], _core.describe_patches(image, patches)[index]
    error = np.abs(found - plain_descriptor(image, *patch))
    assert error[PATTERNS].max() <= 0.501
    assert error[COLOURS].max() <= 2.5  # a pixel may fall in the next bin
    # At the image's edge, a cell's norm sees one mirrored cell here and three in the plain version.
    assert error[HOG].reshape(8, 8, 32)[1:-1, 1:-1].max() <= 0.501
    assert error[HOG].mean() < 0.4


def test_patterns_at_the_extremes_of_grey():
    image = np.random.default_rng(0).choice(np.array([0, 1, 3, 252, 254, 255], np.uint8), (64, 64, 1)).repeat(3, axis=2)
    error = _core.describe_patches(image, np.array([[64, 0, 0]]))[0] - plain_descriptor(image, 64, 0, 0)
    assert np.abs(error[PATTERNS]).max() <= 0.501


def test_a_mirror_image_has_the_permuted_descriptor():
    image = smooth_image(0, 80, 96)
    own = _core.describe_patches(image, np.array([[64, 1, 1]]))[0].astype(int)
    mirrored = _core.describe_patches(image[:, ::-1].copy(), np.array([[64, 1, 3]]))[0]
    assert np.array_equal(own[MIRRORED][PATTERNS], mirrored[PATTERNS])
    assert np.abs(own[MIRRORED] - mirrored).mean() < 0.3 < np.abs(own - mirrored).mean() / 5


@pytest.mark.parametrize("patch", [(63, 0, 0), (64, -1, 0), (64, 0, 3), (200, 0, 0), (64, 2**31 - 1, 0)])
def test_a_patch_outside_the_image_is_refused(patch):
    with pytest.raises(ValueError, match="a patch must"):
        _core.describe_patches(np.zeros((80, 80, 3), np.uint8), np.array([patch]))


@given(seed=seeds, n=st.sampled_from([0, 1, 9, 83, 161]), m=st.integers(1, 70), d=st.sampled_from([4, 132, 2400]))
def test_products_their_maxima_and_nearest_centres_are_exact(seed, n, m, d):
    rng = np.random.default_rng(seed)
    values = [0, 127] if seed % 2 else np.arange(128)  # the extremes, which also give ties
    rows, points = (rng.choice(values, (count, d)).astype(np.uint8) for count in (n, m))
    weights = (2 * points.astype(int) - 127).astype(np.int8)
    products = QuantisedLinear(weights, np.ones(m, np.float32), np.zeros(m, np.float32))(rows)
    assert np.array_equal(products, (rows.astype(float) @ weights.T).astype(np.float32))
    groups = rng.integers(0, 5, n, np.int32)
    highest = QuantisedLinear(weights, np.ones(m, np.float32), np.zeros(m, np.float32)).highest(rows, groups, 6)
    assert np.array_equal(highest, [products[groups == i].max(axis=0, initial=-np.inf) for i in range(6)])
    rows, points = np.c_[rows, rows[::-1]], np.c_[points, points[:, ::-1]]
    mirrored = np.c_[rows[:, :d], 128.0 - rows[:, d:]]
    distances = np.square(points.astype(float)).sum(axis=1) - 2 * np.array([rows, mirrored]) @ points.T
    assert np.array_equal(Centres(points).nearest(rows), distances.argmin(axis=2))


def test_saliency_is_the_cost_of_composing_a_window_from_the_outside():
    image = np.full((40, 60, 3), 128, np.uint8)
    image[10:20, 10:20] = image[10:20, 40:50] = 200, 0, 0
    image[26:36, 26:36] = 0, 0, 200
    windows = {
        (26, 26, 36, 36): 1,  # nothing else is blue
        (10, 10, 20, 20): 0.5,  # the other red square lies half of the image away
        (0, 0, 10, 10): 0,  # the background composes itself
        (21, 21, 41, 39): 100 / 360,  # a loose window
        (0, 0, 60, 40): 1,  # there is no outside
    }
    np.testing.assert_allclose(_core.window_saliency(image, np.array(list(windows))), list(windows.values()), atol=1e-6)


@given(seed=seeds, rows=st.integers(1, 50), cols=st.integers(1, 50))
def test_saliency_of_noise_is_a_share(seed, rows, cols):
    image = np.random.default_rng(seed).integers(0, 256, (rows, cols, 3), np.uint8)
    scores = _core.window_saliency(image, np.array([[0, 0, cols, rows], [cols // 2, rows // 2, cols, rows]]))
    assert 0 <= scores[1] <= scores[0] == 1
    with pytest.raises(ValueError, match="inside the image"):
        _core.window_saliency(image, np.array([[0, 0, cols + 1, rows]]))
