"""Which photos and boxes training can use, and why the others are left out."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levan.arrays import Bools, Floats
from levan.datasets.samples import Sample
from levan.dpm.training.photos import Photo
from levan.errors import InputError
from levan.images.boxes import clip
from levan.images.loading import image_size
from levan.runs.progress import track

logger = logging.getLogger(__name__)

LEAST_BOXES = 5
# Photos are shrunk to USUAL_SIDE, or less far if that would make their objects smaller than OBJECT_SIDE.
USUAL_SIDE, MOST_SIDE, OBJECT_SIDE = 640, 2000, 100
# In pixels. Objects smaller than the smallest root call for roots at twice the resolution.
LEAST_AREA, ROOT_AREA = 1200, 3000
MOST_ASPECT = 9
# An object fills a photo if it covers this share of it.
FILLING, BORDER = 0.7, 0.3


@dataclass(frozen=True)
class Census:
    """Every readable photo, with a mask of the boxes in it that can be positives and their size as it is used."""

    photos: list[Photo]
    usable: list[Bools]
    sizes: Sequence[Floats]
    extra_octave: bool
    left_out: dict[str, int]

    @property
    def box_count(self) -> int:
        return sum(int(mask.sum()) for mask in self.usable)


def take_census(samples: Sequence[Sample], label: str, most_side: float = MOST_SIDE) -> Census:
    """Reads only the images' headers. Raises if too little is left to train on."""
    reasons: dict[str, list[str]] = defaultdict(list)
    photos, usable, sizes, names, shares = [], [], [], [], []
    for number, whole in enumerate(track(samples, "Checking photos")):
        sample = whole.only(label)
        name = os.fspath(sample.image) if isinstance(sample.image, str | os.PathLike) else f"image {number}"
        try:
            size = image_size(sample.image)
        except InputError as error:
            logger.warning("skipped: %s", error)
            reasons["in an image that cannot be read"] += [name] * len(sample.boxes)
            continue
        boxes = clip(np.nan_to_num(sample.boxes), size)
        sides = boxes[:, 2:] - boxes[:, :2]
        is_real = np.isfinite(sample.boxes).all(axis=1) & (sides > 0).all(axis=1)
        reasons["empty, outside the image or not a number"] += [name] * int((~is_real).sum())
        boxes, sides, difficult = boxes[is_real], sides[is_real], sample.difficult[is_real]
        is_odd = ~difficult & (sides.max(axis=1) > MOST_ASPECT * sides.min(axis=1))
        reasons["marked difficult"] += [name] * int(difficult.sum())
        reasons[f"over {MOST_ASPECT} times as long as wide"] += [name] * int(is_odd.sum())
        wanted = ~difficult & ~is_odd
        smallest = np.sqrt(sides[wanted].prod(axis=1).min(initial=np.inf))
        max_side = int(np.clip(max(size) * OBJECT_SIDE / smallest, USUAL_SIDE, most_side))
        photos.append(Photo(sample.image, boxes, max_side))
        usable.append(wanted)
        sizes.append(sides * min(1, max_side / max(size)))
        names.append(name)
        if wanted.any():
            shares.append((sides[wanted].prod(axis=1).max() / np.prod(size), photos[-1]))

    # Where most photos are cut to their object, the image's edge would be learned as the object's outline.
    cropped = [photo for share, photo in shares if share >= FILLING]
    for photo in cropped if 2 * len(cropped) > len(shares) else ():
        photo.border = BORDER

    areas = [own[mask].prod(axis=1) for own, mask in zip(sizes, usable, strict=True)]
    extra_octave = any(map(len, areas)) and bool(np.median(np.concatenate(areas)) < ROOT_AREA)
    least_area = LEAST_AREA // 4 if extra_octave else LEAST_AREA
    for name, own, mask in zip(names, sizes, usable, strict=True):
        is_small = mask & (own.prod(axis=1) < least_area)
        reasons[f"under {least_area} pixels in area"] += [name] * int(is_small.sum())
        mask &= ~is_small

    left_out = {reason: len(where) for reason, where in reasons.items() if where}
    census = Census(photos, usable, sizes, extra_octave, left_out)
    summary = f"{census.box_count} usable boxes of {label!r} in {len(photos)} photos"
    summary += "".join(f"; left out {n} {reason} (first in {reasons[reason][0]})" for reason, n in left_out.items())
    if census.box_count < LEAST_BOXES:
        raise InputError(f"training needs at least {LEAST_BOXES} boxes, but there are {summary}")
    logger.log(logging.WARNING if left_out.keys() - {"marked difficult"} else logging.INFO, "%s", summary)
    return census
