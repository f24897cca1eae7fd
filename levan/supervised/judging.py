"""Judges one label's detections against the boxes of a data set, and tells each error's kind.

The kinds are those of Hoiem, Chodpathumwan and Dai, "Diagnosing Error in Object Detectors", ECCV 2012.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.datasets import coco_metric
from levan.datasets.precision import match_boxes
from levan.datasets.samples import ANY_LABEL, Sample, label_key
from levan.images.boxes import paired_iou
from levan.supervised.scores import OUTCOMES, LabelResult, Outcome

NEAR = 0.1  # the overlap from which a wrong detection is blamed on an object
_RIGHT, _LOCALISATION, _CONFUSION, _DUPLICATE, _BACKGROUND, _UNJUDGED = map(OUTCOMES.index, Outcome)


class Candidates(NamedTuple):
    """One label's detections in all images, in any order. `image_ids` index the samples."""

    image_ids: Ints
    boxes: Floats
    scores: Floats
    is_shown: Bools

    def rows(self, chosen: Ints | Bools) -> "Candidates":
        return Candidates(self.image_ids[chosen], self.boxes[chosen], self.scores[chosen], self.is_shown[chosen])


class Truth:
    """The boxes of all samples in one table, so that every detection meets those of its image in one step."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        counts = [len(sample.boxes) for sample in samples]
        self.starts = np.cumsum([0, *counts])
        self.image_ids = np.repeat(np.arange(len(samples)), counts)
        self.boxes = np.concatenate([sample.boxes for sample in samples])
        self.is_object = np.concatenate([sample.is_object for sample in samples])
        self.is_crowd = np.concatenate([sample.crowd for sample in samples])
        self._keys = np.array([label_key(label) for sample in samples for label in sample.labels], object)

    def has_label(self, label: str) -> Bools:
        return np.asarray((self._keys == label_key(label)) | ((self._keys == ANY_LABEL) & self.is_crowd), bool)


def judge(found: Candidates, truth: Truth, label: str, overlap: float, with_coco: bool) -> LabelResult:
    """`label` is the data set's name for what was found."""
    found = found.rows(np.lexsort((-found.scores, found.image_ids)))
    starts = np.searchsorted(found.image_ids, np.arange(len(truth.samples) + 1))
    is_mine = truth.has_label(label)
    objects = np.flatnonzero(is_mine & truth.is_object)
    is_right, is_counted = np.zeros(len(found.scores), bool), np.ones(len(found.scores), bool)
    coco = coco_metric.unmatched(found.boxes if with_coco else found.boxes[:0])
    n_by_size = np.zeros(len(coco_metric.SIZES), int)
    for image_id in np.unique(truth.image_ids[is_mine]):
        rows, mine = slice(starts[image_id], starts[image_id + 1]), truth.samples[image_id].only(label)
        is_right[rows], is_counted[rows] = match_boxes(
            found.boxes[rows], mine.boxes, mine.difficult, overlap, mine.crowd
        )
        if with_coco:
            coco.is_right[rows], coco.is_ignored[rows] = coco_metric.match(found.boxes[rows], mine)
            n_by_size += coco_metric.to_find(mine).sum(axis=1)

    order = np.argsort(-found.scores, kind="stable")
    figures = {}
    if with_coco and len(objects):
        ranks = np.arange(len(order)) - starts[found.image_ids]
        figures = coco_metric.figures(coco_metric.Matches(*(each[order] for each in coco)), ranks[order], n_by_size)
    order = order[is_counted[order]]
    found = found.rows(order)
    outcomes, nearest = _outcomes(found, is_right[order], truth, is_mine, overlap)
    return LabelResult(
        found.scores,
        found.boxes,
        outcomes if len(objects) else np.full_like(outcomes, _UNJUDGED),
        found.is_shown,
        found.image_ids,
        np.where(nearest < 0, -1, nearest - truth.starts[found.image_ids]),
        np.column_stack([truth.image_ids[objects], objects - truth.starts[truth.image_ids[objects]]]),
        truth.samples,
        figures,
    )


def _outcomes(found: Candidates, is_right: Bools, truth: Truth, is_mine: Bools, overlap: float) -> tuple[Ints, Ints]:
    """Each detection's outcome, and the row in `truth` of the object that explains it, or -1."""
    own, own_overlap = _nearest(found, truth, is_mine & ~truth.is_crowd)
    other, other_overlap = _nearest(found, truth, ~is_mine & ~truth.is_crowd)
    near = min(NEAR, overlap)
    conditions = [
        is_right,
        own_overlap >= overlap,
        other_overlap >= overlap,
        own_overlap >= near,
        other_overlap >= near,
    ]
    outcomes = np.select(conditions, [_RIGHT, _DUPLICATE, _CONFUSION, _LOCALISATION, _CONFUSION], _BACKGROUND)
    return outcomes, np.select(conditions, [own, own, other, own, other], -1)


def _nearest(found: Candidates, truth: Truth, is_eligible: Bools) -> tuple[Ints, Floats]:
    """For each detection, the eligible box of its image that it overlaps most, and by how much.

    Step k compares every detection with the k-th such box of its image, so the work is that of the pairs that exist.
    """
    rows = np.flatnonzero(is_eligible)
    starts = np.searchsorted(truth.image_ids[rows], np.arange(len(truth.samples) + 1))
    first, counts = starts[found.image_ids], np.diff(starts)[found.image_ids]
    nearest, best = np.full(len(first), -1), np.zeros(len(first))
    active = np.arange(len(first))
    for step in range(counts.max(initial=0)):
        active = active[counts[active] > step]
        others = rows[first[active] + step]
        overlaps = paired_iou(found.boxes[active], truth.boxes[others])
        is_better = overlaps > best[active]
        nearest[active[is_better]], best[active[is_better]] = others[is_better], overlaps[is_better]
    return nearest, best
