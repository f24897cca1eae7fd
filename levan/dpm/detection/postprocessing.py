"""From placements to detections: box prediction, non-maximum suppression (NMS) and box voting.

Box prediction and NMS follow Felzenszwalb, Girshick, McAllester and Ramanan, PAMI 2010, section 7. Box voting, in
which the suppressed windows move the box that survives, is after Gidaris and Komodakis, ICCV 2015.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan import _core
from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.geometry import Geometry
from levan.dpm.detection.placements import Placements
from levan.dpm.model import USUAL_SLOPE, Model
from levan.images.boxes import clip

# A model's own threshold suits photos of up to this many pixels, or those that it was trained for.
USUAL_PIXELS = 640 * 480
# Windows above this score vote for a better one that they overlap by this much. The score becomes the soft maximum of
# all of theirs, with votes weighted as if the pyramid had this interval.
VOTER_SCORE, VOTER_OVERLAP, TEMPERATURE, VOTER_INTERVAL = -1.0, 0.4, 0.15, 5


class PostProcessor:
    """For the placements of one scanner's models together. Each model's boxes compete only with its own."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.geometry = Geometry(models)
        self._voting = np.array([model.voting for model in models])
        self._thresholds = np.array([model.threshold for model in models])
        self._finest_cells = np.array([model.finest_cell for model in models])
        self._usual_pixels = np.array([max(USUAL_PIXELS, (model.photo_side or 0) ** 2) for model in models])
        self._calibrations = np.array([model.calibration or (np.nan, np.nan) for model in models], np.float32)
        self._slopes = np.array([model.calibration[0] if model.calibration else USUAL_SLOPE for model in models])

    def finish(
        self, found: Placements, size: tuple[int, int], overlap: float | None, predict_boxes: bool, interval: int
    ) -> tuple[Placements, Floats]:
        """The placements that survive in an image of this width and height, best first, and their boxes.

        The order is that of the reference's PASCAL evaluation: clip, suppress, predict, clip, suppress. A voting model
        predicts, suppresses, votes and suppresses again. It needs every placement above VOTER_SCORE that a scan at
        `interval` gives.
        """
        boxes = clip(found.windows, size)
        votes = self._voting[found.models] & (overlap is not None)
        kept = _survivors(boxes, found.models, ~votes, overlap) | _survivors(boxes, found.models, votes, None)
        found, boxes, votes = found[kept], boxes[kept], votes[kept]
        boxes = clip(self.geometry.predicted_boxes(found, boxes), size) if predict_boxes else boxes
        kept = _survivors(boxes, found.models, ~votes, overlap)
        if not votes.any():
            return found[kept], boxes[kept]

        kept |= _survivors(boxes, found.models, votes, overlap, by_iou=True)
        found, voted_boxes = _vote(found, boxes, votes, kept, interval)
        order = np.argsort(-found.scores, kind="stable")
        found, boxes, votes = found[order], (voted_boxes if predict_boxes else boxes[kept])[order], votes[kept][order]
        kept = ~votes | _survivors(boxes, found.models, votes, overlap, by_iou=True)
        return found[kept], boxes[kept]

    def default_thresholds(self, found: Placements, size: tuple[int, int]) -> Floats:
        """The score that each placement must exceed by default."""
        rise = self._log_surplus(found, size) / self._slopes[found.models]
        return np.asarray(self._thresholds[found.models] + rise)

    def confidences(self, found: Placements, size: tuple[int, int]) -> Floats:
        """NaN where the model is not calibrated."""
        slopes, intercepts = self._calibrations[found.models].T
        log_odds = slopes * found.scores + intercepts - self._log_surplus(found, size)
        return np.asarray((1 + np.tanh(log_odds / 2)) / 2, np.float32)

    def _log_surplus(self, found: Placements, size: tuple[int, int]) -> Floats:
        """By how much the log odds of each placement fall because its level is so fine.

        A level that holds more windows than any which the model was trained for has as many more false alarms.
        """
        n_cells = size[0] * size[1] / found.cells**2
        usual_cells = (self._usual_pixels / self._finest_cells**2)[found.models]
        return np.asarray(np.log(np.maximum(n_cells / usual_cells, 1)))


def _vote(found: Placements, boxes: Floats, votes: Bools, kept: Bools, interval: int) -> tuple[Placements, Floats]:
    """The `kept` placements with their scores and boxes after the windows of the voting models have voted."""
    voters = np.flatnonzero(votes & (found.scores > VOTER_SCORE))
    winners = np.flatnonzero(kept[voters])
    tallies = np.zeros((len(found), 5))  # the votes' weight, then their weighted sum of boxes
    tallies[voters[winners]] = _core.tally_votes(
        boxes[voters], found.scores[voters], winners.tolist(), VOTER_OVERLAP, TEMPERATURE, found.models[voters]
    ) * (VOTER_INTERVAL / interval)
    found, boxes, tallies = found[kept], boxes[kept], tallies[kept]
    weights = 1 + tallies[:, :1]
    scores = (found.scores + TEMPERATURE * np.log(weights[:, 0])).astype(np.float32)
    return replace(found, scores=scores), (boxes + tallies[:, 1:]) / weights


def _survivors(boxes: Floats, models: Ints, among: Bools, overlap: float | None, by_iou: bool = False) -> Bools:
    """Which of the boxes `among` are not empty and survive NMS within their model.

    With `by_iou`, a box around a better one also goes, at the IoU that two equal boxes have at this `overlap`.
    """
    alive = among & (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
    if overlap is not None and alive.any():
        rows = np.flatnonzero(alive)
        max_iou = overlap / (2 - overlap) if by_iou else 1
        alive[:] = False
        alive[rows[_core.nms(boxes[rows], overlap, max_iou, models[rows])]] = True
    return np.asarray(alive)
