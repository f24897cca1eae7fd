"""From scores to the chance of being right: a logistic curve through held-out detections (Platt, 1999).

The curve rises to a ceiling below 1, since even the best detections are at times duplicates or badly placed. A plain
logistic curve gives 97% to detections of people of which 83% are right.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.datasets.precision import match_boxes
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector
from levan.dpm.model import USUAL_MIDPOINT, USUAL_SLOPE, Model
from levan.dpm.training.photos import Photo, map_photos
from levan.runs.progress import track
from levan.runs.store import storable

logger = logging.getLogger(__name__)

LEAST_SCORE = -1.0  # of the detections that are judged
# With less than this held out, a curve says more about its prior than about the detector.
LEAST_OBJECTS, LEAST_PHOTOS = 20, 15
# Detections of less confidence than this are so many that they would shape the curve, which is then fitted again with
# this weight on them.
HOPELESS, HOPELESS_WEIGHT = 0.05, 0.1
# The prior, on the slope's logarithm, the midpoint and the ceiling's log odds. A few examples only nudge it, and a few
# hundred override it.
_PRIOR_MEANS = np.array([np.log(USUAL_SLOPE), USUAL_MIDPOINT, 3.0])
_PRIOR_DEVIATIONS = np.array([0.4, 0.3, 1.0])
_BOUNDS = (-3, 4), (None, None), (0.5, 10)
_COLUMNS = ("scores", "is_right", "photos", "components", "boxes")


class Curve(NamedTuple):
    """A detection is right with probability `ceiling / (1 + exp(-slope * score - intercept))`."""

    slope: float
    intercept: float
    ceiling: float

    def applied_to(self, model: Model, with_confidences: bool = True) -> Model:
        """`model` with its threshold at even odds."""
        model = replace(model, calibration=(self.slope, self.intercept), max_confidence=self.ceiling)
        model = replace(model, threshold=model.score_at(0.5))
        return model if with_confidences else replace(model, calibration=None, max_confidence=1.0)


@storable
@dataclass(frozen=True, eq=False)
class Outcomes:
    """The judged detections in some photos, and how many objects there were to find.

    Attributes
    ----------
    photos, components : (n,)
        The index of each detection's photo and of its component.
    boxes : (n, 4)
        As fractions of the photo's width and height.
    searched
        The indices of the photos, with detections or not.
    """

    scores: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    is_right: Bools = field(default_factory=lambda: np.zeros(0, bool))
    photos: Ints = field(default_factory=lambda: np.zeros(0, int))
    components: Ints = field(default_factory=lambda: np.zeros(0, int))
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    n_objects: int = 0
    searched: Ints = field(default_factory=lambda: np.zeros(0, int))

    @property
    def n_photos(self) -> int:
        return len(self.searched)

    def select(self, rows: Bools) -> "Outcomes":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @staticmethod
    def joined(parts: Iterable["Outcomes"]) -> "Outcomes":
        parts = [Outcomes(), *parts]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in (*_COLUMNS, "searched")}
        return Outcomes(**columns, n_objects=sum(part.n_objects for part in parts))


def judged(found: Detections, photo: Photo, truths: Floats, index: int) -> Outcomes:
    """The outcomes of one label's detections in the photo of this index, by the PASCAL VOC protocol."""
    right, counted = match_boxes(found.boxes, truths, photo.is_ignored, crowd=photo.is_crowd)
    n_objects = len(truths) if photo.is_ignored is None else int((~photo.is_ignored).sum())
    photos, boxes = np.full(len(found), index), found.boxes / (found.image_size * 2)
    return Outcomes(found.scores, right, photos, found.components, boxes, n_objects, np.array([index])).select(counted)


def judge_photos(model: Model, photos: Sequence[Photo], indices: Ints, n_jobs: int | None) -> Outcomes:
    """Detects in the photos that `indices` lists, as a user would, and judges what is found."""
    detector = Detector([model], cached=True)
    fast = any(len(component.parts) for component in model.components)

    def outcomes(pixels: Bytes, boxes: Floats, photo: Photo, index: int) -> Outcomes:
        return judged(detector.detect(pixels, threshold=LEAST_SCORE, fast=fast, n_jobs=1), photo, boxes, index)

    chosen = [photos[index] for index in indices]
    by_photo = map_photos(outcomes, chosen, chosen, indices, n_jobs=n_jobs)
    return Outcomes.joined(filter(None, track(by_photo, "Detecting in held-out photos", len(chosen))))


def calibrated(model: Model, outcomes: Outcomes) -> Model:
    """`model` with its threshold at even odds, and with confidences if enough was held out to make them true."""
    is_enough = outcomes.n_objects >= LEAST_OBJECTS and outcomes.n_photos >= LEAST_PHOTOS
    if not is_enough:
        logger.warning(
            "the detector of %r will give scores but no confidences: calibrating takes %d objects and %d photos, "
            "and there were %d and %d",
            *(model.label, LEAST_OBJECTS, LEAST_PHOTOS, outcomes.n_objects, outcomes.n_photos),
        )
    return fit_calibration(outcomes.scores, outcomes.is_right).applied_to(model, is_enough)


def fit_calibration(scores: Floats, is_right: Bools, weights: Floats | None = None) -> Curve:
    """The most probable curve through held-out detections. Its slope is always positive."""
    counts = np.ones(len(scores)) if weights is None else weights
    slope, intercept, ceiling = _fit_curve(scores, is_right, counts)
    is_hopeless = ceiling * expit(slope * scores + intercept) < HOPELESS
    return _fit_curve(scores, is_right, counts * np.where(is_hopeless, HOPELESS_WEIGHT, 1))


def _fit_curve(scores: Floats, is_right: Bools, counts: Floats) -> Curve:
    def loss(point: Floats) -> tuple[float, Floats]:
        slope, midpoint, ceiling = np.exp(point[0]), point[1], expit(point[2])
        log_odds = slope * (scores - midpoint)
        losses, by_log_odds, by_ceiling = log_losses(log_odds, ceiling, is_right)
        gradient = [counts @ (by_log_odds * log_odds), -slope * counts @ by_log_odds, counts @ by_ceiling]
        oddity = (point - _PRIOR_MEANS) / _PRIOR_DEVIATIONS
        return oddity @ oddity / 2 + counts @ losses, gradient + oddity / _PRIOR_DEVIATIONS

    log_slope, midpoint, ceiling_log_odds = minimize(loss, _PRIOR_MEANS, jac=True, bounds=_BOUNDS).x
    return Curve(float(np.exp(log_slope)), float(-np.exp(log_slope) * midpoint), float(expit(ceiling_log_odds)))


def log_losses(log_odds: Floats, ceiling: float, is_right: Bools) -> tuple[Floats, Floats, Floats]:
    """Each detection's log loss under the curve, and its derivatives by `log_odds` and by the ceiling's log odds."""
    confidences = ceiling * expit(log_odds)
    complements = np.maximum(1 - confidences, 1e-12)
    losses = -np.where(is_right, np.log(ceiling) + log_expit(log_odds), np.log(complements))
    by_log_confidence = np.where(is_right, -1, confidences / complements)
    return losses, by_log_confidence * expit(-log_odds), by_log_confidence * (1 - ceiling)
