"""Where the main object of a single photo is, from its colours alone.

Sky, water, floors and walls reach the photo's edge with little change of colour, and the object does not. So saliency
is the minimum barrier distance from the edge (Strand et al., 2013), found by raster scans (Zhang et al., 2015), and
then sharpened by the colour histograms of what is near and what is far. All photos of a batch are scanned at once.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from levan.arrays import Bools, Bytes, Floats

GRID = 56  # cells to a side of a map
SALIENT = 0.55
COLOUR_BINS = 10  # to a channel
_CHROMA_WEIGHT = 2
_SCANS = 8  # twice in each direction
_BATCH = 256


def saliency_maps(images: Sequence[Bytes]) -> Floats:
    """An (n, GRID, GRID) map from 0 to 1 for each image, squeezed to a square."""
    return np.concatenate([_saliency(images[start : start + _BATCH]) for start in range(0, len(images), _BATCH)])


def salient_box(saliency: Floats) -> Floats:
    """The box of the salient region that has most weight near the centre, as fractions of the image."""
    labels, _ = ndimage.label(saliency > SALIENT)
    if not labels.any():
        return np.array([0.0, 0, 1, 1])
    masses = np.bincount(labels.ravel(), (saliency * _centre_weights(0.8)).ravel())
    return region_box(labels == 1 + masses[1:].argmax())


def region_box(region: Bools) -> Floats:
    """The box of all but a region's thinnest outliers, as fractions of its square grid."""
    edges = np.linspace(0, 1, len(region) + 1)
    spans = [np.interp([0.005, 0.995], np.r_[0, region.sum(axis).cumsum()] / region.sum(), edges) for axis in (0, 1)]
    return np.transpose(spans).ravel()


def foreground_chance(colours: Floats, foreground: Floats, background: Floats) -> Floats:
    """For (n, rows, columns, 3) colours from 0 to 1, how typical each is of its own image's weighted foreground."""
    shape = (len(colours), *[COLOUR_BINS] * 3)
    channels = np.moveaxis((colours * COLOUR_BINS).astype(int).clip(0, COLOUR_BINS - 1), 3, 0)
    bins = np.ravel_multi_index((np.arange(len(colours))[:, None, None], *channels), shape)

    def likelihood(weights: Floats) -> Floats:
        counts = np.bincount(bins.ravel(), weights.ravel(), np.prod(shape)).reshape(shape)
        counts = ndimage.gaussian_filter(counts, (0, 0.5, 0.5, 0.5))
        return np.asarray((counts / (counts.sum(axis=(1, 2, 3), keepdims=True) + 1e-9)).ravel()[bins] + 1e-5)

    inside = likelihood(foreground)
    return np.asarray(inside / (inside + likelihood(background)))


def barrier_distances(colours: Floats) -> Floats:
    """For each cell, the least range of colour, summed over the channels, along a path from the image's edge."""
    distances = np.full(colours.shape[:3], np.inf, np.float32)
    distances[:, [0, -1]] = distances[:, :, [0, -1]] = 0
    highest, lowest = colours.copy(), colours.copy()  # along each cell's best path so far
    for turns in range(_SCANS):
        colour, distance, high, low = (np.rot90(each, turns, (1, 2)) for each in (colours, distances, highest, lowest))
        for row in range(1, colour.shape[1]):
            new_high, new_low = (
                np.maximum(high[:, row - 1], colour[:, row]),
                np.minimum(low[:, row - 1], colour[:, row]),
            )
            barrier = (new_high - new_low).sum(axis=2)
            is_better = barrier < distance[:, row]
            np.copyto(distance[:, row], barrier, where=is_better)
            np.copyto(high[:, row], new_high, where=is_better[..., None])
            np.copyto(low[:, row], new_low, where=is_better[..., None])
    return distances


def _saliency(images: Sequence[Bytes]) -> Floats:
    small = [Image.fromarray(pixels).resize((GRID, GRID), Image.Resampling.BOX).convert("YCbCr") for pixels in images]
    colours = np.array(small, np.float32) / 256
    colours[..., 1:] = 0.5 + _CHROMA_WEIGHT * (colours[..., 1:] - 0.5)
    saliency = _scaled(barrier_distances(colours))
    for _ in range(2):
        chance = foreground_chance(colours, saliency**2 * _centre_weights(1.2), (1 - saliency) ** 2)
        saliency = _scaled(ndimage.gaussian_filter((saliency + chance) / 2, (0, 1, 1)))
    return saliency


def _centre_weights(width: float) -> Floats:
    offsets = np.linspace(-1, 1, GRID)
    return np.asarray(np.exp(-(offsets[:, None] ** 2 + offsets**2) / width))


def _scaled(maps: Floats) -> Floats:
    return np.asarray((maps / (np.quantile(maps, 0.95, axis=(1, 2), keepdims=True) + 1e-6)).clip(0, 1))
