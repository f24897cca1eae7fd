"""Histograms of oriented gradients, in the variant of Felzenszwalb, Girshick, McAllester and Ramanan (2010)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from levan import _core
from levan.arrays import Bytes, Floats
from levan.features.interface import FeatureMap, Features

CHANNELS = _core.CHANNELS
CELL_SIZE = 8  # pixels; imported models may have another


@dataclass(frozen=True)
class Hog(Features):
    """18 signed and 9 unsigned orientations, 4 texture energies, and a channel that is 1 outside the image."""

    name = "hog"

    @property
    def channels(self) -> int:
        return CHANNELS

    @property
    def key(self) -> str:
        return self.name

    def maps(self, pixels: Bytes) -> list[FeatureMap]:
        """One map for each octave, from twice the image's resolution down. A scan computes the levels between."""
        levels = sorted(_core.hog_pyramid(pixels, CELL_SIZE, 1, False, 1), key=lambda level: -level[0])
        return [FeatureMap(values, (CELL_SIZE / scale,) * 2) for scale, values in levels]

    def windows(self, pixels: Bytes, boxes: ArrayLike, shape: tuple[int, int]) -> Floats:
        """Each box is warped to the shape. Pixels past the image's edge repeat it."""
        corners = np.asarray(boxes, float).reshape(-1, 2, 2)
        windows = [_core.hog(_warp(pixels, box, shape), CELL_SIZE) for box in corners]
        return np.array(windows, np.float32).reshape(-1, *shape, CHANNELS)

    def mirror(self, windows: Floats) -> Floats:
        return windows[..., ::-1, _core.MIRRORED_CHANNELS]


HOG = Hog()


def _warp(pixels: Bytes, corners: Floats, shape: tuple[int, int]) -> Bytes:
    """The box stretched to `shape` cells, with the ring of cells around it that HOG drops."""
    cells = np.array(shape[::-1])
    corners = corners + np.outer([-1, 1], (corners[1] - corners[0]) / cells)
    (left, top), (right, bottom) = np.floor(corners[0]).astype(int), np.ceil(corners[1]).astype(int)
    crop = pixels.take(range(top, bottom), 0, mode="clip").take(range(left, right), 1, mode="clip")
    size, within = ((cells + 2) * CELL_SIZE).tolist(), (corners - (left, top)).ravel().tolist()
    return np.asarray(Image.fromarray(crop).resize(size, Image.Resampling.BILINEAR, within))
