"""From scores to the chance of being right."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from levan.arrays import Bools, Floats
from levan.dpm.model import USUAL_MIDPOINT, USUAL_SLOPE

# A few examples only nudge the usual curve; a few hundred override it.
_SPREADS = np.array([0.3, 0.3])  # of the slope's logarithm, and of the midpoint


def fit_calibration(scores: Floats, is_right: Bools) -> tuple[float, float]:
    """The slope and intercept of the logistic curve through held-out detections. The slope is always positive."""
    signs, usual = np.where(is_right, 1.0, -1.0), np.array([np.log(USUAL_SLOPE), USUAL_MIDPOINT])

    def loss(point: Floats) -> tuple[float, Floats]:
        slope, oddity = np.exp(point[0]), (point - usual) / _SPREADS
        margins = signs * slope * (scores - point[1])
        errors = expit(-margins)
        gradient = np.array([-errors @ margins, slope * errors @ signs])
        return oddity @ oddity / 2 - log_expit(margins).sum(), gradient + oddity / _SPREADS

    log_slope, midpoint = minimize(loss, usual, jac=True, bounds=[(-3, 4), (None, None)]).x
    return float(np.exp(log_slope)), float(-np.exp(log_slope) * midpoint)
