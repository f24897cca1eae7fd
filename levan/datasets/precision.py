"""Average precision, as the PASCAL VOC kit defines it (Everingham et al., IJCV 2010)."""

import numpy as np
from numpy.typing import ArrayLike

from levan.arrays import Bools, Floats
from levan.errors import InputError
from levan.images.boxes import areas, as_boxes, intersections, iou


def match_boxes(
    boxes: ArrayLike,
    truths: ArrayLike,
    difficult: ArrayLike | None = None,
    overlap: float = 0.5,
    crowd: ArrayLike | None = None,
) -> tuple[Bools, Bools]:
    """Judges one image's detections of one label, given best first. Returns which are right, and which count.

    A detection claims the true box that it overlaps most, if by `overlap` or more. Only the first claim on a box is
    right. A claim on a difficult box does not count either way, and nor does a wrong detection that lies within a
    crowd, by that share of its area.
    """
    overlaps = np.nan_to_num(iou(boxes, truths))
    right = np.zeros(len(overlaps), bool)
    if not overlaps.size:
        return right, ~right
    is_crowd = np.zeros(overlaps.shape[1], bool) if crowd is None else np.asarray(crowd, bool)
    overlaps[:, is_crowd] = 0
    nearest, claims = overlaps.argmax(axis=1), overlaps.max(axis=1) >= overlap
    counted = ~(claims & (False if difficult is None else np.asarray(difficult, bool)[nearest]))
    claimants = np.flatnonzero(claims & counted)
    right[claimants[np.unique(nearest[claimants], return_index=True)[1]]] = True
    if is_crowd.any():
        counted &= right | (shares_within(boxes, as_boxes(truths)[is_crowd]).max(axis=1) < overlap)
    return right, counted


def shares_within(boxes: ArrayLike, regions: ArrayLike) -> Floats:
    """The share of each box's area that lies in each region."""
    return np.nan_to_num(intersections(boxes, regions) / np.maximum(areas(boxes), np.finfo(float).tiny)[:, None])


def precision_recall(
    scores: ArrayLike, is_positive: ArrayLike, n_positives: int | None = None
) -> tuple[Floats, Floats, Floats]:
    """Precision and recall at each distinct score, from the highest down, and those scores.

    `n_positives` includes the positives that got no score. Equal scores enter together, so their order is no help.
    """
    values, hits = np.asarray(scores, float), np.asarray(is_positive, bool)
    n_positives = int(hits.sum()) if n_positives is None else n_positives
    if n_positives < 1:
        raise InputError("average precision needs at least one positive")
    order = np.argsort(-values, kind="stable")
    values, found = values[order], np.cumsum(hits[order])
    ends = np.flatnonzero(values != np.r_[values[1:], np.nan])
    return found[ends] / (ends + 1), found[ends] / n_positives, values[ends]


def average_precision(
    scores: ArrayLike, is_positive: ArrayLike, n_positives: int | None = None, eleven_point: bool = False
) -> float:
    """From 0 to 1: the mean over recall of the best precision at that recall or more.

    VOC2007 takes the mean at eleven recalls, 0, 0.1, ... 1; later years take it over all.
    """
    precision, recall, _ = precision_recall(scores, is_positive, n_positives)
    best = np.maximum.accumulate(np.r_[precision, 0][::-1])[::-1]
    if eleven_point:
        return float(best[np.searchsorted(recall, np.arange(11) / 10)].mean())
    return float(best[:-1] @ np.diff(recall, prepend=0))
