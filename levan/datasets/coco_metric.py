"""COCO's average precision and recall (Lin et al., ECCV 2014; cocodataset.org/#detection-eval).

Precision is averaged over 101 recalls and ten overlaps, from 0.5 to 0.95, for all objects and for three ranges of
their areas. Unlike in VOC, a detection takes the best object that is still free, and only 100 an image count.
"""

from typing import NamedTuple

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.datasets.precision import shares_within
from levan.datasets.samples import Sample
from levan.images.boxes import areas, iou

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
SIZES = {"": (0, 1e10), "_small": (0, 32**2), "_medium": (32**2, 96**2), "_large": (96**2, 1e10)}
MOST_DETECTIONS = 100
_BOUNDS = np.array(list(SIZES.values()))


class Matches(NamedTuple):
    """For each detection, size and overlap: whether it found an object, and whether it is left out of the count."""

    is_right: Bools
    is_ignored: Bools


def unmatched(boxes: Floats) -> Matches:
    """Detections that found nothing. Each is wrong in the sizes that it has itself."""
    is_ignored = np.repeat(~_has_size(areas(boxes)).T[:, :, None], len(OVERLAPS), axis=2)
    return Matches(np.zeros_like(is_ignored), is_ignored)


def to_find(truth: Sample) -> Bools:
    """For each size, which of the boxes count as objects."""
    object_areas = np.where(np.isnan(truth.areas), areas(truth.boxes), truth.areas)
    return np.asarray(_has_size(object_areas) & truth.is_object)


def match(boxes: Floats, truth: Sample) -> Matches:
    """Judges one image's detections of one label, given best first.

    Each takes the free object that it overlaps most, or failing that a box that does not count, and is then ignored. A
    crowd is never used up, and its overlap is the share of the detection that lies in it.
    """
    matches = unmatched(boxes)
    overlaps = np.where(truth.crowd, shares_within(boxes, truth.boxes), np.nan_to_num(iou(boxes, truth.boxes)))
    counts = to_find(truth)[:, None, :]
    is_free = np.ones((len(SIZES), len(OVERLAPS), len(truth.boxes)), bool)
    for index in np.flatnonzero(overlaps.max(axis=1, initial=0) >= OVERLAPS[0]):
        is_open = is_free & (overlaps[index] >= OVERLAPS[:, None])
        finds_object = (is_open & counts).any(axis=2)
        candidates = np.where(is_open & (counts | ~finds_object[..., None]), overlaps[index], -1)
        best = len(truth.boxes) - 1 - candidates[..., ::-1].argmax(axis=2)  # of equals, the last
        is_matched = is_open.any(axis=2)
        is_free[*np.nonzero(is_matched), best[is_matched]] = truth.crowd[best[is_matched]]
        matches.is_right[index] = finds_object
        matches.is_ignored[index][is_matched] = ~finds_object[is_matched]
    return matches


def figures(matches: Matches, ranks: Ints, n_objects: Ints) -> dict[str, float]:
    """One label's twelve figures; NaN for a size that has no objects.

    `matches` holds all of its detections, best first; `ranks` the place of each within its image, from 0; and
    `n_objects` the number of objects of each size.
    """
    is_right, is_ignored = (column[ranks < MOST_DETECTIONS] for column in matches)
    ranks = ranks[ranks < MOST_DETECTIONS]
    precisions = np.full((len(SIZES), len(OVERLAPS)), np.nan)
    for size, overlap in np.argwhere(np.repeat(n_objects[:, None], len(OVERLAPS), axis=1)):
        found = np.cumsum(is_right[~is_ignored[:, size, overlap], size, overlap])
        best = np.maximum.accumulate(np.r_[found / np.arange(1, len(found) + 1), 0][::-1])[::-1]
        precisions[size, overlap] = best[np.searchsorted(found / n_objects[size], RECALLS)].mean()

    def recall(size: int, most: int) -> float:
        n_found = is_right[ranks < most, size].sum() / len(OVERLAPS)
        return float(n_found / n_objects[size]) if n_objects[size] else np.nan

    by_size = list(enumerate(SIZES))[1:]
    return {
        "ap": float(precisions[0].mean()),
        "ap50": float(precisions[0, 0]),
        "ap75": float(precisions[0, 5]),
        **{f"ap{name}": float(precisions[size].mean()) for size, name in by_size},
        **{f"ar{most}": recall(0, most) for most in (1, 10, MOST_DETECTIONS)},
        **{f"ar{name}": recall(size, MOST_DETECTIONS) for size, name in by_size},
    }


def _has_size(box_areas: Floats) -> Bools:
    return np.asarray((box_areas >= _BOUNDS[:, :1]) & (box_areas <= _BOUNDS[:, 1:]))
