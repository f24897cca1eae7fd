"""Makes search results look like the photos that a detector will meet: small, cut off and crowded.

Instances are cut out by their masks and pasted into other photos (Dwibedi, Misra and Hebert, ICCV 2017), some of them
touching. Pasting pixels shows how a small object looks to the network, and costs a pass for each mosaic. Pasting tokens
costs nothing, and shows where boxes lie.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from levan.arrays import Bools, Floats, Ints
from levan.dpm.training.deep.scenes import Scene
from levan.features.deep.encoding import USUAL_SIDE, Encoding, encode
from levan.features.deep.patches import PATCH_SIZE
from levan.images.boxes import as_boxes, as_fractions_of, intersections, part_of
from levan.images.segmentation import resampled
from levan.webly.deep.views import open_photo
from levan.webly.sources import Photo

PASTES = 3, 8  # the least and the most to a mosaic
SIZES = 2.5, 15  # the square root of an instance's area, in cells
TOUCHING_SHARE, SIZE_SPREAD, MOST_OVERLAP = 0.4, 0.2, 0.4
OVERHANG = 1 / 3  # of an instance, beyond the mosaic's edge
LEAST_VISIBLE, LEAST_SIDE = 0.55, 1.2  # a share of an instance, and cells
TRIES = 8
SURROUNDED_SHARE, SURROUNDINGS = 0.5, 0.5  # of the pastes; and of an instance, on each side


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
    mosaic = _Mosaic(canvas, canvas.encoding.codes.astype(np.float32))
    for cutout, place, _ in mosaic.plan(choose, rng):
        mosaic.paste(cutout.scene.encoding.codes, cutout, place)
    return mosaic.scene(replace(canvas.encoding, codes=np.rint(mosaic.values).astype(np.int8)))


def pixel_mosaic(canvas: Scene, photo: Photo, choose: Chooser, rng: np.random.Generator) -> Scene:
    """The canvas, whose `photo` this is, as the network sees it once instances' pixels are pasted in."""
    mosaic = _Mosaic(canvas, resampled(open_photo(photo), tuple(PATCH_SIZE * cells for cells in canvas.size[::-1])))
    for cutout, place, is_touching in mosaic.plan(choose, rng):
        pixels = open_photo(cutout.photo)
        if rng.random() < SURROUNDED_SHARE and not is_touching and len(cutout.scene.boxes) == 1:
            mosaic.paste_surroundings(pixels, cutout.box, place)
        mosaic.paste(pixels, cutout, place)
    side = min(max(mosaic.values.shape[:2]), USUAL_SIDE)
    return mosaic.scene(encode(np.rint(mosaic.values).astype(np.uint8), side, cached=True))


class _Mosaic:
    """`values` cover the canvas at any resolution, and places are boxes in their rows and columns."""

    def __init__(self, canvas: Scene, values: Floats) -> None:
        self.values, self._canvas, self._scale = values, canvas, len(values) / canvas.size[1]
        self._owners = np.full(values.shape[:2], -1)  # the instance that is seen at each place
        self._boxes: list[Ints] = []
        self._areas: list[int] = []
        for box in np.rint(canvas.boxes * self._scale).astype(int):
            self._claim(box, np.ones(self._owners[_slices(box)].shape, bool))

    def plan(self, choose: Chooser, rng: np.random.Generator) -> Iterator[tuple[Cutout, Ints, bool]]:
        """Each next cutout, its place, and whether that touches the one before."""
        last = None
        for _ in range(rng.integers(PASTES[0], PASTES[1] + 1)):
            cutout = choose(rng)
            beside = last if rng.random() < TOUCHING_SHARE else None
            last = _place(cutout, self._canvas.size, as_boxes(self._boxes) / self._scale, beside, rng)
            place = np.rint(last * self._scale).astype(int)
            if np.diff(self._shown(place).reshape(2, 2), axis=0).min() >= LEAST_SIDE * self._scale:
                yield cutout, place, beside is not None

    def paste(self, source: ArrayLike, cutout: Cutout, place: Ints) -> None:
        """`source` covers the cutout's photo."""
        shown = self._shown(place)
        target, part = self.values[_slices(shown)], as_fractions_of(shown, place)
        mask = resampled(cutout.mask, target.shape, part)
        target += mask[..., None] * (resampled(source, target.shape, part_of(cutout.box, part)) - target)
        self._claim(shown, mask > 0.4)

    def paste_surroundings(self, source: ArrayLike, box: Floats, place: Ints) -> None:
        """What lies around `box` in the source goes around `place`, behind the instances that are there."""
        around = np.clip(part_of(box, [-SURROUNDINGS, -SURROUNDINGS, 1 + SURROUNDINGS, 1 + SURROUNDINGS]), 0, 1)
        shown = self._shown(np.rint(part_of(place, as_fractions_of(around, box))).astype(int))
        target, is_free = self.values[_slices(shown)], self._owners[_slices(shown)] < 0
        target[is_free] = resampled(source, target.shape, part_of(box, as_fractions_of(shown, place)))[is_free]

    def scene(self, encoding: Encoding) -> Scene:
        """Instances that are mostly hidden count neither way."""
        seen = np.bincount(self._owners[self._owners >= 0], minlength=len(self._boxes))
        is_visible = seen > LEAST_VISIBLE * np.array(self._areas)
        cells = np.tile(encoding.codes.shape[1::-1], 2)
        boxes = as_boxes(self._boxes) * cells / np.tile(self.values.shape[1::-1], 2)
        ignored = self._canvas.ignored * cells / np.tile(self._canvas.size, 2)
        return Scene(encoding, boxes[is_visible], np.r_[ignored, boxes[~is_visible]])

    def _shown(self, place: Ints) -> Ints:
        return np.asarray(place.clip(0, self.values.shape[1::-1] * 2))

    def _claim(self, box: Ints, mask: Bools) -> None:
        self._owners[_slices(box)][mask] = len(self._boxes)
        self._boxes.append(box)
        self._areas.append(int(mask.sum()))


def _slices(box: Ints) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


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
        return np.append(corner, corner + shape)
    shape *= min(np.exp(rng.uniform(*np.log(SIZES))), (size / shape).min())
    corners = rng.uniform(-OVERHANG * shape, size - (1 - OVERHANG) * shape, (TRIES, 2))
    places = np.hstack([corners, corners + shape])
    return np.asarray(places[intersections(places, taken).sum(axis=1).argmin()])
