"""An image as the network's input: its patches, and where each lies.

To save time, the plainest blocks of 2 x 2 patches can each be shrunk to one patch, whose token then stands for all
four. This is mixed-resolution tokenisation (Ronen, Levy and Golbert, 2023), with no retraining.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from levan.arrays import Bytes, Floats, Ints

PATCH_SIZE = 14
POSITION_GRID = 37  # the network learned a position embedding for so many rows and columns


@dataclass(frozen=True, eq=False)
class Patches:
    """The graph's `inputs`, and for each of the image's (rows, columns) cells the number of the patch that shows it."""

    inputs: dict[str, Any]
    numbers: Ints


def cut_into_patches(pixels: Bytes, rows: int, columns: int, share: float = 1) -> Patches:
    """Of an RGB image that is scaled to this grid. Blocks are merged until this `share` of the patches is left."""
    scaled = scaled_to_grid(pixels, rows, columns)
    to_rows, to_columns = _resampling(rows), _resampling(columns)
    patches, numbers = _patches_of(scaled), np.arange(rows * columns).reshape(rows, columns)
    places = numbers // columns * len(to_columns) + numbers % columns
    if not (n_merged := min(round((1 - share) * rows * columns / 3), (rows // 2) * (columns // 2))):
        patches, places = patches.reshape(rows * columns, -1), places.ravel()
    else:
        halved = np.asarray(Image.fromarray(scaled).reduce(2))
        blocks = _patches_of(halved[: rows // 2 * PATCH_SIZE, : columns // 2 * PATCH_SIZE])
        y, x = np.unravel_index(np.argsort(_detail(blocks), axis=None, kind="stable")[:n_merged], blocks.shape[:2])
        corners = (2 * y + np.array([[0], [0], [1], [1]]), 2 * x + np.array([[0], [1], [0], [1]]))
        is_single = np.ones((rows, columns), bool)
        is_single[corners] = False
        numbers[corners], numbers[is_single] = np.arange(n_merged), n_merged + np.arange(is_single.sum())
        patches = np.concatenate([blocks[y, x], patches[is_single]])
        places = np.concatenate([(rows + y) * len(to_columns) + columns + x, places[is_single]])
    inputs = {"patches": patches[None], "to_rows": to_rows, "to_columns": to_columns, "places": places.astype(np.int64)}
    return Patches(inputs, numbers)


def scaled_to_grid(pixels: Bytes, rows: int, columns: int) -> Bytes:
    size = columns * PATCH_SIZE, rows * PATCH_SIZE
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


def _patches_of(image: Bytes) -> Bytes:
    rows, columns = image.shape[0] // PATCH_SIZE, image.shape[1] // PATCH_SIZE
    return image.reshape(rows, PATCH_SIZE, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)


def _detail(blocks: Bytes) -> Floats:
    """How much each block is likely to lose by being shrunk: its contrast, and less so the strength of its edges."""
    values = blocks.astype(np.float32)
    green = values[..., 1::3].reshape(*blocks.shape[:2], PATCH_SIZE, PATCH_SIZE)
    return np.asarray(values.std(axis=2) * np.sqrt(np.abs(np.diff(green)).mean(axis=(2, 3))))


@lru_cache(maxsize=256)
def _resampling(count: int) -> Floats:
    """The matrix that takes the trained positions to `count` of them, and then to each pair of those.

    It is bicubic and antialiased, as the publisher's is.
    """
    identity = Image.fromarray(np.eye(POSITION_GRID, dtype=np.float32))
    singles = np.asarray(identity.resize((POSITION_GRID, count), Image.Resampling.BICUBIC))
    return np.concatenate([singles, (singles[: count - 1 : 2] + singles[1::2]) / 2])
