"""Measures, on photos and models, the statistics that levan.dpm.detection.cascade reads."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save
from scipy import linalg, ndimage

from levan._core import PATCH_SIDE
from levan.arrays import Bytes, Floats
from levan.dpm.detection.cascade import CODE_DEVIATION, FoldedComponent, as_patches, fold
from levan.dpm.detection.primitives import hog_pyramid
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model
from levan.features.hog import CHANNELS
from levan.features.whitening import cell_covariance
from levan.files.writing import atomic_write
from levan.images.loading import ImageLike, load_image

BORDER = 10  # cells, which is enough for roots of up to 16
WINDOWS = 3  # for each component on each level


def write_statistics(
    components: Sequence[Component], images: Iterable[ImageLike], path: str | os.PathLike[str]
) -> None:
    """Fits what parts gain by moving, then the 32 directions of a cell and of a patch that say most about scores."""
    rng, covariance = np.random.default_rng(0), cell_covariance()
    folds = [fold(component, covariance) for component in components]
    scanner = Scanner([Model("", (component,), padding=(8, 8)) for component in components])
    maps: list[Floats] = []
    rows: list[Floats] = []
    for image in images:
        pixels = load_image(image, int(rng.integers(250, 500)))
        inputs = list(_inputs(pixels))
        rows += _gains(scanner, folds, pixels, inputs, rng)
        maps += [level[BORDER - 1 : 1 - BORDER, BORDER - 1 : 1 - BORDER] for level in inputs]
    table = np.array(rows)
    fit = linalg.lstsq(table[:, :-1], table[:, -1], cond=1e-3)[0]
    texture, gain = np.split(fit, [2 * CHANNELS])

    # Filters are smooth, so what counts is how cells vary together with their neighbours.
    cells = np.concatenate([level.reshape(-1, 2 * CHANNELS) for level in maps])
    smooth = np.concatenate(
        [ndimage.gaussian_filter(level, 0.7, axes=(0, 1)).reshape(-1, 2 * CHANNELS) for level in maps]
    )
    weights = [folded.weights + folded.cover[..., None] * texture for folded in folds]
    mean = cells.mean(axis=0, dtype=np.float64)
    cell_encoder, cell_decoder = _best_directions(weights, np.cov(smooth.T), np.cov(cells.T))

    views = (sliding_window_view((level - mean) @ cell_encoder, (PATCH_SIDE,) * 2, axis=(0, 1)) for level in maps)
    patches = np.concatenate(
        [np.moveaxis(view[::2, ::2], 2, 4).reshape(-1, PATCH_SIDE**2 * CHANNELS) for view in views]
    )
    patch_covariance = np.cov(patches.T)
    patch_weights = [as_patches(each @ cell_decoder) for each in weights]
    patch_encoder, patch_decoder = _best_directions(patch_weights, patch_covariance, patch_covariance)
    arrays = {
        "covariance": covariance,
        "texture": texture,
        "gain": gain,
        "mean": mean,
        "cell_encoder": cell_encoder,
        "cell_decoder": cell_decoder,
        "patch_covariance": patch_covariance,
        "patch_encoder": patch_encoder.T.reshape(CHANNELS, PATCH_SIDE, PATCH_SIDE, CHANNELS),
        "patch_decoder": patch_decoder,
    }
    with atomic_write(path) as file:
        file.write(save({name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}))


def _best_directions(filters: Sequence[Floats], relevant: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The encoder of inputs and the decoder of weights that keep most of the filters' responses in 32 codes.

    `relevant` is the inputs' covariance as it matters to the responses, and `covariance` sets the codes' scale.
    """
    root = linalg.cholesky(relevant + 1e-8 * np.eye(len(relevant)), lower=True)
    whitened = [each.reshape(-1, len(root)) @ root for each in filters]
    stacked = np.concatenate([each / np.linalg.norm(each) for each in whitened])
    directions = linalg.svd(stacked, full_matrices=False)[2][:CHANNELS].T
    encoder = linalg.solve(root.T, directions)
    steps = np.sqrt(np.diag(encoder.T @ covariance @ encoder)) / CODE_DEVIATION
    return encoder / steps, root @ directions * steps


def _inputs(pixels: Bytes) -> Iterator[Floats]:
    """For each octave of roots, the cells that FoldedComponent.weights applies to, with a border."""
    levels = hog_pyramid(pixels, interval=1).levels
    for parts, roots in pairwise(levels):
        rows, columns, _ = roots.shape
        inputs = np.zeros((rows + 2 * BORDER, columns + 2 * BORDER, 2 * CHANNELS), np.float32)
        inputs[..., -1] = 1
        inside, under = inputs[BORDER:-BORDER, BORDER:-BORDER], parts[1 : 2 * rows + 1, 1 : 2 * columns + 1]
        inside[:] = np.dstack([roots, under.reshape(rows, 2, columns, 2, CHANNELS).mean(axis=(1, 3))])
        inputs[..., CHANNELS - 1] = (inputs[..., CHANNELS:] ** 2).sum(axis=2)
        yield inputs


def _gains(
    scanner: Scanner, folds: Sequence[FoldedComponent], pixels: Bytes, maps: Sequence[Floats], rng: np.random.Generator
) -> Iterator[Floats]:
    """For random windows: the cells under the parts, the gain terms, and the score less that of the folded weights."""
    found = scanner.scan(pixels, 1)
    order = np.argsort(found.models, kind="stable")
    for model, folded, rows in zip(
        scanner.models, folds, np.split(order, np.cumsum(np.bincount(found.models))[:-1]), strict=True
    ):
        shape, places = folded.cover.shape, found.places[rows]
        for octave, level in enumerate(maps, 1):
            centres = places[:, 2:] + np.array(shape) // 2 - 1
            inside = (centres >= 0) & (centres < np.array(level.shape[:2]) - 2 * BORDER)
            windows = sliding_window_view(level, shape, axis=(0, 1))
            for row in rng.permutation(rows[(places[:, 0] == octave) & inside.all(axis=1)])[:WINDOWS]:
                cells = windows[tuple(found.places[row, 2:] + BORDER - 1)].transpose(1, 2, 0)
                gain = found.scores[row] - model.components[0].bias[:octave][-1] - np.vdot(cells, folded.weights)
                yield np.r_[np.tensordot(folded.cover, cells, 2), folded.gain_terms, gain] / folded.gain_terms[0]
