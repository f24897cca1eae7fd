"""Context rescoring (Felzenszwalb, Girshick, McAllester and Ramanan, 2010, section 7.3).

A detection's score moves with where its box lies in the image and with the best score of every label there: a bottle is
likelier near a table, and a cow less likely beside a better horse. The paper's classifier has a polynomial kernel; this
one is linear in the same inputs and the squares of the box's, so that it adds to the score and keeps the score's scale.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan.arrays import Floats, Ints
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.options import Options
from levan.dpm.model import CONTEXT_BOX_INPUTS, Model
from levan.errors import InputError

ABSENT_SCORE = -1.0  # what stands for a label with no better detection
LEAST_CANDIDATE = -1.1
# A label's best score goes through a logistic curve of this slope and midpoint.
EVIDENCE_SLOPE, EVIDENCE_MIDPOINT = 6.0, -0.3
LEAST_SIDE = 0.02  # of a box, as a share of the image


def box_inputs(boxes: Floats) -> Floats:
    """For boxes in fractions of the image: the centre and the log of the sides, near 0, and the squares of those."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 - 0.5
    sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], LEAST_SIDE)) / 2 + 0.5
    return np.hstack([centres, sides, 2 * centres**2, sides**2])


def evidence(n_groups: int, groups: Ints, scores: Floats) -> Floats:
    """From 0 to 1 for each group, such as a label or a photo: how good the best of its scores is."""
    best = np.full(n_groups, ABSENT_SCORE)
    np.maximum.at(best, groups, scores)
    return _logistic(EVIDENCE_SLOPE * (best - EVIDENCE_MIDPOINT))


class Rescorer:
    """Rescores what these models find. It needs every label that their contexts read, and ignores all others."""

    def __init__(self, models: Sequence[Model]) -> None:
        if all(model.context is None for model in models):
            raise InputError("this detector has no context, which is learned when several labels are trained together")
        labels = {label: index for index, label in enumerate(dict.fromkeys(model.label for model in models))}
        self._weights = np.zeros((len(models), CONTEXT_BOX_INPUTS + len(labels) + 1))
        for weights, model in zip(self._weights, models, strict=True):
            if model.context is None:
                continue
            if missing := [label for label in model.context.labels if label not in labels]:
                raise InputError(
                    f"context needs all the labels that {model.label} was trained with, and {len(missing)} are not "
                    f"loaded, such as {missing[0]}. For a bundled detector, load 'voc'"
                )
            columns = [CONTEXT_BOX_INPUTS + labels[label] for label in model.context.labels]
            weights[[*range(CONTEXT_BOX_INPUTS), *columns, -1]] = model.context.weights
        self._n_labels = len(labels)
        self._model_of = np.repeat(range(len(models)), [len(model.components) for model in models])
        self._label_of = np.array([labels[model.label] for model in models])
        self._thresholds = np.array([model.threshold for model in models])
        self._curves = np.array([(*(model.calibration or (np.nan,) * 2), model.max_confidence) for model in models])

    @staticmethod
    def candidates(options: Options) -> Options:
        """The options that find what is to be rescored."""
        wanted = ABSENT_SCORE if options.threshold is None else options.threshold
        least = min(max(wanted, LEAST_CANDIDATE), ABSENT_SCORE)
        return replace(options, threshold=least, confidence=None, max_detections=None, context=False)

    def rescore(self, found: Detections, options: Options) -> Detections:
        """Those of the candidates that pass the options with their new scores and confidences, best first."""
        models = self._model_of[found.components]
        of_labels = evidence(self._n_labels, self._label_of[models], found.scores)
        of_image = self._weights[:, CONTEXT_BOX_INPUTS:] @ np.append(of_labels, 1)
        of_boxes = self._weights[models, :CONTEXT_BOX_INPUTS] * box_inputs(found.boxes / (found.image_size * 2))
        scores = (found.scores + of_image[models] + of_boxes.sum(axis=1)).astype(np.float32)

        # A window on an unusually fine level has less confidence than its score alone gives, and needs a higher score.
        slopes, intercepts, ceilings = self._curves[models].T
        shares = np.clip(found.confidences / ceilings, 1e-30, 1 - 1e-6)
        lost_log_odds = np.where(shares < 0.999, slopes * found.scores + intercepts - np.log(shares / (1 - shares)), 0)
        handicaps = np.nan_to_num(lost_log_odds.clip(0) / slopes)
        confidences = (ceilings * _logistic(slopes * (scores - handicaps) + intercepts)).astype(np.float32)

        if options.uses_default_threshold:
            kept = scores - handicaps > self._thresholds[models]
        else:
            kept = scores > (-np.inf if options.threshold is None else options.threshold)
        if options.confidence is not None:
            kept &= confidences >= options.confidence
        order = np.argsort(-scores, kind="stable")
        return replace(found, scores=scores, confidences=confidences)[order[kept[order]][: options.max_detections]]


def _logistic(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
