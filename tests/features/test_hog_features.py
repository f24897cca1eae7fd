import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import levan
from levan.features.hog import HOG
from levan.features.kinds import features_named


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def test_maps_are_the_octaves_of_the_pyramid(pixels):
    maps = HOG.maps(pixels)
    assert [level.cell[0] for level in maps[:3]] == [4, 8, 16]
    assert_allclose(maps[1].values, levan.hog(pixels), atol=1e-5)


def test_a_window_is_the_map_under_it(pixels):
    (window,) = HOG.windows(pixels, [(24, 16, 88, 64)], (6, 8))
    assert_allclose(window[1:-1, 1:-1], levan.hog(pixels)[2:6, 3:9], atol=1e-5)
    assert HOG.windows(pixels, [], (6, 8)).shape == (0, 6, 8, HOG.channels)


def test_mirroring_twice_changes_nothing_and_once_mirrors_the_image(pixels):
    windows = HOG.windows(pixels, [(32, 16, 96, 64)], (6, 8))
    assert_array_equal(HOG.mirror(HOG.mirror(windows)), windows)
    assert_allclose(HOG.mirror(windows), HOG.windows(pixels[:, ::-1], [(32, 16, 96, 64)], (6, 8)), atol=0.06)


def test_kinds_are_found_by_name():
    assert features_named("hog") == HOG
    with pytest.raises(levan.InputError, match=r"features must be 'hog'.*got 'sift'"):
        features_named("sift")
