import numpy as np
import pytest

from levan.dpm.model import Component
from levan.features.hog import HOG
from levan.report.templates import CELL, component_picture, filter_picture


@pytest.mark.parametrize("channel", range(27))
def test_a_stroke_follows_the_edge_not_the_gradient(channel):
    weights = np.zeros((1, 1, 32))
    weights[..., channel] = 1
    y, x = np.nonzero(np.asarray(filter_picture(weights, 41)) > 128)
    along = np.linalg.eigh(np.cov(x, y))[1][:, 1]
    assert abs(along @ [np.cos(np.radians(20 * channel)), np.sin(np.radians(20 * channel))]) < 0.03


def test_a_mirrored_filter_gives_the_mirrored_picture():
    weights = np.random.default_rng(0).normal(size=(3, 4, 32))
    mirrored = np.asarray(filter_picture(HOG.mirror(weights)), int)
    assert np.abs(mirrored - np.asarray(filter_picture(weights))[:, ::-1]).max() <= 1


def test_the_cheapest_point_is_where_the_part_prefers_to_go():
    # 0.1 dx^2 + 0.2 dx is least at dx = -1, which is one cell right of the anchor.
    parts = {"parts": np.ones((1, 6, 6, 32)), "anchors": [[0, 0]], "deformations": [[0.1, 0.2, 0.1, 0]]}
    costs = np.asarray(component_picture(Component(np.ones((3, 3, 32)), **parts)))[:, -6 * CELL :, 0]
    y, x = np.unravel_index(costs.argmin(), costs.shape)
    assert abs(x - 4 * CELL) <= 2 and abs(y - 3 * CELL) <= 2


def test_a_blank_root_without_parts_is_black():
    picture = component_picture(Component(np.zeros((2, 3, 32))))
    assert picture.size == (6 * CELL, 4 * CELL) and picture.getbbox() is None
