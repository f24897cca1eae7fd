"""From scores to the chance of being right: a logistic curve through held-out detections (Platt, 1999)."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detection.detector import Detector
from levan.dpm.model import USUAL_MIDPOINT, USUAL_SLOPE, Model
from levan.dpm.training.photos import Photo, map_photos
from levan.runs.progress import track
from levan.runs.store import storable

logger = logging.getLogger(__name__)

# Given a photo, the boxes found in it and its true boxes: which are right, and which count.
Judge = Callable[[Photo, Floats, Floats], tuple[Bools, Bools]]

LEAST_SCORE = -1.0  # of the detections that are judged
# With less than this held out, a curve says more about its prior than about the detector.
LEAST_OBJECTS, LEAST_PHOTOS = 20, 15
# A few examples only nudge the usual curve; a few hundred override it.
_PRIOR_DEVIATIONS = np.array([0.3, 0.3])  # of the slope's logarithm, and of the midpoint


@storable
@dataclass(frozen=True, eq=False)
class Outcomes:
    """The judged detections in some photos, each with the index of its photo and of its component."""

    scores: Floats
    is_right: Bools
    photos: Ints
    components: Ints
    n_objects: int
    n_photos: int

    @staticmethod
    def joined(parts: Iterable["Outcomes"]) -> "Outcomes":
        none = Outcomes(np.zeros(0, np.float32), np.zeros(0, bool), np.zeros(0, int), np.zeros(0, int), 0, 0)
        *columns, n_objects, n_photos = zip(*(vars(part).values() for part in (none, *parts)), strict=True)
        scores, is_right, photos, components = map(np.concatenate, columns)
        return Outcomes(scores, is_right, photos, components, sum(n_objects), sum(n_photos))


def judge_photos(model: Model, photos: Sequence[Photo], indices: Ints, judge: Judge, n_jobs: int | None) -> Outcomes:
    """Detects in the photos that `indices` lists, as a user would, and judges what is found."""
    detector = Detector([model], cached=True)
    fast = any(len(component.parts) for component in model.components)

    def outcomes(pixels: Bytes, boxes: Floats, photo: Photo, index: int) -> Outcomes:
        found = detector.detect(pixels, threshold=LEAST_SCORE, fast=fast, n_jobs=1)
        right, counted = judge(photo, found.boxes, boxes)
        n_objects = len(boxes) if photo.is_ignored is None else int((~photo.is_ignored).sum())
        found = found[counted]
        return Outcomes(found.scores, right[counted], np.full(len(found), index), found.components, n_objects, 1)

    chosen = [photos[index] for index in indices]
    judged = map_photos(outcomes, chosen, chosen, indices, n_jobs=n_jobs)
    return Outcomes.joined(filter(None, track(judged, "Detecting in held-out photos", len(chosen))))


def calibrated(model: Model, outcomes: Outcomes, weights: Floats | None = None) -> Model:
    """`model` with its threshold at even odds, and with confidences if enough was held out to make them true."""
    slope, intercept = fit_calibration(outcomes.scores, outcomes.is_right, weights)
    is_enough = outcomes.n_objects >= LEAST_OBJECTS and outcomes.n_photos >= LEAST_PHOTOS
    if not is_enough:
        logger.warning(
            "the detector of %r will give scores but no confidences: calibrating takes %d objects and %d photos, "
            "and there were %d and %d",
            *(model.label, LEAST_OBJECTS, LEAST_PHOTOS, outcomes.n_objects, outcomes.n_photos),
        )
    return replace(model, threshold=-intercept / slope, calibration=(slope, intercept) if is_enough else None)


def fit_calibration(scores: Floats, is_right: Bools, weights: Floats | None = None) -> tuple[float, float]:
    """The slope and intercept of the logistic curve through held-out detections. The slope is always positive."""
    signs, usual = np.where(is_right, 1.0, -1.0), np.array([np.log(USUAL_SLOPE), USUAL_MIDPOINT])
    counts = np.ones(len(scores)) if weights is None else weights

    def loss(point: Floats) -> tuple[float, Floats]:
        slope, oddity = np.exp(point[0]), (point - usual) / _PRIOR_DEVIATIONS
        margins = signs * slope * (scores - point[1])
        errors = counts * expit(-margins)
        gradient = np.array([-errors @ margins, slope * errors @ signs])
        return oddity @ oddity / 2 - counts @ log_expit(margins), gradient + oddity / _PRIOR_DEVIATIONS

    log_slope, midpoint = minimize(loss, usual, jac=True, bounds=[(-3, 4), (None, None)]).x
    return float(np.exp(log_slope)), float(-np.exp(log_slope) * midpoint)
