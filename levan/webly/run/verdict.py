"""From the trials on photos that were kept back: the detector's confidences, its threshold and a verdict on it."""

from dataclasses import replace

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.model import USUAL_MIDPOINT, Model
from levan.dpm.training.calibration import LEAST_OBJECTS, LEAST_PHOTOS, fit_calibration
from levan.webly.run.results import Example, Instance, Verdict, as_box
from levan.webly.run.trials import LEAST_SCORE, Trials

SAME_BOX = 0.5  # intersection over union
PREVALENCE = 1 / 3  # confidences are for a set of photos of which this share show the concept
RANKING_ODDS = 19  # background photos to each of the concept, in the verdict's score
AMPLE_BACKGROUND = 50  # photos
MIN_TO_JUDGE = 5  # photos of the concept
PRODUCT_SHOT_CREDIT = 1 / 3  # finding an object on a plain backdrop says little of finding one in a scene
MANY_PRODUCT_SHOTS = 0.3
GOOD, FAIR = 0.75, 0.3  # the least scores
MANY_FALSE_ALARMS, FEW_FOUND, UNSTEADY = 0.1, 0.6, 0.65
SHOWN = 24


def calibrated(model: Model, trials: Trials) -> Model:
    """The model with a threshold at even odds, and with confidences if enough photos were kept back to fit them."""
    if not trials.background or not trials.photos:
        return model
    shrunk_scores, is_right = _shrunk_detections(trials)
    hits = trials.best[trials.best[:, 4] > LEAST_SCORE, 4]
    n_background = 2 * len(trials.photos) * (1 / PREVALENCE - 1)
    alarms = trials.alarms[:, 4]
    curve = fit_calibration(
        np.concatenate([hits, shrunk_scores, alarms]),
        np.concatenate([np.ones(len(hits), bool), is_right, np.zeros(len(alarms), bool)]),
        np.repeat([1, n_background / len(trials.background)], [len(hits) + len(shrunk_scores), len(alarms)]),
    )
    # A few photos cannot show the rare high false alarms, so the odds fall in proportion to the shortfall.
    intercept = curve.intercept + float(np.log(min(1, len(trials.background) / AMPLE_BACKGROUND)))
    # Nor does a background in which nothing fired show that scores near -1 are safe in other photos.
    intercept = min(intercept, -curve.slope * USUAL_MIDPOINT)
    is_enough = len(trials.photos) >= LEAST_OBJECTS and len(trials.background) >= LEAST_PHOTOS
    return curve._replace(intercept=intercept).applied_to(model, is_enough)


def give_verdict(model: Model, trials: Trials) -> Verdict:
    """The figures at the model's own threshold, a grade, and what to try."""
    n_photos, n_background = len(trials.photos), len(trials.background)
    is_found = trials.best[:, 4] > model.threshold
    is_steady = trials.agreement >= SAME_BOX
    missed = sorted(np.flatnonzero(~is_found).tolist(), key=lambda index: trials.best[index, 4])
    worst_alarms = trials.alarms[np.argsort(-trials.alarms[:, 4], kind="stable")[:SHOWN]]
    verdict = Verdict(
        grade="unknown",
        score=_score(trials),
        n_photos=n_photos,
        n_background=n_background,
        found=float(is_found.sum() / max(n_photos, 1)),
        found_small=float((is_steady & (trials.best_shrunk[:, 4] > model.threshold)).sum() / max(n_photos, 1)),
        false_alarms=float((trials.alarms[:, 4] > model.threshold).sum() / n_background) if n_background else None,
        steadiness=float(np.median(trials.agreement[is_found])) if is_found.any() else 0.0,
        misses=tuple(_with_detection(trials.photos[index], trials.best[index]) for index in missed[:SHOWN]),
        worst_false_alarms=tuple(_with_detection(trials.background[int(row[5])], row) for row in worst_alarms),
    )
    if n_photos >= MIN_TO_JUDGE:
        grade = "good" if verdict.score >= GOOD else "fair" if verdict.score >= FAIR else "poor"
        verdict = replace(verdict, grade=grade)
    return replace(verdict, advice=_advice(verdict, model, trials))


def _shrunk_detections(trials: Trials) -> tuple[Floats, Bools]:
    """The scores of the detections on shrunk photos, and whether each has the box that the photo gave as it is."""
    exists = trials.best_shrunk[:, 4] > LEAST_SCORE
    return trials.best_shrunk[exists, 4], trials.agreement[exists] >= SAME_BOX


def _score(trials: Trials) -> float:
    """The average precision on the shrunk photos, among RANKING_ODDS times as many background photos.

    It is scaled by the mean credit of the photos, which is less for product shots.
    """
    scores, is_right = _shrunk_detections(trials)
    hits = np.sort(scores[is_right])[::-1]
    wrong_ahead = (scores[~is_right] > hits[:, None]).sum(axis=1)
    alarm_weight = RANKING_ODDS * len(trials.photos) / max(len(trials.background), 1)
    alarms_ahead = alarm_weight * (trials.alarms[:, 4] > hits[:, None]).sum(axis=1)
    hits_so_far = np.arange(1, len(hits) + 1)
    precisions = hits_so_far / (hits_so_far + wrong_ahead + alarms_ahead)
    credit = np.where(trials.is_product_shot, PRODUCT_SHOT_CREDIT, 1)
    return float(precisions.sum() * credit.sum() / max(len(trials.photos), 1) ** 2)


def _with_detection(example: Example, row: Floats) -> Example:
    return replace(example, instances=(Instance(as_box(row[:4]), float(row[4])),) if row[4] > LEAST_SCORE else ())


def _advice(verdict: Verdict, model: Model, trials: Trials) -> tuple[str, ...]:
    is_weak = verdict.grade in ("fair", "poor")
    is_noisy = (verdict.false_alarms or 0) > MANY_FALSE_ALARMS
    n_product_shots = int(trials.is_product_shot.sum())
    advice = {
        f"{n_product_shots} of those photos have a plain backdrop, which lowers the score. Unless the photos that you "
        "will search are such too, add some of the concept in real surroundings.": (
            is_weak and n_product_shots > MANY_PRODUCT_SHOTS * verdict.n_photos
        ),
        "Give more photos: one in eight is kept back, and a verdict needs five of those.": verdict.grade == "unknown",
        "Give some hundred photos without the concept as --background, so that false alarms can be counted.": (
            verdict.false_alarms is None
        ),
        "Try --features deep, which learns things that bend or vary far better than HOG does.": (
            is_weak and model.features.name == "hog"
        ),
        "Look at the misses: drop the phrases and photos that do not show the concept, and add more that do.": (
            is_weak and verdict.found < FEW_FOUND
        ),
        "Mark the worst false alarms with `levan correct`, or add background photos like them. Drop any that show the "
        "concept.": is_weak and is_noisy,
        "The boxes are unsteady: drop the components whose boxes miss the object, or fix some boxes.": (
            is_weak and verdict.steadiness < UNSTEADY
        ),
        "Draw boxes on ten photos like those that you will search, and add them with --boxes.": is_weak,
        f"The detector gives scores and no confidences, which need {LEAST_OBJECTS} photos kept back of the concept "
        f"and {LEAST_PHOTOS} of the background.": model.calibration is None,
    }
    return tuple(sentence for sentence, applies in advice.items() if applies)
