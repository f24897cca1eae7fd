"""Geometry of boxes, given as rows of x1, y1, x2, y2 with the right and bottom edges exclusive."""

import numpy as np
from numpy.typing import ArrayLike

from levan.arrays import Floats


def as_boxes(boxes: ArrayLike) -> Floats:
    """`boxes` as (n, 4) float64; one box or an empty list will do."""
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def areas(boxes: ArrayLike) -> Floats:
    """The area of each box; 0 for one turned inside out."""
    rows = as_boxes(boxes)
    return np.asarray((rows[:, 2:] - rows[:, :2]).clip(0).prod(axis=1))


def intersections(a: ArrayLike, b: ArrayLike) -> Floats:
    """The area that each box of `a` shares with each of `b`, shaped (len(a), len(b))."""
    return _shared_areas(as_boxes(a)[:, None], as_boxes(b)[None])


def iou(a: ArrayLike, b: ArrayLike) -> Floats:
    """Intersection over union of each box of `a` with each of `b`, shaped (len(a), len(b))."""
    return _over_union(intersections(a, b), areas(a)[:, None] + areas(b))


def paired_iou(a: ArrayLike, b: ArrayLike) -> Floats:
    """Intersection over union of each box of `a` with the one in the same row of `b`."""
    return _over_union(_shared_areas(as_boxes(a), as_boxes(b)), areas(a) + areas(b))


def _shared_areas(first: Floats, second: Floats) -> Floats:
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    return np.asarray(sides.clip(0).prod(axis=-1))


def _over_union(shared: Floats, summed: Floats) -> Floats:
    return np.asarray(shared / np.maximum(summed - shared, np.finfo(float).tiny))


def clip(boxes: Floats, size: tuple[int, int]) -> Floats:
    """`boxes` cut to an image of this width and height. A box outside it becomes empty."""
    return np.minimum(np.maximum(boxes, 0), size * 2)


def as_fractions_of(box: ArrayLike, frame: ArrayLike) -> Floats:
    """One box as fractions of another."""
    corner, far = np.reshape(frame, (2, 2))
    return np.asarray((np.subtract(box, np.tile(corner, 2))) / np.tile(far - corner, 2).clip(1e-9))


def part_of(frame: ArrayLike, fractions: ArrayLike) -> Floats:
    """The box at these fractions of another."""
    corner, far = np.reshape(frame, (2, 2))
    return np.asarray(np.tile(corner, 2) + np.multiply(fractions, np.tile(far - corner, 2)))
