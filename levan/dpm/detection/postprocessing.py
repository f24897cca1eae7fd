"""From placements to detections with confidences.

Box prediction, non-maximum suppression (NMS) and box voting are in csrc/detect/postprocess.hpp.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan import _core
from levan.arrays import Floats
from levan.dpm.detection.placements import Placements
from levan.dpm.model import USUAL_SLOPE, Model

# A model's own threshold suits photos of up to this many pixels, or those that it was trained for.
USUAL_PIXELS = 640 * 480
VOTER_SCORE = _core.VOTER_SCORE


class PostProcessor:
    """For the placements of one scanner's models together. Each model's boxes compete only with its own."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._layouts = _core.Layouts(models)
        self._thresholds = np.array([model.threshold for model in models])
        self._finest_cells = np.array([model.finest_cell for model in models])
        self._usual_pixels = np.array([max(USUAL_PIXELS, (model.photo_side or 0) ** 2) for model in models])
        self._calibrations = np.array([model.calibration or (np.nan, np.nan) for model in models], np.float32)
        self._max_confidences = np.array([model.max_confidence for model in models])
        self._slopes = np.array([model.calibration[0] if model.calibration else USUAL_SLOPE for model in models])

    def finish(
        self, found: Placements, size: tuple[int, int], overlap: float | None, predict_boxes: bool, interval: int
    ) -> tuple[Placements, Floats]:
        """The placements that survive in an image of this width and height, best first, and their boxes.

        A voting model needs every placement above VOTER_SCORE that a scan at `interval` gives.
        """
        rows, scores, boxes = self._layouts.finish(found, size, overlap, bool(predict_boxes), interval)
        return replace(found[rows], scores=scores), boxes

    def part_boxes(self, found: Placements, most_parts: int) -> Floats:
        """The (n, most parts, 4) boxes of the parts; NaN where a component has fewer."""
        return self._layouts.part_boxes(found, most_parts)

    def default_thresholds(self, found: Placements, size: tuple[int, int]) -> Floats:
        """The score that each placement must exceed by default."""
        rise = self._log_surplus(found, size) / self._slopes[found.models]
        return np.asarray(self._thresholds[found.models] + rise)

    def confidences(self, found: Placements, size: tuple[int, int]) -> Floats:
        """NaN where the model is not calibrated."""
        slopes, intercepts = self._calibrations[found.models].T
        log_odds = slopes * found.scores + intercepts - self._log_surplus(found, size)
        return np.asarray(self._max_confidences[found.models] * (1 + np.tanh(log_odds / 2)) / 2, np.float32)

    def _log_surplus(self, found: Placements, size: tuple[int, int]) -> Floats:
        """By how much the log odds of each placement fall because its level is so fine.

        A level that holds more windows than any which the model was trained for has as many more false alarms.
        """
        n_cells = size[0] * size[1] / found.cells**2
        usual_cells = (self._usual_pixels / self._finest_cells**2)[found.models]
        return np.asarray(np.log(np.maximum(n_cells / usual_cells, 1)))
