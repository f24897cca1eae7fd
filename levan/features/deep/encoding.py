"""What is kept of the network's pass over a photo, for all concepts alike: whitened tokens, in bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from levan import _core
from levan.arrays import Bytes, Floats
from levan.features.cache import cached_arrays
from levan.features.deep.patches import PATCH_SIZE, scaled_to_grid
from levan.features.network import WIDTH, Network, Tokens
from levan.parallel.threads import thread_map

USUAL_SIDE = 448
DEPTH = 256
STEPS = 16  # codes to a standard deviation
PROJECTION = Path(__file__).with_name("projection.safetensors")
# A panorama counts as several photos of this shape side by side, up to this many times the patches of a square one.
WIDEST_SHAPE, MOST_SQUARES = 2, 4
# Attention takes time in the square of the patches, so more than these are cut into tiles that share a margin.
WHOLE_PATCHES, TILE_SIDE, TILE_MARGIN = 1300, 24, 1
FAST_SHARE = 0.4  # of the patches


@dataclass(frozen=True, eq=False)
class Encoding:
    """`codes` are the tokens, (rows, columns, 256), and cover the photo evenly. `summary` is the class token, (256,).

    Both are whitened principal components, in sixteenths of a standard deviation.
    """

    codes: NDArray[np.int8]
    summary: NDArray[np.int8]


_noted: ContextVar[dict[float, Encoding]] = ContextVar("noted")


@contextmanager
def noted_encodings() -> Iterator[dict[float, Encoding]]:
    """Collects by their side the encodings that this thread makes meanwhile, so that a later step needs no pass."""
    previous = _noted.set({})
    try:
        yield _noted.get()
    finally:
        _noted.reset(previous)


def encode(
    pixels: Bytes, side: float = USUAL_SIDE, threads: int = 1, cached: bool = False, fast: bool = False
) -> Encoding:
    """The encoding of an RGB photo at a longer side of `side` pixels. If `cached`, it is computed only once.

    A `fast` one sees the plainer parts of the photo at half the resolution.
    """
    network, grid, share = Network(), encoded_shape(pixels.shape, side), FAST_SHARE if fast else 1

    def compute() -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        if grid[0] * grid[1] <= WHOLE_PATCHES:
            tokens = network.tokens_on(pixels, *grid, threads, share)
        else:
            tokens = _tiled_tokens(network, pixels, *grid, threads, share)
        return project(tokens.patches), project(tokens.summary)

    key = network.name, "fast-encoding-1" if fast else "encoding-1", grid
    encoding = Encoding(*(cached_arrays(key, pixels, compute) if cached else compute()))
    _noted.get({})[side] = encoding
    return encoding


def encoded_shape(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    """The rows and columns of the encoding of a photo of this shape."""
    short, long = sorted(shape[:2])
    patches_a_pixel = side / PATCH_SIZE / max(min(long, WIDEST_SHAPE * short), sqrt(short * long / MOST_SQUARES))
    most = ceil(MOST_SQUARES * WIDEST_SHAPE * side / PATCH_SIZE)
    rows, columns = (min(max(round(length * patches_a_pixel), 1), most) for length in shape[:2])
    return rows, columns


def project(tokens: Floats) -> NDArray[np.int8]:
    """The codes of the network's tokens, (..., 384)."""
    centred = tokens.reshape(-1, WIDTH) - projection()["mean"]
    whitened = _core.multiply(centred, projection()["whitening"])
    codes: NDArray[np.int8] = np.rint(STEPS * whitened).clip(-127, 127).astype(np.int8)
    return codes.reshape(*tokens.shape[:-1], DEPTH)


@cache
def projection() -> dict[str, Floats]:
    """`mean` and `whitening`, and for each component its `deviations` before whitening and its `mirror_signs`."""
    return {name: array.astype(np.float32) for name, array in load_file(PROJECTION).items()}


def _tiled_tokens(network: Network, pixels: Bytes, rows: int, columns: int, threads: int, share: float) -> Tokens:
    """The class token is the mean of the tiles'."""
    scaled = scaled_to_grid(pixels, rows, columns)
    patches = np.empty((rows, columns, WIDTH), np.float32)

    def fill(tile: tuple[tuple[int, int], ...]) -> Floats:
        (top, bottom), (left, right) = tile
        above, before = min(top, TILE_MARGIN), min(left, TILE_MARGIN)
        seen = scaled[(top - above) * PATCH_SIZE : (bottom + TILE_MARGIN) * PATCH_SIZE]
        seen = seen[:, (left - before) * PATCH_SIZE : (right + TILE_MARGIN) * PATCH_SIZE]
        tokens = network.tokens_on(seen, seen.shape[0] // PATCH_SIZE, seen.shape[1] // PATCH_SIZE, share=share)
        patches[top:bottom, left:right] = tokens.patches[above:, before:][: bottom - top, : right - left]
        return tokens.summary

    cuts = (np.linspace(0, length, ceil(length / TILE_SIDE) + 1).round().astype(int) for length in (rows, columns))
    summaries = list(thread_map(fill, product(*map(pairwise, cuts)), threads))
    return Tokens(patches, np.mean(summaries, axis=0))
