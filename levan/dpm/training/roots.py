"""The start of a root filter: its shape, which way each example faces, and their whitened mean."""

from math import inf

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.model import Component
from levan.features.hog import CELL_SIZE
from levan.features.whitening import MAX_SIDE, lda_filter
from levan.images.boxes import clip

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


def thickened_sizes(sizes: Floats, max_aspect: float) -> Floats:
    """Widths and heights whose shorter side has grown until the longer is at most `max_aspect` times it."""
    return np.asarray(np.maximum(sizes, sizes.max(axis=1, keepdims=True) / max_aspect))


def thickened(boxes: Floats, max_aspect: float, image_size: tuple[int, int]) -> Floats:
    """The boxes with those sizes about the same centres, as far as the image reaches."""
    if max_aspect == inf:
        return boxes
    sizes = boxes[:, 2:] - boxes[:, :2]
    growth = (thickened_sizes(sizes, max_aspect) - sizes) / 2
    return clip(boxes + np.hstack([-growth, growth]), image_size)


def lda_root(features: Floats) -> Component:
    """The root that best tells the mean of (n, rows, columns, 32) HOG features from background."""
    root, bias = lda_filter(features)
    return Component(root, np.full(2, bias))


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
