"""Square patches of an image at its working size. A patch is a row of its side, its top cell and its left cell."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from levan import _core
from levan.arrays import Bytes, Floats, Ints
from levan.images.loading import ImageLike, load_image

SIDE = 400  # pixels, of a square with the working area
MAX_ASPECT = 3
LARGEST = int(SIDE / MAX_ASPECT**0.5)  # the patch that fits every image
CELLS, PIXELS = 8, 64  # along a patch, once it is shrunk
HOG, PATTERNS, COLOURS = slice(0, 2048), slice(2048, 2304), slice(2304, 2400)
LENGTH = COLOURS.stop
# The descriptor of a patch's mirror image is its own, in this order.
MIRRORED = np.r_[
    np.arange(HOG.stop).reshape(CELLS, CELLS, -1)[:, ::-1, _core.MIRRORED_CHANNELS].ravel(),
    PATTERNS.start + (np.arange(256)[:, None] >> np.arange(8) & 1) @ (1 << np.array([2, 1, 0, 7, 6, 5, 4, 3])),
    COLOURS,
]


def working_image(source: ImageLike) -> Bytes:
    """The image at the one area that patch sizes refer to. Only a shape more extreme than MAX_ASPECT is squashed."""
    pixels = load_image(source, round(SIDE * MAX_ASPECT**0.5))
    stretch = np.clip(pixels.shape[1] / pixels.shape[0], 1 / MAX_ASPECT, MAX_ASPECT) ** 0.5
    size = round(SIDE * stretch), round(SIDE / stretch)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def dense_patches(shape: Sequence[int], sides: Sequence[int], strides: Sequence[int]) -> Ints:
    """The patches of each side, that many cells apart, in a grid about the image's centre."""
    found = []
    for side, stride in zip(sides, strides, strict=True):
        spare = [_core.patch_cells(length, side) - CELLS for length in shape[:2]]
        rows, cols = (np.arange(cells % stride // 2, cells + 1, stride) for cells in spare)
        found.append(np.stack(np.broadcast_arrays(side, rows[:, None], cols), axis=-1).reshape(-1, 3))
    return np.concatenate(found).astype(np.int32)


def patch_boxes(shape: Sequence[int], patches: Ints) -> Floats:
    """x1, y1, x2, y2 of each patch, as fractions of the image."""
    shrunk = np.floor(np.array([shape[1], shape[0]]) * (PIXELS / patches[:, :1]) + 0.5)
    cell = PIXELS // CELLS
    corners = patches[:, :0:-1] * cell + shrunk % cell // 2
    return np.concatenate([corners / shrunk, (corners + PIXELS) / shrunk], axis=1)
