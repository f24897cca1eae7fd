"""The start of a root filter: its shape, examples warped to that shape, and which way each faces."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from levan import _core
from levan.arrays import Bools, Bytes, Floats
from levan.dpm.training.whitening import MAX_SIDE

CELL_SIZE = 8
LEAST_SIDE = 3  # room for a part


def root_shape(sizes: Floats, least_area: float = 3000, most_area: float = 5000) -> tuple[int, int]:
    """Rows and columns for objects of these widths and heights: their commonest aspect, and an area that 80% exceed."""
    aspects = np.log(sizes[:, 1] / sizes[:, 0])
    candidates = np.linspace(-2, 2, 201)
    density = [np.exp(-(((aspects.clip(-2, 2) - candidate) / 0.4) ** 2)).sum() for candidate in candidates]
    aspect = np.exp(candidates[np.argmax(density)])
    area = np.clip(np.quantile(sizes.prod(axis=1), 0.2), least_area, most_area)
    rows, columns = np.clip(np.rint(np.sqrt([area * aspect, area / aspect]) / CELL_SIZE), LEAST_SIDE, MAX_SIDE)
    return int(rows), int(columns)


def warped_features(pixels: Bytes, box: ArrayLike, shape: tuple[int, int]) -> Floats:
    """The (rows, columns, 32) HOG of a box stretched to a root's shape. Pixels past the image's edge repeat it."""
    corners = np.asarray(box, float).reshape(2, 2)
    cells = np.array(shape[::-1])
    corners = corners + np.outer([-1, 1], (corners[1] - corners[0]) / cells)  # the ring of cells that HOG drops
    (left, top), (right, bottom) = np.floor(corners[0]).astype(int), np.ceil(corners[1]).astype(int)
    crop = pixels.take(range(top, bottom), 0, mode="clip").take(range(left, right), 1, mode="clip")
    size, within = ((cells + 2) * CELL_SIZE).tolist(), (corners - (left, top)).ravel().tolist()
    return _core.hog(np.asarray(Image.fromarray(crop).resize(size, Image.Resampling.BILINEAR, within)), CELL_SIZE)


def facing_away(differences: Floats, rng: np.random.Generator, tries: int = 25) -> Bools:
    """Which examples to mirror so that all face one way, given each one's features minus its mirror image's.

    This is two-means with every example opposite its mirror image, which maximises the length of the signed sum.
    """
    flat = differences.reshape(len(differences), -1)
    agreement = flat @ flat.T
    signs = np.where(agreement[:, rng.integers(len(flat), size=tries)] < 0, -1.0, 1.0)
    np.fill_diagonal(agreement, 0)
    for _ in range(10):
        for index, row in enumerate(agreement):
            signs[index] = np.where(row @ signs < 0, -1, 1)
    return np.asarray(signs[:, (signs * (agreement @ signs)).sum(axis=0).argmax()] < 0)
