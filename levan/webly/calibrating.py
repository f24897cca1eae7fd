"""Puts the components of all families on one score scale, and gives that scale its confidences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bytes, Floats
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.postprocessing import VOTER_SCORE, PostProcessor
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Model
from levan.dpm.training.calibration import fit_calibration
from levan.parallel.threads import thread_map
from levan.runs.store import storable

INTERVAL = 4
QUIET = -0.75  # what a good component scores in the tenth of the background photos that mislead it most
LEAST_SCORE = -0.9  # of a detection that is worth a confidence
PREVALENCE = 1 / 3  # confidences are for a set of photos of which this share show the concept
AMPLE_BACKGROUND = 50  # held-out photos
MAX_PLACEMENTS = 2000  # in one photo


@storable
@dataclass(frozen=True, eq=False)
class Calibration:
    """What to add to each component's scores, and then the scores of right and of wrong held-out detections."""

    shifts: Floats
    hits: Floats
    false_alarms: Floats
    n_background: int


def calibrate(
    model: Model, positives: Iterable[Bytes], background: Iterable[Bytes], levelling: float, n_jobs: int | None = None
) -> Calibration:
    """Measures a paired model on images that it has not seen.

    A component that scores above QUIET in the background is lowered by the share `levelling` of the excess. The best
    detection in a positive image counts as right, and every one in the background as wrong.
    """
    scanner, post = Scanner([model]), PostProcessor([replace(model, voting=True)])

    def scan(pixels: Bytes) -> tuple[Placements, tuple[int, int]]:
        return scanner.scan(pixels, INTERVAL, threshold=VOTER_SCORE, limit=MAX_PLACEMENTS), (
            pixels.shape[1],
            pixels.shape[0],
        )

    alarms = list(thread_map(scan, background, n_jobs))
    peaks = np.full((len(alarms), len(model.components) // 2), VOTER_SCORE)
    for row, (placed, _) in zip(peaks, alarms, strict=True):
        np.maximum.at(row, placed.components // 2, placed.scores)
    shifts = -levelling * (np.sort(peaks, axis=0)[-len(peaks) // 10 :].mean(axis=0) - QUIET).clip(0)

    def detections(placed: Placements, size: tuple[int, int]) -> Floats:
        shifted = replace(placed, scores=(placed.scores + shifts[placed.components // 2]).astype(np.float32))
        found, _ = post.finish(shifted[np.argsort(-shifted.scores, kind="stable")], size, 0.5, False, INTERVAL)
        return found.scores[found.scores > LEAST_SCORE]

    hits = [detections(*each)[:1] for each in thread_map(scan, positives, n_jobs)]
    return Calibration(
        shifts, np.concatenate([[], *hits]), np.concatenate([detections(*each) for each in alarms]), len(alarms)
    )


def confidence_curve(calibrations: Sequence[Calibration]) -> tuple[float, float]:
    """The slope and intercept of one logistic curve through the held-out detections of all families."""
    hits = np.concatenate([each.hits for each in calibrations])
    # The finished model searches one octave more than was measured, which makes four times the windows.
    n_background = 4 * len(hits) * (1 / PREVALENCE - 1)
    alarms = [np.repeat(each.false_alarms, max(1, round(n_background / each.n_background))) for each in calibrations]
    scores = np.concatenate([hits, *alarms])
    slope, intercept = fit_calibration(scores, np.arange(len(scores)) < len(hits))
    # A few photos cannot show the rare high false alarms, so the odds fall in proportion to the shortfall.
    return slope, intercept + float(np.log(min(1, calibrations[0].n_background / AMPLE_BACKGROUND)))
