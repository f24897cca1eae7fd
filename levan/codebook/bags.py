"""An image as a bag of patches, chosen by saliency (section 3.2 of the paper)."""

from functools import lru_cache

import numpy as np
from PIL import Image

from levan import _core
from levan.arrays import Bytes, Floats, Ints
from levan.codebook.patches import dense_patches, patch_boxes
from levan.images.boxes import areas, intersections

SIDES = (64, 90, 128, 160, 200, 256)
STRIDES = (3, 2, 2, 2, 1, 1)  # in eighths of a side
SALIENT, NON_SALIENT, BAG_SIZE = 50, 15, 150
LARGE = 192  # a salient window over this also gives smaller patches
OVERLAP = 0.6  # intersection over union, which only patches of like scale can exceed
REDUCTION = 5  # saliency is measured on an image this many times smaller


def choose_patches(pixels: Bytes, random: np.random.Generator) -> Ints:
    """The most salient windows, best first, then patches of the rest of the image, then parts of large windows."""
    patches, boxes = _candidates(pixels.shape[:2])
    saliency = window_saliency(pixels, boxes)

    def distinct(*groups: Ints) -> Ints:
        indices = np.concatenate(groups)
        return np.asarray(indices[_core.nms(boxes[indices], 1.0, OVERLAP)])

    salient = distinct(np.argsort(-saliency, kind="stable")[: 8 * SALIENT])[:SALIENT]
    small = random.permutation(np.flatnonzero(patches[:, 0] <= LARGE / 1.5))[: 2 * BAG_SIZE]
    inside = intersections(boxes[small], boxes[salient]) / areas(boxes[small])[:, None]
    parts = small[(inside[:, patches[salient, 0] > LARGE] > 0.95).any(axis=1)]
    # Where salient windows cover everything, the least covered patches will do.
    dull = small[np.argsort(inside.sum(axis=1).round(), kind="stable")]
    chosen = distinct(salient, dull[:NON_SALIENT], parts[:BAG_SIZE])
    return patches[chosen[:BAG_SIZE]]


def window_saliency(pixels: Bytes, boxes: Floats) -> Floats:
    """From 0 to 1, how hard each box is to compose from the rest of the image."""
    small = Image.fromarray(pixels).reduce(REDUCTION)
    return _core.window_saliency(np.asarray(small), np.rint(boxes / REDUCTION).astype(np.int32))


@lru_cache(maxsize=32)
def _candidates(shape: tuple[int, int]) -> tuple[Ints, Floats]:
    patches = dense_patches(shape, SIDES, STRIDES)
    return patches, patch_boxes(shape, patches) * (shape[::-1] * 2)
