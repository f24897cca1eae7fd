"""Makes search results look like the photos that a detector will meet: small, cut off and crowded.

Instances are cut out by their masks and pasted into other photos (Dwibedi, Misra and Hebert, ICCV 2017), some of them
touching. Pasting pixels shows how a small object looks to the network, and costs a pass for each mosaic. Pasting tokens
costs nothing, and shows where boxes lie.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.training.deep.scenes import Scene
from levan.features.deep.encoding import USUAL_SIDE, encode
from levan.features.network import PATCH_SIZE
from levan.images.boxes import as_boxes, intersections
from levan.images.segmentation import resampled
from levan.webly.deep.views import open_photo
from levan.webly.sources import Photo

PASTES = 3, 8  # the least and the most to a mosaic
SIZES = 2.5, 15  # the square root of an instance's area, in cells
TOUCHING_SHARE, SIZE_SPREAD, MOST_OVERLAP = 0.4, 0.2, 0.4
OVERHANG = 1 / 3  # of an instance, beyond the mosaic's edge
LEAST_VISIBLE, LEAST_SIDE = 0.55, 1.2  # a share of an instance, and cells. Others count neither way
TRIES = 8
# The network is less sure of an object in a real photo than in a search result, so pasted tokens are faded.
LEAST_OPACITY = 1.0


@dataclass(frozen=True, eq=False)
class Cutout:
    """An instance: its photo with its scene, its box as fractions of those, and its mask within the box."""

    photo: Photo
    scene: Scene
    box: Floats
    mask: Bools


Chooser = Callable[[np.random.Generator], Cutout]


def token_mosaic(canvas: Scene, choose: Chooser, rng: np.random.Generator) -> Scene:
    """The canvas with instances' tokens pasted in."""
    codes = canvas.encoding.codes.astype(np.float32)
    scene = _paste_all(canvas, codes, lambda cutout: cutout.scene.encoding.codes, choose, LEAST_OPACITY, rng)
    return replace(scene, encoding=replace(canvas.encoding, codes=np.rint(codes).astype(np.int8)))


def pixel_mosaic(canvas: Scene, photo: Photo, choose: Chooser, rng: np.random.Generator) -> Scene:
    """The canvas, whose `photo` this is, as the network sees it once instances' pixels are pasted in."""
    pixels = resampled(open_photo(photo), tuple(PATCH_SIZE * cells for cells in canvas.size[::-1]))
    scene = _paste_all(canvas, pixels, lambda cutout: open_photo(cutout.photo), choose, 1, rng)
    side = min(max(pixels.shape[:2]), USUAL_SIDE)
    encoding = encode(np.rint(pixels).astype(np.uint8), side, cached=True)
    stretch = np.tile(np.divide(encoding.codes.shape[1::-1], canvas.size), 2)
    return Scene(encoding, scene.boxes * stretch, scene.ignored * stretch)


def _paste_all(
    canvas: Scene,
    values: Floats,
    values_of: Callable[[Cutout], np.ndarray],
    choose: Chooser,
    least_opacity: float,
    rng: np.random.Generator,
) -> Scene:
    """Pastes into `values`, which cover the canvas at any resolution. Gives the canvas with the boxes that result."""
    scale, limits = len(values) / canvas.size[1], values.shape[1::-1] * 2
    boxes = list(np.rint(canvas.boxes * scale).astype(int))
    owners = np.full(values.shape[:2], -1)
    for index, (left, top, right, bottom) in enumerate(boxes):
        owners[top:bottom, left:right] = index
    areas = [int((owners == index).sum()) for index in range(len(boxes))]
    last = None
    for _ in range(rng.integers(PASTES[0], PASTES[1] + 1)):
        cutout = choose(rng)
        beside = last if rng.random() < TOUCHING_SHARE else None
        last = _place(cutout, canvas.size, as_boxes(boxes) / scale, beside, rng)
        place = np.rint(last * scale).astype(int)
        left, top, right, bottom = shown = place.clip(0, limits)
        if min(right - left, bottom - top) < LEAST_SIDE * scale:
            continue
        part = (shown - np.tile(place[:2], 2)) / np.tile(place[2:] - place[:2], 2)
        within_photo = np.tile(cutout.box[:2], 2) + part * np.tile(cutout.box[2:] - cutout.box[:2], 2)
        target = values[top:bottom, left:right]
        opacity = resampled(cutout.mask, target.shape, part)
        change = resampled(values_of(cutout), target.shape, within_photo) - target
        target += rng.uniform(least_opacity, 1) * opacity[..., None] * change
        owners[top:bottom, left:right][opacity > 0.4] = len(boxes)
        boxes.append(shown)
        areas.append(int((opacity > 0.4).sum()))
    is_visible = np.bincount(owners[owners >= 0], minlength=len(boxes)) > LEAST_VISIBLE * np.array(areas)
    in_cells = as_boxes(boxes) / scale
    return Scene(canvas.encoding, in_cells[is_visible], np.r_[canvas.ignored, in_cells[~is_visible]])


def _place(
    cutout: Cutout, size: tuple[int, int], taken: Floats, beside: Floats | None, rng: np.random.Generator
) -> Floats:
    """A box in cells: at one side of `beside` and of about its size, or else where there is room."""
    shape = (cutout.box[2:] - cutout.box[:2]) * cutout.scene.size
    shape /= np.sqrt(shape.prod())
    if beside is not None:
        shape *= np.sqrt((beside[2:] - beside[:2]).prod()) * np.exp(rng.normal(0, SIZE_SPREAD))
        overlap = rng.uniform(0, MOST_OVERLAP) * shape[0]
        left = beside[0] - shape[0] + overlap if rng.random() < 0.5 else beside[2] - overlap
        corner = np.array([left, beside[1] + rng.normal(0, SIZE_SPREAD) * shape[1]])
        return np.r_[corner, corner + shape]
    shape *= min(np.exp(rng.uniform(*np.log(SIZES))), (size / shape).min())
    corners = rng.uniform(-OVERHANG * shape, size - (1 - OVERHANG) * shape, (TRIES, 2))
    places = np.hstack([corners, corners + shape])
    return np.asarray(places[intersections(places, taken).sum(axis=1).argmin()])
