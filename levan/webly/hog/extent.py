"""Fits a root's box to where its instances agree, which may be less than its window or more.

One photo says little about where its object ends. A few dozen that are lined up say a lot: averaged over them, the
object's colours stand out from the surroundings, and its edges fall in the same places.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detection.primitives import hog
from levan.webly.hog.alignment import MIN_INSTANCES, TRUSTED, Instances, frame
from levan.webly.hog.foreground import foreground_chance, region_box

MARGIN = 0.4  # of the window, looked at on each side
MAX_INSTANCES = 60
AGREEMENT = 0.21
_CELLS, _GRID = 18, 54  # to a side of the views, for edges and for colours


def tighten(images: Sequence[Bytes], found: Instances) -> Instances:
    """The instances with each root's boxes moved to its agreed extent."""
    boxes = found.boxes.copy()
    for owner in found.in_use():
        rows = found.best_of(owner, TRUSTED)[:MAX_INSTANCES]
        if len(rows) >= MIN_INSTANCES:
            extent = agreed_extent([images[row] for row in rows], found[rows])
            own = found.owners == owner
            boxes[own] = _within(boxes[own], np.where(found.flipped[own, None], _mirrored(extent), extent))
    return replace(found, boxes=boxes)


def agreed_extent(images: Sequence[Bytes], found: Instances) -> Floats:
    """The object's box as fractions of the window that these instances share."""
    surroundings = _within(found.boxes, np.array([[-MARGIN, -MARGIN, 1 + MARGIN, 1 + MARGIN]]))
    views = [_view(*each) for each in zip(images, surroundings, found.flipped, strict=True)]
    agreement = (_colour_map(views) + _edge_map(views)) / 2
    region = _largest(agreement > AGREEMENT)
    if region.mean() < 0.05:
        return np.array([0.0, 0, 1, 1])
    return region_box(region) * (1 + 2 * MARGIN) - MARGIN


def _view(pixels: Bytes, box: Floats, flipped: bool) -> Image.Image:
    """A box as a square picture, transparent where it passes the image's edge."""
    picture = Image.fromarray(pixels).convert("RGBA")
    corners = (box * frame(pixels)).tolist()
    view = picture.transform((8 * _CELLS,) * 2, Image.Transform.EXTENT, corners, Image.Resampling.BILINEAR)
    return view.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flipped else view


def _colour_map(views: Sequence[Image.Image]) -> Floats:
    """From 0 to 1, how typical of each photo's object the colour at each place is.

    Every photo has its own histograms of object and surroundings. They are taken under one mask, which starts as the
    window's ellipse and is then what the histograms agree on.
    """
    small = np.array([view.resize((_GRID, _GRID), Image.Resampling.BOX) for view in views], int)
    seen = small[..., 3] > 200
    offsets = np.linspace(-1, 1, _GRID) * (1 + 2 * MARGIN)
    mask = 1 / (1 + np.exp(8 * (np.hypot(offsets[:, None], offsets) - 0.9)))
    for _ in range(4):
        chance = foreground_chance(small[..., :3] / 256, mask * seen, (1 - mask) * seen)
        usual = np.average(chance, weights=seen * (1 - mask) + 1e-9)
        agreement = _scaled(np.where(seen, chance, usual).mean(axis=0) - usual)
        mask = ((agreement - 0.2) / 0.4).clip(0, 1) * _largest(agreement > 0.2)
    return np.asarray(ndimage.gaussian_filter(agreement, 0.8))


def _edge_map(views: Sequence[Image.Image]) -> Floats:
    """From 0 to 1, how well the orientations of different photos correlate at each place."""
    features = np.array([hog(np.asarray(view)[..., :3])[..., 18:27] for view in views])
    opaque = np.array([view.getchannel("A").reduce(8) for view in views]) > 200
    seen = ndimage.binary_erosion(opaque, np.ones((1, 3, 3)))[:, 1:-1, 1:-1, None]  # the photos' own edges would agree
    features -= features.mean(axis=3, keepdims=True)
    features -= (features * seen).sum(axis=(1, 2), keepdims=True) / seen.sum(axis=(1, 2), keepdims=True).clip(1)
    features *= seen
    # Each photo's product with itself is taken off twice: once to remove it, and once for what chance would give.
    products = (features.sum(axis=0) ** 2).sum(axis=2) - 2 * (features**2).sum(axis=(0, 3))
    return _scaled(
        ndimage.zoom(np.pad(np.sqrt(products.clip(0)), 1), _GRID / _CELLS, order=1, mode="nearest", grid_mode=True)
    )


def _scaled(values: Floats) -> Floats:
    return np.asarray((values / max(float(np.quantile(values, 0.97)), 1e-6)).clip(0, 1))


def _largest(mask: Bools) -> Bools:
    labels: Ints = ndimage.label(mask)[0]
    return np.asarray(mask & (labels == np.bincount(labels.ravel(), mask.ravel()).argmax()))


def _within(boxes: Floats, fractions: Floats) -> Floats:
    return np.asarray(np.tile(boxes[:, :2], 2) + fractions * np.tile(boxes[:, 2:] - boxes[:, :2], 2))


def _mirrored(box: Floats) -> Floats:
    return np.array([1 - box[2], box[1], 1 - box[0], box[3]])
