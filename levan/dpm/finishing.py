"""From the placements of one model to its detections."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from levan import _core
from levan.arrays import Floats, Ints
from levan.dpm.geometry import predicted_boxes
from levan.dpm.model import USUAL_SLOPE, Model
from levan.dpm.scanning import Placements

# A model's own threshold suits photos of up to this many pixels.
USUAL_PIXELS = 640 * 480
# Windows above this score vote for a better one that they overlap by this much. The score becomes the soft maximum of
# all of theirs, with votes weighted as if the pyramid had this interval.
VOTER_SCORE, VOTER_OVERLAP, TEMPERATURE, VOTER_INTERVAL = -1.0, 0.4, 0.15, 5


def default_thresholds(model: Model, found: Placements, size: tuple[int, int]) -> Floats:
    """The score that each placement must exceed by default.

    The fine levels of a large photo hold more windows than any level of a usual one, and as many more false alarms.
    The odds that a window needs rise by that factor.
    """
    finest_cell = model.cell_size / (2 if model.extra_octave else 1)
    crowding = size[0] * size[1] / USUAL_PIXELS * (finest_cell / found.cells) ** 2
    slope = model.calibration[0] if model.calibration else USUAL_SLOPE
    return np.asarray(model.threshold + np.log(np.maximum(crowding, 1)) / slope)


def finish(
    model: Model,
    found: Placements,
    size: tuple[int, int],
    overlap: float | None,
    predict_boxes: bool,
    interval: int = 0,
) -> tuple[Placements, Floats]:
    """The placements that survive in an image of this width and height, and their boxes.

    The order is that of the reference's PASCAL evaluation: clip, suppress, predict, clip, suppress. A voting model
    predicts first, and needs every placement above VOTER_SCORE, scanned at `interval` if that is not its own.
    """
    votes = model.voting and overlap is not None
    boxes = clip(found.windows, size)
    kept = _survivors(boxes, None if votes else overlap)
    if len(kept) < len(found):
        found, boxes = found[kept], boxes[kept]
    boxes = clip(predicted_boxes(model, found, boxes), size) if predict_boxes else boxes
    kept = _survivors(boxes, overlap, mutual=votes)
    if not votes:
        return found[kept], boxes[kept]

    voters = int((found.scores > VOTER_SCORE).sum())
    tallies = _core.tally_votes(boxes[:voters], found.scores[:voters], kept.tolist(), VOTER_OVERLAP, TEMPERATURE)
    tallies *= VOTER_INTERVAL / (interval or model.interval)
    found, boxes, weights = found[kept], boxes[kept], 1 + tallies[:, :1]
    scores = (found.scores + TEMPERATURE * np.log(weights[:, 0])).astype(np.float32)
    order = np.argsort(-scores, kind="stable")
    return replace(found, scores=scores)[order], ((boxes + tallies[:, 1:]) / weights if predict_boxes else boxes)[order]


def suppress_by_label(boxes: Floats, labels: NDArray[np.str_], overlap: float) -> Ints:
    """Which of these sorted boxes survive when those of one label compete, whichever model found them."""
    groups = [np.flatnonzero(labels == label) for label in set(labels.tolist())]
    return np.sort(np.concatenate([np.zeros(0, int), *(rows[_survivors(boxes[rows], overlap)] for rows in groups)]))


def clip(boxes: Floats, size: tuple[int, int]) -> Floats:
    """`boxes` cut to an image of this width and height. A box outside it becomes empty."""
    return np.minimum(np.maximum(boxes, 0), size * 2)


def _survivors(boxes: Floats, overlap: float | None, mutual: bool = False) -> Ints:
    """With `mutual`, a box around a better one also goes, at the intersection over union of two equal boxes."""
    rows = np.flatnonzero((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]))
    if overlap is None:
        return rows
    return rows[_core.suppress(boxes[rows], overlap, overlap / (2 - overlap) if mutual else 1)]
