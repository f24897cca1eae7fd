"""Stage 6 on deep features: the scenes that the detector learns from, which are photos, mosaics and background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.detection.masks import BoxView, raised_within, token_odds, token_prior
from levan.dpm.training.deep.scenes import Scene
from levan.images.boxes import as_boxes
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.webly.deep.mosaics import Chooser, Cutout, pixel_mosaic, token_mosaic
from levan.webly.deep.views import View
from levan.webly.recipe import Cosegmentation
from levan.webly.run.results import Example
from levan.webly.stages import MASK_SIDE

CHECKED_WEIGHT = 4  # of a box that a person drew, until those weigh as much as all the others
CHECKED_PASTES = 0.3  # the share of the pastes that are of such boxes, if there are ten or more
LEAST_CUTOUT_CELLS, LEAST_FILL = 3, 0.2
MOST_BORDER_SIDES, BORDER = 2, 0.01  # an instance at more sides of its photo is a close-up, with no outline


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


def photo_scenes(seen: Sequence[Seen]) -> list[Scene]:
    """Boxes that a person drew count for more than those that were found."""
    n_checked = sum(each.example.is_checked for each in seen)
    weight = float(np.clip((len(seen) - n_checked) / max(n_checked, 1), 1, CHECKED_WEIGHT))
    return [replace(each.scene, weight=weight if each.example.is_checked else 1) for each in seen]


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
    if not (choose := _chooser(seen, weights)):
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


def _chooser(seen: Sequence[Seen], weights: Floats) -> Chooser | None:
    """Draws cutouts, so that a correction changes few of the draws and most mosaics stay in the feature cache.

    Each cutout has a fixed place on a ring, by its photo's content, and a draw takes the next after a random place.
    """
    rings: tuple[list[tuple[float, Cutout]], ...] = [], []
    for each in seen:
        rng = _own_random(each)
        rings[each.example.is_checked].extend((rng.random(), cutout) for cutout in _cutouts(each, weights))
    found, checked = (sorted(ring, key=lambda pair: pair[0]) for ring in rings)
    checked_share = CHECKED_PASTES * min(len(checked) / 10, 1) if found else 1
    places = [[place for place, _ in ring] for ring in (found, checked)]

    def choose(rng: np.random.Generator) -> Cutout:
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
        box = np.array(instance.box)
        n_sides = (box[:2] < BORDER).sum() + (box[2:] > 1 - BORDER).sum()
        is_large = (in_cells[2:] - in_cells[:2]).min() >= LEAST_CUTOUT_CELLS
        if n_sides <= MOST_BORDER_SIDES and is_large and mask.mean() >= LEAST_FILL:
            cutouts.append(Cutout(seen.view.photo, scene, box, mask))
    return cutouts
