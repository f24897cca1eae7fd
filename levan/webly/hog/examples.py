"""The examples of one phrase cluster, in the form that stage 6 trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from levan.arrays import Bools, Bytes, Floats
from levan.dpm.training import photos as training
from levan.images.boxes import as_boxes, clip
from levan.images.loading import image_size, load_image
from levan.parallel.threads import thread_map
from levan.runs.store import digest
from levan.webly.collecting import SIDE
from levan.webly.common.screening import MAX_SIDE
from levan.webly.hog.alignment import Instances
from levan.webly.run.results import Box, Example, Instance

CROP_SOURCE_SIDE = 1000  # pixels, of a photo from which a drawn box is cut
CROP_MARGIN = 0.3  # of the box, on each side
FALSE_ALARM_SIDES = 150, 170, 190, 215, 240  # a marked false alarm is mined at each, and so weighs as several


@dataclass(frozen=True, eq=False)
class ClusterSet:
    """A row for each instance, and the photos that give negatives.

    Attributes
    ----------
    rows : each instance, with a component that counts from 0 within the cluster, and its example
    corrected : the examples of any cluster that a person checked or marked a false alarm in
    """

    rows: Sequence[tuple[Example, Instance]]
    is_validation: Bools
    background: Sequence[Example]
    corrected: Sequence[Example]

    @property
    def key(self) -> str:
        rows = [(example.photo.digest, example.is_checked, instance) for example, instance in self.rows]
        others = [
            (each.photo.digest, _objects(each), each.false_alarms) for each in (*self.background, *self.corrected)
        ]
        return digest(rows, self.is_validation, others)

    def open(self, n_jobs: int | None) -> tuple[list[Bytes], Instances, Bools]:
        """An image and an instance for each row, and which of them are checked. Those are cut out of their photos."""

        def open_row(row: tuple[Example, Instance]) -> tuple[Bytes, Floats]:
            example, instance = row
            if example.is_checked:
                return _cut_out(example, instance.box, SIDE)
            return load_image(example.photo.path, SIDE), np.array(instance.box)

        images, boxes = zip(*thread_map(open_row, self.rows, n_jobs), strict=True)
        columns = zip(*((each.component, each.is_mirrored, each.score) for _, each in self.rows), strict=True)
        found = Instances(np.array(boxes), *map(np.array, columns))
        return list(images), found, np.array([example.is_checked for example, _ in self.rows])

    def negatives(self) -> list[training.Photo]:
        """The background photos."""
        return [_negative(example) for example in self.background]

    def hard_negatives(self) -> list[training.Photo]:
        """What a person has said is not the concept: the rest of each checked photo, and each false alarm."""
        photos = [_negative(example) for example in self.corrected if example.is_checked]
        for example in (*self.corrected, *self.background):
            for alarm in example.false_alarms:
                for side in FALSE_ALARM_SIDES:
                    pixels, box = _cut_out(example, alarm, side)
                    objects = _moved(as_boxes(_objects(example)), np.array(alarm), box)
                    photos.append(training.Photo(pixels, objects * np.tile(pixels.shape[1::-1], 2)))
        return photos


def _objects(example: Example) -> list[Box]:
    return [*(instance.box for instance in example.instances), *example.ignored]


def _negative(example: Example) -> training.Photo:
    photo = training.Photo(example.photo.path, max_side=MAX_SIDE)
    objects = _objects(example)
    return replace(photo, boxes=as_boxes(objects) * np.tile(image_size(example.photo.path), 2)) if objects else photo


def _cut_out(example: Example, box: Box, side: int) -> tuple[Bytes, Floats]:
    """A box with its surroundings, scaled so that the longer side is `side`, and the box as fractions of that."""
    picture = Image.fromarray(load_image(example.photo.path, CROP_SOURCE_SIDE))
    corners = np.array(box) * np.tile(picture.size, 2)
    margin = CROP_MARGIN * (corners[2:] - corners[:2])
    crop = clip(corners + np.r_[-margin, margin], picture.size)
    span = crop[2:] - crop[:2]
    width, height = np.maximum(span * side / span.max(), 1).astype(int).tolist()
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC, tuple(crop.tolist())))
    return pixels, (corners - np.tile(crop[:2], 2)) / np.tile(span, 2)


def _moved(boxes: Floats, source: Floats, target: Floats) -> Floats:
    """The boxes under the scaling and shift that take the box `source` to `target`."""
    scale = np.tile((target[2:] - target[:2]) / (source[2:] - source[:2]), 2)
    return np.asarray((boxes - np.tile(source[:2], 2)) * scale + np.tile(target[:2], 2))
