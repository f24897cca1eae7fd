"""Learns context rescoring from held-out detections: a ridge logistic regression on top of each model's curve."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.optimize import minimize

from levan.arrays import Bools, Floats
from levan.dpm.detection.context import box_inputs, evidence
from levan.dpm.model import MAX_CONTEXT_LABELS, Context, Model
from levan.dpm.training.calibration import Outcomes, fit_calibration, log_losses

# The penalty on the weights, and the number of photos below which it rises in proportion.
RIDGE, AMPLE_PHOTOS = 0.3, 1000
CONSTANT = 3.0  # the input whose weight is the offset; it is large so as to be penalised little


def with_context(models: Sequence[Model], outcomes: Sequence[Outcomes]) -> list[Model]:
    """The models of different labels with their contexts, given how each fared in held-out photos."""
    common = reduce(np.intersect1d, (each.searched for each in outcomes))
    outcomes = [each.select(np.isin(each.photos, common)) for each in outcomes]
    ridge = RIDGE * max(AMPLE_PHOTOS / max(len(common), 1), 1)
    commonest = sorted(np.argsort([-each.n_objects for each in outcomes], kind="stable")[:MAX_CONTEXT_LABELS])
    n_photos = 1 + max(each.photos.max(initial=0) for each in outcomes)
    by_photo = np.column_stack([evidence(n_photos, outcomes[i].photos, outcomes[i].scores) for i in commonest])
    labels = tuple(models[index].label for index in commonest)
    rescoring = []
    for model, judged in zip(models, outcomes, strict=True):
        inputs = np.hstack([box_inputs(judged.boxes), by_photo[judged.photos]])
        rescoring.append(replace(model, context=Context(labels, _fit(inputs, judged.scores, judged.is_right, ridge))))
    return rescoring


def _fit(inputs: Floats, scores: Floats, is_right: Bools, ridge: float) -> tuple[float, ...]:
    """The weights of the inputs and of a constant 1, in units of score."""
    curve = fit_calibration(scores, is_right)
    plain_log_odds = curve.slope * scores + curve.intercept
    means = inputs.sum(axis=0) / max(len(inputs), 1)
    centred = np.column_stack([inputs - means, np.full(len(inputs), CONSTANT)])

    def loss(weights: Floats) -> tuple[float, Floats]:
        losses, by_log_odds, _ = log_losses(plain_log_odds + centred @ weights, curve.ceiling, is_right)
        return losses.sum() + ridge * (weights @ weights) / 2, by_log_odds @ centred + ridge * weights

    weights = minimize(loss, np.zeros(centred.shape[1]), jac=True, method="L-BFGS-B").x
    return tuple(np.append(weights[:-1], CONSTANT * weights[-1] - means @ weights[:-1]) / curve.slope)
