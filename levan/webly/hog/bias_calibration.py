"""Puts all components on one score scale, by lowering those that fire in background which they have not seen."""

from collections.abc import Sequence

import numpy as np

from levan.arrays import Bytes, Floats
from levan.dpm.detection.scanning import training_scanner
from levan.dpm.model import Model
from levan.dpm.training.photos import Photo, map_photos

INTERVAL = 4
BACKGROUND_SCORE = -1.0
QUIET = -0.75  # what a good component scores in the tenth of the background photos that mislead it most
MAX_PLACEMENTS = 2000  # in one photo


def bias_shifts(model: Model, background: Sequence[Photo], strength: float, n_jobs: int | None = None) -> Floats:
    """What to add to the scores of each mirror pair: the share `strength` of its excess over QUIET, negated."""
    scanner = training_scanner([model])

    def best_scores(pixels: Bytes, boxes: Floats) -> Floats:
        placed = scanner.scan(pixels, INTERVAL, threshold=BACKGROUND_SCORE, limit=MAX_PLACEMENTS, boxes=boxes)
        scores = np.full(len(model.components) // 2, BACKGROUND_SCORE)
        np.maximum.at(scores, placed.components // 2, placed.scores)
        return scores

    peaks = np.array([each for each in map_photos(best_scores, background, n_jobs=n_jobs) if each is not None])
    worst_tenth = np.sort(peaks, axis=0)[-len(peaks) // 10 :]
    return np.asarray(-strength * (worst_tenth.mean(axis=0) - QUIET).clip(0))
