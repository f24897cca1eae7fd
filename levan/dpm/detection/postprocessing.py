"""From placements to detections."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan import _core
from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.geometry import Geometry
from levan.dpm.detection.placements import Placements
from levan.dpm.model import USUAL_SLOPE, Model
from levan.images.boxes import clip

# A model's own threshold suits photos of up to this many pixels.
USUAL_PIXELS = 640 * 480
# Windows above this score vote for a better one that they overlap by this much. The score becomes the soft maximum of
# all of theirs, with votes weighted as if the pyramid had this interval.
VOTER_SCORE, VOTER_OVERLAP, TEMPERATURE, VOTER_INTERVAL = -1.0, 0.4, 0.15, 5


class Finisher:
    """Finishes the placements of one scanner's models together. Each model's boxes compete only with its own."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.geometry = Geometry(models)
        self._voting = np.array([model.voting for model in models])
        self._thresholds = np.array([model.threshold for model in models])
        self._finest_cells = np.array([model.finest_cell for model in models])
        self._calibrations = np.array([model.calibration or (np.nan, np.nan) for model in models], np.float32)
        self._slopes = np.array([model.calibration[0] if model.calibration else USUAL_SLOPE for model in models])

    def finish(
        self, found: Placements, size: tuple[int, int], overlap: float | None, predict_boxes: bool, interval: int
    ) -> tuple[Placements, Floats]:
        """The placements that survive in an image of this width and height, best first, and their boxes.

        The order is that of the reference's PASCAL evaluation: clip, suppress, predict, clip, suppress. A voting model
        predicts first, and needs every placement above VOTER_SCORE that a scan at `interval` gives.
        """
        boxes = clip(found.windows, size)
        votes = self._voting[found.models] & (overlap is not None)
        kept = _survivors(boxes, found.models, ~votes, overlap) | _survivors(boxes, found.models, votes, None)
        found, boxes, votes = found[kept], boxes[kept], votes[kept]
        boxes = clip(self.geometry.predicted_boxes(found, boxes), size) if predict_boxes else boxes
        kept = _survivors(boxes, found.models, ~votes, overlap)
        if not votes.any():
            return found[kept], boxes[kept]

        kept |= _survivors(boxes, found.models, votes, overlap, mutual=True)
        voters = np.flatnonzero(votes & (found.scores > VOTER_SCORE))
        tallies = np.zeros((len(found), 5))
        tallies[voters[kept[voters]]] = _core.tally_votes(
            boxes[voters],
            found.scores[voters],
            np.flatnonzero(kept[voters]).tolist(),
            VOTER_OVERLAP,
            TEMPERATURE,
            found.models[voters],
        ) * (VOTER_INTERVAL / interval)
        found, boxes, tallies = found[kept], boxes[kept], tallies[kept]
        weights = 1 + tallies[:, :1]
        scores = (found.scores + TEMPERATURE * np.log(weights[:, 0])).astype(np.float32)
        boxes = (boxes + tallies[:, 1:]) / weights if predict_boxes else boxes
        order = np.argsort(-scores, kind="stable")
        return replace(found, scores=scores)[order], boxes[order]

    def default_thresholds(self, found: Placements, size: tuple[int, int]) -> Floats:
        """The score that each placement must exceed by default.

        The fine levels of a large photo hold more windows than any level of a usual one, and as many more false
        alarms. The odds that a window needs rise by that factor.
        """
        crowding = size[0] * size[1] / USUAL_PIXELS * (self._finest_cells[found.models] / found.cells) ** 2
        return np.asarray(self._thresholds[found.models] + np.log(np.maximum(crowding, 1)) / self._slopes[found.models])

    def confidences(self, found: Placements) -> Floats:
        """NaN where the model is not calibrated."""
        slopes, intercepts = self._calibrations[found.models].T
        return np.asarray((1 + np.tanh((slopes * found.scores + intercepts) / 2)) / 2)


def _survivors(boxes: Floats, models: Ints, among: Bools, overlap: float | None, mutual: bool = False) -> Bools:
    """With `mutual`, a box around a better one also goes, at the intersection over union of two equal boxes."""
    alive = among & (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
    if overlap is not None:
        rows = np.flatnonzero(alive)
        alive[:] = False
        alive[rows[_core.suppress(boxes[rows], overlap, overlap / (2 - overlap) if mutual else 1, models[rows])]] = True
    return np.asarray(alive)
