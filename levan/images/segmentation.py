"""Sharpens a rough guess at an object's pixels by the photo's own colours.

As in GrabCut (Rother, Kolmogorov and Blake, 2004), the colours of object and surroundings are estimated from the
present guess, and the guess from the colours. The cut is replaced by mean-field steps (Krähenbühl and Koltun, 2011):
each pixel takes the vote of those that are near it and of like colour, counted in a coarse histogram.
"""

import numpy as np
from numpy.typing import ArrayLike

from levan.arrays import Bytes, Floats

COLOUR_BINS, PLACE_BINS = 12, 3
STEPS = 4
COLOUR_WEIGHT, NEIGHBOUR_WEIGHT = 1.5, 1.5
COLOUR_BLUR, PLACE_BLUR, NEIGHBOUR_BLUR = 0.5, 0.8, 1.2  # standard deviations, in bins and in pixels
AREA_PULL = 0.7  # how far each step moves towards an expected area
DOUBT = 0.03  # keeps a vote from being certain


def sharpen(pixels: Bytes, prior: Floats, share: float | None = None) -> Floats:
    """The log odds that each pixel is the object's, from log odds that take no account of its colour.

    A weak prior lets the object take everything or nothing, so its area can be held near this `share` of the pixels.
    """
    rows, columns = prior.shape
    places = np.ix_(np.arange(rows) * PLACE_BINS // rows, np.arange(columns) * PLACE_BINS // columns)
    colours = np.moveaxis(pixels.astype(int) * COLOUR_BINS // 256, 2, 0)
    shape = (PLACE_BINS,) * 2 + (COLOUR_BINS,) * 3
    bins = np.ravel_multi_index((*places, *colours), shape)

    def sum_of_like(values: Floats) -> Floats:
        counts = np.bincount(bins.ravel(), values.ravel(), np.prod(shape)).reshape(shape)
        return blurred(counts, [PLACE_BLUR] * 2 + [COLOUR_BLUR] * 3).ravel()[bins]

    voters, odds = sum_of_like(np.ones(prior.shape)), prior
    for _ in range(STEPS):
        chance = probability(odds)
        colour_vote = log_odds(sum_of_like(chance) / voters, DOUBT)
        neighbour_vote = 2 * blurred(chance, [NEIGHBOUR_BLUR] * 2) - 1
        odds = prior + COLOUR_WEIGHT * colour_vote + NEIGHBOUR_WEIGHT * neighbour_vote
        if share is not None:
            odds -= AREA_PULL * np.quantile(odds, 1 - share)
    return odds


def probability(odds: Floats) -> Floats:
    """The logistic function."""
    return np.asarray((1 + np.tanh(odds / 2)) / 2)


def log_odds(chance: Floats, doubt: float) -> Floats:
    """Its inverse, kept finite by `doubt`."""
    return np.asarray(np.log((chance + doubt) / (1 - chance + doubt)))


def blurred(values: Floats, deviations: list[float]) -> Floats:
    """A Gaussian mean along each axis, for short axes."""
    values = values.astype(np.float32)
    for deviation in deviations:
        steps = np.arange(len(values), dtype=np.float32)
        kernel = np.exp(-0.5 * np.minimum(((steps[:, None] - steps) / deviation) ** 2, 50))
        values = np.tensordot(values, kernel / kernel.sum(axis=0), (0, 0))  # which moves the first axis to the end
    return values


def resampled(values: ArrayLike, shape: tuple[int, ...], box: ArrayLike = (0, 0, 1, 1)) -> Floats:
    """The part of a map within `box`, in fractions of it, at these rows and columns. Its edges extend outwards."""
    cells = np.asarray(values, np.float32)
    left, top, right, bottom = np.asarray(box, float).tolist()
    to_rows = _triangle_filter(top, bottom, shape[0], cells.shape[0])
    to_columns = _triangle_filter(left, right, shape[1], cells.shape[1])
    rows = (to_rows @ cells.reshape(len(cells), -1)).reshape(shape[0], *cells.shape[1:])
    return np.asarray(rows @ to_columns.T if cells.ndim == 2 else to_columns @ rows)


def _triangle_filter(start: float, end: float, n_out: int, n_in: int) -> Floats:
    step = (end - start) * n_in / n_out
    centres = (start * n_in + step * (np.arange(n_out, dtype=np.float32) + 0.5) - 0.5).clip(0, n_in - 1)
    weights = (1 - np.abs(centres[:, None] - np.arange(n_in, dtype=np.float32)) / max(0.75 * step, 1)).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
