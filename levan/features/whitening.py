"""Whitened HOG (Hariharan, Malik & Ramanan, 2012): filters from positives alone, against fixed background statistics.

The statistics are a cell's mean and the covariance of two cells at each offset, taken as the same everywhere in a
photo and under mirroring. The truncation channel has none.
"""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from scipy import fft, linalg

from levan import _core
from levan.arrays import Floats
from levan.features.hog import CHANNELS, HOG
from levan.files.writing import atomic_write
from levan.images.loading import ImageLike, load_image

MAX_SIDE = 20
RIDGE = 0.01
STATISTICS = Path(__file__).with_name("background.safetensors")
_DEPTH = CHANNELS - 1


def whiten(features: Floats) -> Floats:
    """(n, rows, columns, 32) features as rows in which background has zero mean and no strong correlations."""
    centred = (features[..., :_DEPTH] - _statistics()["mean"]).reshape(len(features), -1).astype(np.float32)
    return np.asarray(
        linalg.solve_triangular(_factor(*features.shape[1:3]), centred.T, lower=True, check_finite=False).T
    )


def lda_filter(features: Floats) -> tuple[Floats, float]:
    """The filter and bias that best tell the mean of (n, rows, columns, 32) features from background.

    Background scores 0 on average; the ridge keeps its standard deviation somewhat below 1.
    """
    shape = features.shape[1:3]
    direction = whiten(features.mean(axis=0, keepdims=True))[0]
    direction /= np.linalg.norm(direction)
    weights = linalg.solve_triangular(_factor(*shape), direction, lower=True, trans="T", check_finite=False)
    root = np.zeros((*shape, CHANNELS))
    root[..., :_DEPTH] = weights.reshape(*shape, _DEPTH)
    # A cell outside the image counts as an average one.
    root[..., _DEPTH] = root[..., :_DEPTH] @ _statistics()["mean"]
    return root, -float(root[..., _DEPTH].sum())


def mean_cell() -> Floats:
    """The 32 features of an average cell of background."""
    return np.pad(_statistics()["mean"].astype(np.float64), (0, 1))


def cell_covariance() -> Floats:
    """The (32, 32) covariance of the features of one cell of background."""
    return np.pad(_statistics()["covariance"][0, 0].astype(np.float64), (0, 1))


def write_statistics(images: Iterable[ImageLike], path: str | os.PathLike[str]) -> None:
    """Measures the statistics on photos and their mirror images, at each octave of the pyramid."""
    size = 64 + MAX_SIDE
    maps = (level.values for image in images for level in HOG.maps(load_image(image, 500))[1:])
    spectrum = np.zeros((size, size // 2 + 1, CHANNELS, CHANNELS), np.complex128)
    while batch := list(islice(maps, 64)):
        canvas = np.zeros((size, size, 2 * len(batch), CHANNELS), np.float32)
        for index, features in enumerate([*batch, *map(HOG.mirror, batch)]):
            cells = canvas[: features.shape[0], : features.shape[1], index]
            cells[:] = features
            cells[..., _DEPTH] = 1  # so that the same products also count the pairs and sum their features
        waves = fft.rfft2(canvas, axes=(0, 1))
        spectrum += waves.conj().swapaxes(2, 3) @ waves
    sums = fft.irfft2(spectrum, (size, size), axes=(0, 1))[:MAX_SIDE, :MAX_SIDE]
    moments = sums / sums[..., _DEPTH:, _DEPTH:]
    covariance = moments - moments[..., _DEPTH:] * moments[..., _DEPTH:, :]
    arrays = {
        "mean": moments[0, 0, _DEPTH, :_DEPTH].astype(np.float32),
        "covariance": np.ascontiguousarray(covariance[..., :_DEPTH, :_DEPTH], np.float16),
    }
    with atomic_write(path) as file:
        file.write(save(arrays))


@cache
def _statistics() -> dict[str, Floats]:
    return load_file(STATISTICS)


@lru_cache(maxsize=6)
def _factor(rows: int, columns: int) -> Floats:
    """The Cholesky factor of a window's covariance."""
    rightward = _statistics()["covariance"].astype(np.float32)
    mirror = _core.MIRRORED_CHANNELS[:_DEPTH]
    downward = np.concatenate([rightward[:, :0:-1][:, :, mirror][..., mirror], rightward], axis=1)
    by_offset = np.concatenate([downward[:0:-1, ::-1].swapaxes(2, 3), downward])
    y, x = np.indices((rows, columns)).reshape(2, -1)
    blocks = by_offset[y - y[:, None] + MAX_SIDE - 1, x - x[:, None] + MAX_SIDE - 1]
    covariance = blocks.swapaxes(1, 2).reshape(len(y) * _DEPTH, -1)
    covariance[np.diag_indices_from(covariance)] += RIDGE
    return np.asarray(linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))
