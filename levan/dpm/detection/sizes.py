"""At which scales a photo is searched.

A model is trained for objects of some sizes relative to the photo, so a larger photo is shrunk to the model's
`photo_side` first. Smaller objects than that scale shows are found in a second search, at a finer one.
"""

from math import ceil, floor, log2, sqrt

from levan.dpm.model import Model
from levan.features.hog import HOG

MOST_ENLARGEMENT = 4
MOST_PIXELS = 50_000_000  # of an enlarged image
# A panorama counts as several photos of this shape side by side, but as no more than so many.
WIDEST_SHAPE, MOST_PHOTOS = 2, 20
# Features with no pyramid choose their own resolution. They get an image in which `min_size` spans this many pixels.
LEAST_SPAN = 48


def usual_scale(model: Model, size: tuple[int, int], min_size: float | None = None) -> float:
    """The factor, 1 at most, by which a photo of this width and height is shrunk for the model."""
    if model.photo_side is None:
        return 1.0
    n_photos = min(max(1, max(size) / min(size) / WIDEST_SHAPE), MOST_PHOTOS)
    scale = n_photos * model.photo_side / max(size)
    if min_size and not has_pyramid(model):
        scale = max(scale, LEAST_SPAN / min_size)
    return min(1.0, scale)


def finer_scale(model: Model, size: tuple[int, int], min_size: float | None, interval: int) -> float | None:
    """The scale of the second search, if `min_size` needs one.

    It is whole octaves above the usual one, so that most models share it and none depends on which others are loaded.
    """
    if not min_size or not has_pyramid(model):
        return None
    usual = usual_scale(model, size)
    wanted = ceil(log2(smallest_window(model) / usual) - log2(min(min_size, 1e9)))
    largest = max(1, min(MOST_ENLARGEMENT, sqrt(MOST_PIXELS / (size[0] * size[1]))))
    # Whole steps keep the added levels in line with the others.
    octaves = min(wanted, floor(log2(largest / usual) * interval) / interval)
    return usual * 2**octaves if octaves > 0 else None


def smallest_object(model: Model, size: tuple[int, int], min_size: float | None = None) -> float:
    """The longer side of the smallest window that the search can reach, in the photo's pixels; 0 if not known."""
    if not has_pyramid(model):
        return 0
    return smallest_window(model) / (finer_scale(model, size, min_size, model.interval) or usual_scale(model, size))


def scaled_side(size: tuple[int, int], scale: float) -> int:
    return max(1, round(max(size) * scale))


def has_pyramid(model: Model) -> bool:
    return model.features.name == HOG.name


def smallest_window(model: Model) -> float:
    """The longer side of the smallest window in the model's pyramid, in pixels of the image that is searched."""
    return model.finest_cell * min(int(max(component.root.shape[:2])) for component in model.components)


def largest_finest_window(model: Model) -> float:
    """The same for the largest component. Any larger window lies on a coarser level than the finest."""
    return model.finest_cell * max(int(max(component.root.shape[:2])) for component in model.components)
