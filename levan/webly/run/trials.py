"""Tries the final detector on the photos that were kept back from training.

They have no boxes, and search results are easy: large, centred and plain. So each is tried twice, as it is and shrunk
into a background photo. A detector that has learned the object finds the same box both times.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from levan.arrays import Bools, Bytes, Floats
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector
from levan.dpm.model import Model
from levan.images.boxes import areas, clip, intersections, iou
from levan.images.loading import load_image
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.runs.store import digest
from levan.webly.collecting import GLANCE_SIDE
from levan.webly.run.results import Example
from levan.webly.sources import digests
from levan.webly.stages import Context

MAX_PHOTOS = 64
SIDE = 500
LEAST_SCORE = -1.0  # of a detection that is noted, and the score of a photo with none
SHRUNK_SHARES = 0.3, 0.5  # the least and the most of the scene's longer side that a shrunk photo takes
MIN_INSIDE = 0.7  # the share of a detection's area that must lie on the shrunk photo
ALARMS_A_PHOTO = 10
PLAIN_TOLERANCE, PLAIN_SHARE = 12, 0.7  # a backdrop is plain if this share of the edge is so near to one colour
_PLAIN_SCENE = 375, SIDE, 3


@dataclass(frozen=True, eq=False)
class Trials:
    """What the detector found. Boxes are fractions of their photo.

    Attributes
    ----------
    best, best_shrunk : (photos, 5)
        The box and the score of each photo's best detection, as it is and shrunk.
    alarms : (n, 6)
        The box, the score and the photo's index of each detection in the background.
    """

    photos: Sequence[Example]
    background: Sequence[Example]
    is_product_shot: Bools
    best: Floats
    best_shrunk: Floats
    alarms: Floats

    @property
    def agreement(self) -> Floats:
        """For each photo, the intersection over union of its two boxes."""
        return np.asarray(iou(self.best[:, :4], self.best_shrunk[:, :4]).diagonal())


def run_trials(model: Model, photos: Sequence[Example], background: Sequence[Example], context: Context) -> Trials:
    """Detects in a sample of the concept's photos and in all of the background."""
    order = np.random.default_rng(context.seed).permutation(len(photos))[:MAX_PHOTOS]
    photos = [photos[index] for index in np.sort(order)]
    detector = Detector([model], cached=True)

    def detect(pixels: Bytes) -> Detections:
        return detector.detect(pixels, threshold=LEAST_SCORE, fast=True, n_jobs=1)

    def try_photo(index: int) -> Floats:
        pixels = load_image(photos[index].photo.path, SIDE)
        scene = load_image(background[index % len(background)].photo.path, SIDE) if background else _plain(pixels)
        scene, place = _shrunk_into(scene, pixels, np.random.default_rng([context.seed, index]))
        whole = np.array([0, 0, *pixels.shape[1::-1]])
        return np.array([_best_within(detect(pixels), whole), _best_within(detect(scene), place)])

    def try_background(index: int) -> Floats:
        found = detect(load_image(background[index].photo.path, SIDE))[:ALARMS_A_PHOTO]
        return np.column_stack([found.boxes / np.tile(found.image_size, 2), found.scores, np.full(len(found), index)])

    def compute() -> list[Floats]:
        pairs = track(thread_map(try_photo, range(len(photos)), context.n_jobs), "Trying the detector", len(photos))
        best = np.array(list(pairs)).reshape(-1, 2, 5)
        alarms = thread_map(try_background, range(len(background)), context.n_jobs)
        rows = track(alarms, "Counting false alarms", len(background))
        return [best[:, 0], best[:, 1], np.concatenate([np.zeros((0, 6)), *rows])]

    key = digest(model, *(digests(each.photo for each in group) for group in (photos, background)), context.seed)
    is_plain = np.array([has_plain_backdrop(load_image(each.photo.path, GLANCE_SIDE)) for each in photos], bool)
    return Trials(photos, background, is_plain, *context.store.cached("trials", key, compute))


def has_plain_backdrop(pixels: Bytes) -> bool:
    """Whether it is a product shot."""
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]], dtype=np.float32)
    return bool((np.abs(edge - np.median(edge, axis=0)).max(axis=1) < PLAIN_TOLERANCE).mean() >= PLAIN_SHARE)


def _plain(pixels: Bytes) -> Bytes:
    """A scene for runs that have no background: the photo's mean colour."""
    return np.full(_PLAIN_SCENE, pixels.mean(axis=(0, 1)), np.uint8)


def _shrunk_into(scene: Bytes, pixels: Bytes, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """The scene with the photo pasted in at a random size and place, and the box of that place."""
    canvas, photo = Image.fromarray(scene), Image.fromarray(pixels)
    side = max(1, min(round(rng.uniform(*SHRUNK_SHARES) * max(canvas.size)), min(canvas.size)))
    photo.thumbnail((side, side))
    left, top = (rng.random(2) * np.subtract(canvas.size, photo.size)).astype(int).tolist()
    canvas.paste(photo, (left, top))
    return np.asarray(canvas), np.array([left, top, left + photo.width, top + photo.height], float)


def _best_within(found: Detections, place: Floats) -> Floats:
    """The best detection that lies on `place`: its box as fractions of that, and its score."""
    found = found[intersections(found.boxes, place)[:, 0] >= MIN_INSIDE * areas(found.boxes)]
    if not len(found):
        return np.array([0, 0, 0, 0, LEAST_SCORE])
    box = (found.boxes[0] - np.tile(place[:2], 2)) / np.tile(place[2:] - place[:2], 2)
    return np.array([*clip(box, (1, 1)), found.scores[0]])
