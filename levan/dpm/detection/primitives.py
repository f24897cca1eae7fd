"""The stages of detection on their own, on NumPy arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from levan import _core
from levan.arrays import Floats, Ints
from levan.checks import whole_number
from levan.dpm.model import MAX_INTERVAL
from levan.errors import InputError
from levan.features.hog import CHANNELS
from levan.images.loading import ImageLike, load_image
from levan.parallel.threads import thread_count

MAX_CELL_SIZE = 4096


class Pyramid(NamedTuple):
    """Feature maps from finest to coarsest. A cell of level i spans `cell_size / scales[i]` pixels of the image."""

    levels: list[Floats]
    scales: Floats


class Transformed(NamedTuple):
    """The best deformed score around each anchor, and the row and column at which it is reached."""

    scores: Floats
    rows: Ints
    columns: Ints


def hog(image: ImageLike, cell_size: int = 8) -> Floats:
    """The HOG features of voc-release5, shaped (rows - 2, columns - 2, 32) for a grid of rows x columns cells.

    Channels 0-17 are signed orientations, 18-26 unsigned ones and 27-30 texture. Channel 31 is 0; it marks padding.
    """
    return _core.hog(load_image(image), whole_number("cell_size", cell_size, 1, MAX_CELL_SIZE))


def hog_pyramid(
    image: ImageLike,
    cell_size: int = 8,
    interval: int = 10,
    *,
    extra_octave: bool = False,
    padding: tuple[int, int] = (0, 0),
    n_jobs: int | None = None,
) -> Pyramid:
    """The feature pyramid of voc-release5, with `interval` levels to an octave.

    The first octave has cells of half the size, and an extra octave before it has a quarter. `padding` adds that many
    rows and columns on every side, 0 but for a 1 in channel 31; the reference pads by a model's `maxsize` plus one.
    """
    if whole_number("cell_size", cell_size, 4, MAX_CELL_SIZE) % (4 if extra_octave else 2):
        raise InputError(f"cell_size must halve evenly for each finer octave, got {cell_size}")
    interval = whole_number("interval", interval, 1, MAX_INTERVAL)
    if np.shape(padding) != (2,):
        raise InputError(f"padding must be (rows, columns), got {padding!r}")
    rows, columns = (whole_number("padding", cells, 0, 1000) for cells in padding)
    levels = _core.hog_pyramid(load_image(image), cell_size, interval, bool(extra_octave), thread_count(n_jobs))
    levels.sort(key=lambda level: -level[0])
    maps = [_padded(features, rows, columns) if rows or columns else features for _, features in levels]
    return Pyramid(maps, np.array([scale for scale, _ in levels]))


def correlate(features: ArrayLike, filters: ArrayLike) -> Floats:
    """The response of each filter wherever it fits within a (rows, columns, 32) feature map.

    `filters` is (height, width, 32) or a stack of those, which shares work. Entry (y, x) of a response has the
    filter's top left cell at (y, x).
    """
    features, filters = _numbers("features", features), _numbers("filters", filters)
    if features.ndim != 3 or features.shape[2] != CHANNELS:
        raise InputError(f"features must have shape (rows, columns, {CHANNELS}), got {features.shape}")
    if filters.ndim not in (3, 4) or filters.shape[-1] != CHANNELS or 0 in filters.shape[-3:]:
        raise InputError(f"filters must have shape ([count,] height, width, {CHANNELS}), got {filters.shape}")
    if not (np.isfinite(features).all() and np.isfinite(filters).all()):
        raise InputError("features and filters must be finite")
    return _core.correlate(features, filters) if filters.ndim == 4 else _core.correlate(features, filters[None])[0]


def distance_transform(scores: ArrayLike, deformation: ArrayLike) -> Transformed:
    """For each anchor, the most that a part gets by moving up to 4 cells along each axis.

    With d the anchor minus the placement and `deformation` (a, b, c, e), moving costs
    `a * dx**2 + b * dx + c * dy**2 + e * dy`. Ties go left, then up. A score of -inf forbids a placement.
    """
    scores, deformation = _numbers("scores", scores), _numbers("deformation", deformation)
    if scores.ndim != 2:
        raise InputError(f"scores must have shape (rows, columns), got {scores.shape}")
    if not (scores < np.inf).all():
        raise InputError("scores must not hold NaN or +inf")
    if deformation.shape != (4,) or not np.isfinite(deformation).all():
        raise InputError(f"deformation must be 4 finite numbers, got {deformation.tolist()}")
    return Transformed(*_core.distance_transform(scores, deformation.tolist()))


@np.errstate(over="ignore")  # what overflows is refused as not finite
def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.require(np.asarray(values).astype(np.float32, casting="same_kind", copy=False), requirements="A")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error


def _padded(features: Floats, rows: int, columns: int) -> Floats:
    height, width, _ = features.shape
    padded = np.zeros((height + 2 * rows, width + 2 * columns, CHANNELS), np.float32)
    padded[..., -1] = 1
    padded[rows : rows + height, columns : columns + width] = features
    return padded
