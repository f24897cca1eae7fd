"""Crops around a boxed object, and slightly turned and stretched copies of them."""

from collections.abc import Iterator
from math import inf

import numpy as np
from PIL import Image

from levan.arrays import Bytes, Floats
from levan.dpm.training.roots import thickened_sizes

MOST_TURN, MOST_STRETCH = 0.14, 0.12  # radians, and the logarithm of the factor


def crops_around(
    pixels: Bytes, box: Floats, mirror: bool, copies: int, max_aspect: float = inf
) -> Iterator[tuple[Bytes, Floats]]:
    """The box with enough around it for any window that overlaps it well, and then variations of that.

    Each comes with the box in it. With `mirror`, every other variation is mirrored. The windows of a box that is
    thinner than `max_aspect` are thicker than it.
    """
    sides = box[2:] - box[:2]
    window = thickened_sizes(sides[None], max_aspect)[0]
    margin = 0.15 * window + 0.25 * np.sqrt(window.prod()) + 4 + (window - sides) / 2
    # A thin object that is turned as far as others are would leave its box.
    most_turn = MOST_TURN * (1 if (window == sides).all() else sides.min() / sides.max())
    left, top = np.maximum(box[:2] - margin, 0).astype(int)
    right, bottom = np.ceil(box[2:] + margin).astype(int)
    crop, box = np.ascontiguousarray(pixels[top:bottom, left:right]), box - (left, top, left, top)
    yield crop, box
    rng = np.random.default_rng([left, top, right, bottom])
    for copy in range(1, copies):
        turn = (-1) ** ((copy - 1) // 2) * rng.uniform(0.3, 1) * most_turn
        yield _varied(crop, box, turn, np.exp(rng.uniform(-1, 1) * MOST_STRETCH), mirror and copy % 2 == 1)


def _varied(crop: Bytes, box: Floats, turn: float, stretch: float, flip: bool) -> tuple[Bytes, Floats]:
    """The crop turned about the box's centre, widened by `stretch` and perhaps mirrored, with the box to match."""
    size = np.array(crop.shape[1::-1])
    # Large objects are shrunk first, which saves time and loses nothing that the parts could see.
    factor = max(int(np.sqrt(np.prod(box[2:] - box[:2])) / 190), 1)
    border = int(size.max() / factor * MOST_TURN) + 2
    source = np.pad(
        np.asarray(Image.fromarray(crop).reduce(factor)), ((border, border), (border, border), (0, 0)), "edge"
    )
    new_size = np.maximum(np.rint(size * (stretch, 1) / factor), 1).astype(int)
    corners = box.reshape(2, 2) * new_size / size
    if flip:
        corners[:, 0] = new_size[0] - corners[::-1, 0]
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    to_source = rotation * (size / new_size / factor * (-1 if flip else 1, 1))
    offset = (box[:2] + box[2:]) / (2 * factor) + border - to_source @ corners.mean(axis=0)
    matrix = np.column_stack([to_source, offset]).ravel().tolist()
    varied = Image.fromarray(source).transform(
        new_size.tolist(), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    return np.asarray(varied), corners.ravel()
