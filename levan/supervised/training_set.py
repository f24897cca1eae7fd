"""Which photos and boxes training can use, and why the others are left out."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.datasets.samples import Sample
from levan.dpm.training.photos import Photo
from levan.errors import InputError
from levan.images.boxes import areas, clip
from levan.images.loading import image_size
from levan.runs.progress import track

logger = logging.getLogger(__name__)

LEAST_BOXES = 5
FILLING = 0.7  # an object fills a photo if it covers this share of it
DIFFICULT = "marked difficult"
# The share of the photos that join only the final round and are the first fold of cross-validation, and their limit.
HELD_OUT, MOST_HELD_OUT = 0.12, 500
# Cross-validation takes at most this many photos, unless more are needed to hold this many objects.
FOLDS, MOST_VALIDATED, AMPLE_OBJECTS = 5, 1000, 40


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Every readable photo with the boxes of one label.

    Attributes
    ----------
    names, image_sizes
        What messages call each photo, and its width and height.
    usable
        For each photo, which of its boxes can be positives.
    left_out
        For each reason, the name of the photo of each box that is left out.
    """

    label: str
    photos: list[Photo]
    names: list[str]
    image_sizes: list[tuple[int, int]]
    usable: list[Bools]
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def box_count(self) -> int:
        return sum(int(mask.sum()) for mask in self.usable)

    @property
    def left_out_counts(self) -> dict[str, int]:
        return {reason: len(names) for reason, names in self.left_out.items() if names}

    def used_sides(self) -> list[int]:
        """The longer side of each photo, at the size at which it is used."""
        return [min(max(size), photo.max_side) for photo, size in zip(self.photos, self.image_sizes, strict=True)]

    def box_sizes(self) -> list[Floats]:
        """For each photo, the widths and heights of its boxes at the size at which it is used."""
        return [
            (photo.boxes[:, 2:] - photo.boxes[:, :2]) * min(1, photo.max_side / max(size))
            for photo, size in zip(self.photos, self.image_sizes, strict=True)
        ]

    def enough_to_validate(self, order: Ints) -> int:
        """How many of these photos, from the first, suffice for cross-validation."""
        n_objects = np.cumsum([self.usable[index].sum() for index in order])
        return min(max(MOST_VALIDATED, int(np.searchsorted(n_objects, AMPLE_OBJECTS)) + 1), len(order))

    def without(self, unwanted: Sequence[Bools], reason: str) -> "TrainingSet":
        """The set in which these boxes of each photo are neither positive nor negative."""
        dropped = [mask & usable for mask, usable in zip(unwanted, self.usable, strict=True)]
        names = [name for name, mask in zip(self.names, dropped, strict=True) for _ in range(mask.sum())]
        usable = [usable & ~mask for usable, mask in zip(self.usable, dropped, strict=True)]
        return replace(self, usable=usable, left_out=self.left_out | {reason: names})

    def with_borders(self, border: float) -> "TrainingSet":
        """If most photos are cut to their object, those get this border, or their edge would pass for its outline."""
        shares = [
            areas(photo.boxes[usable]).max(initial=0) / (width * height) if usable.any() else 0
            for photo, (width, height), usable in zip(self.photos, self.image_sizes, self.usable, strict=True)
        ]
        is_cut = np.greater_equal(shares, FILLING)
        if 2 * is_cut.sum() <= np.count_nonzero(shares):
            return self
        photos = [
            replace(photo, border=border) if cut else photo for photo, cut in zip(self.photos, is_cut, strict=True)
        ]
        return replace(self, photos=photos)

    def report(self) -> None:
        """Logs what is used and what is left out. Raises if too little is left to train on."""
        counts = self.left_out_counts
        summary = f"{self.box_count} usable boxes of {self.label!r} in {len(self.photos)} photos"
        summary += "".join(f"; left out {n} {why} (first in {self.left_out[why][0]})" for why, n in counts.items())
        if self.box_count < LEAST_BOXES:
            raise TooFewBoxes(f"training needs at least {LEAST_BOXES} boxes, but there are {summary}")
        logger.log(logging.WARNING if counts.keys() - {DIFFICULT} else logging.INFO, "%s", summary)


class TooFewBoxes(InputError):
    """A label has too few usable boxes to train on."""


def read_sizes(samples: Iterable[Sample]) -> list[tuple[int, int] | None]:
    """The width and height of each image, from its header. One that cannot be read is reported, and has None."""
    sizes: list[tuple[int, int] | None] = []
    for sample in track(samples, "Checking photos"):
        try:
            sizes.append(image_size(sample.image))
        except InputError as error:
            logger.warning("skipped: %s", error)
            sizes.append(None)
    return sizes


def training_set(samples: Sequence[Sample], sizes: Sequence[tuple[int, int] | None], label: str) -> TrainingSet:
    """The boxes of `label` that any kind of features can use, given what `read_sizes` found."""
    unreadable: list[str] = []
    unreal: list[str] = []
    photos, names, difficult, usable = [], [], [], []
    for number, (whole, size) in enumerate(zip(samples, sizes, strict=True)):
        sample = whole.only(label)
        name = os.fspath(sample.image) if isinstance(sample.image, str | os.PathLike) else f"image {number}"
        if size is None:
            unreadable += [name] * len(sample.boxes)
            continue
        boxes = clip(np.nan_to_num(sample.boxes), size)
        is_real = np.asarray(np.isfinite(sample.boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1))
        unreal += [name] * int((~is_real).sum())
        # An object that lacks a coordinate may lie anywhere, so no part of its photo is a negative.
        is_lost = np.asarray(~np.isfinite(sample.boxes).all(axis=1))
        boxes[is_lost], is_kept, is_crowd = (0, 0, *size), is_real | is_lost, sample.crowd | is_lost
        difficult.append(sample.difficult[is_kept])
        usable.append(is_real[is_kept])
        photos.append(
            Photo(
                sample.image,
                boxes[is_kept],
                is_ignored=(sample.difficult | is_lost)[is_kept],
                is_crowd=is_crowd[is_kept],
            )
        )
        names.append(name)
    left_out = {"in an image that cannot be read": unreadable, "empty, outside the image or not a number": unreal}
    data = TrainingSet(label, photos, names, [size for size in sizes if size], usable, left_out)
    return data.without(difficult, DIFFICULT)


@dataclass(frozen=True, eq=False)
class Split:
    """The photos in a random order, whose first are held out until the final round."""

    order: Ints

    @property
    def held_out(self) -> Ints:
        return self.order[: min(int(HELD_OUT * len(self.order)), MOST_HELD_OUT)]

    @property
    def seen(self) -> Ints:
        return self.order[len(self.held_out) :]

    def folds(self, n_photos: int) -> list[Ints]:
        """The first `n_photos` as folds of cross-validation, none of which is much over a fifth of all photos."""
        return np.array_split(self.order[:n_photos], min(ceil(FOLDS * n_photos / len(self.order)), n_photos))
