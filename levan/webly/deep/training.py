"""Stage 6 on deep features: the scenes that the detector learns from, which are photos, mosaics and collages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.detection.masks import BoxView, raised_within, token_odds, token_prior
from levan.dpm.training.deep.scenes import Scene
from levan.images.boxes import as_boxes
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.webly.deep.collages import collage
from levan.webly.deep.mosaics import Cutout, pixel_mosaic, token_mosaic
from levan.webly.deep.views import View, Viewer
from levan.webly.recipe import Cosegmentation
from levan.webly.run.results import Box, Example
from levan.webly.stages import MASK_SIDE

Item = TypeVar("Item")

CHECKED_WEIGHT = 4  # of a box that a person drew, until those weigh as much as all the others
CHECKED_PASTES = 0.3  # the share of the pastes that are of such boxes, if there are ten or more
OTHER_SIDES, MOST_RESCALED, RESCALED_WEIGHT = (224, 336, 672), 20, 2
LEAST_CUTOUT_CELLS, LEAST_FILL = 3, 0.2
MOST_BORDER_SIDES, BORDER = 2, 0.015  # an instance at more sides of its photo is a close-up, with no outline


@dataclass(frozen=True, eq=False)
class Seen:
    """An example, and the network's view of its photo."""

    example: Example
    view: View

    @property
    def scene(self) -> Scene:
        example, cells = self.example, np.tile(self.view.encoding.codes.shape[1::-1], 2)
        return Scene(
            self.view.encoding,
            boxes=as_boxes([instance.box for instance in example.instances]) * cells,
            ignored=as_boxes(example.ignored) * cells,
            false_alarms=as_boxes(example.false_alarms) * cells,
        )

    def masks(self, weights: Floats) -> list[Bools]:
        """One for each instance, which covers its box."""
        odds, masks = token_odds(self.view.encoding, weights), []
        for instance in self.example.instances:
            view = BoxView(self.view.picture, np.array(instance.box), MASK_SIDE)
            own = raised_within(odds, view.box) if self.example.is_checked else odds
            masks.append(view.mask(view.segment(token_prior(own, view.picture.shape, view.box))))
        return masks


def most_whole(examples: Sequence[Example]) -> list[Example]:
    """Those whose instances reach at most one side of the photo, or else the half that reach fewest, in order.

    The box of a close-up is that of a piece, and is more often wrong.
    """
    sides = np.array([max(_sides_reached(instance.box) for instance in each.instances) for each in examples])
    most = max(1, np.median(sides)) if len(sides) else 0
    return [each for each, own in zip(examples, sides, strict=True) if own <= most]


def photo_scenes(seen: Sequence[Seen]) -> list[Scene]:
    """Boxes that a person drew count for more than those that were found."""
    n_checked = sum(each.example.is_checked for each in seen)
    weight = float(np.clip((len(seen) - n_checked) / max(n_checked, 1), 1, CHECKED_WEIGHT))
    return [replace(each.scene, weight=weight if each.example.is_checked else 1) for each in seen]


def rescaled_scenes(examples: Sequence[Example], viewer: Viewer) -> list[Scene]:
    """A few checked photos are all that shows the objects as they will be met, so they are seen at more sizes."""
    checked = [each for each in examples if each.is_checked and each.instances][:MOST_RESCALED]

    def scene(pair: tuple[Example, int]) -> Scene:
        return replace(Seen(pair[0], viewer.view(pair[0].photo, pair[1])).scene, weight=RESCALED_WEIGHT)

    return list(thread_map(scene, product(checked, OTHER_SIDES), viewer.threads))


def mosaic_scenes(
    seen: Sequence[Seen],
    background: Sequence[Scene],
    canvases: Sequence[Seen],
    weights: Floats,
    settings: Cosegmentation,
    seed: int,
    threads: int,
) -> list[Scene]:
    """Mosaics of the instances in `seen`: of tokens on the `background`, and of pixels on the photos of `canvases`."""
    if not (choose := _chooser([(each, _cutouts(each, weights)) for each in seen])):
        return []

    def of_tokens(number: int) -> Scene:
        rng = np.random.default_rng([seed, 0, number])
        return token_mosaic(background[int(rng.integers(len(background)))], choose, rng)

    def of_pixels(number: int) -> Scene:
        canvas = canvases[number % len(canvases)]
        return pixel_mosaic(canvas.scene, canvas.view.photo, choose, _own_random(canvas, seed, number // len(canvases)))

    pasted = thread_map(of_pixels, range(settings.pixel_mosaics), threads)
    scenes = [*track(pasted, "Pasting instances", settings.pixel_mosaics)]
    return scenes + [of_tokens(number) for number in range(settings.token_mosaics)]


def collage_scenes(
    seen: Sequence[Seen], background: Sequence[Example], count: int, seed: int, threads: int
) -> list[Scene]:
    """Collages of the photos in `seen` whose instances were found, among those of the `background`."""
    found = [each for each in seen if each.example.instances and not each.example.is_checked]
    if not (choose := _chooser([(each, [each.example]) for each in found])):
        return []
    made = thread_map(lambda number: collage(choose, background, [seed, 1, number]), range(count), threads)
    return list(track(made, "Making collages", count))


def _chooser(offers: Sequence[tuple[Seen, Sequence[Item]]]) -> Callable[[np.random.Generator], Item] | None:
    """Draws what the photos offer, so that a correction changes few draws and most scenes stay in the feature cache.

    Each item has a fixed place on a ring, by its photo's content, and a draw takes the next after a random place.
    """
    rings: tuple[list[tuple[float, Item]], ...] = [], []
    for seen, items in offers:
        rng = _own_random(seen)
        rings[seen.example.is_checked].extend((rng.random(), item) for item in items)
    found, checked = (sorted(ring, key=lambda pair: pair[0]) for ring in rings)
    checked_share = CHECKED_PASTES * min(len(checked) / 10, 1) if found else 1
    places = [[place for place, _ in ring] for ring in (found, checked)]

    def choose(rng: np.random.Generator) -> Item:
        is_checked = bool(rng.random() < checked_share)
        ring = checked if is_checked else found
        return ring[np.searchsorted(places[is_checked], rng.random()) % len(ring)][1]

    return choose if found or checked else None


def _own_random(seen: Seen, *numbers: int) -> np.random.Generator:
    """Depends on the photo's content, and not on its place among the others."""
    return np.random.default_rng([int(seen.view.photo.digest or "0", 16), *numbers])


def _cutouts(seen: Seen, weights: Floats) -> list[Cutout]:
    """Those of a photo's instances that are large enough and whole."""
    scene, cutouts = seen.scene, []
    for instance, in_cells, mask in zip(seen.example.instances, scene.boxes, seen.masks(weights), strict=True):
        is_large = (in_cells[2:] - in_cells[:2]).min() >= LEAST_CUTOUT_CELLS
        if _sides_reached(instance.box) <= MOST_BORDER_SIDES and is_large and mask.mean() >= LEAST_FILL:
            cutouts.append(Cutout(seen.view.photo, scene, np.array(instance.box), mask))
    return cutouts


def _sides_reached(box: Box) -> int:
    return sum(gap < BORDER for gap in (box[0], box[1], 1 - box[2], 1 - box[3]))
