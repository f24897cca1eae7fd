"""Masks as polygons, which is how COCO and YOLO hold them."""

from collections.abc import Sequence

import numpy as np

from levan.arrays import Bools, Floats

MOST_POINTS = 200  # of a polygon
MOST_SIDE = 600  # a larger mask is traced through every few pixels, since the polygon could not follow them all


def outlines(mask: Bools) -> list[Floats]:
    """The (points, 2) polygon of x and y around each piece of a mask, the longest first. Holes are filled."""
    from contourpy import contour_generator

    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return []
    region = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    step = -(-max(region.shape) // MOST_SIDE)
    step = step if region[::step, ::step].any() else 1
    padded = np.pad(region[::step, ::step], 1)
    points, starts = contour_generator(z=padded, fill_type="OuterOffset").filled(0.5, 2)[:2]
    rings = [np.asarray(piece)[: np.asarray(offsets)[1] - 1] for piece, offsets in zip(points, starts, strict=True)]
    corner, extent = np.array([columns[0], rows[0]]), region.shape[::-1]
    polygons = (_simplified(ring) - 0.5 for ring in sorted(rings, key=len, reverse=True))
    return [np.minimum(polygon * step, extent) + corner for polygon in polygons]


def joined(polygons: Sequence[Floats]) -> Floats:
    """One polygon, in which each of the others hangs on the first by a bridge of no width."""
    whole = polygons[0]
    for ring in polygons[1:]:
        distances = np.linalg.norm(whole[:, None] - ring, axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        whole = np.concatenate([whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]])
    return whole


def _simplified(ring: Floats) -> Floats:
    """At most MOST_POINTS, evenly spaced, less those that lie straight between their neighbours."""
    ring = ring[:: -(-len(ring) // MOST_POINTS)]
    steps = ring - np.roll(ring, 1, axis=0)
    return np.asarray(ring[(steps != np.roll(steps, -1, axis=0)).any(axis=1)])
