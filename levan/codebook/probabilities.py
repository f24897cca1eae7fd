"""From a classifier's scores to probabilities, by Platt scaling (Platt, 1999) of held-out scores.

Classes that exclude each other share a softmax, so the likeliest is always the one with the best score. Labels that do
not exclude each other go through one logistic curve each. All classes have the same slope and intercept.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from levan.arrays import Floats, Ints


def per_class(scores: Floats, is_multilabel: bool) -> Floats:
    """A column for each class. Two classes that exclude each other have one SVM, that of the second."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 and not is_multilabel else scores


@dataclass(frozen=True)
class PlattScaling:
    slope: float
    intercept: float

    def probabilities(self, scores: Floats, is_multilabel: bool) -> Floats:
        logits = self.slope * per_class(scores, is_multilabel) + self.intercept
        return np.asarray(expit(logits) if is_multilabel else softmax(logits, axis=1))


def fit_platt(held_out: Floats, targets: Ints, is_multilabel: bool) -> PlattScaling | None:
    """None if too few classes had images to hold out. Those that had none are NaN in `held_out`."""
    scores, signs = per_class(held_out, is_multilabel), per_class(targets.astype(float), is_multilabel)
    is_validated = np.isfinite(scores).all(axis=0)
    scores, signs = scores[:, is_validated], signs[:, is_validated]
    if is_multilabel:  # each decision is one between two classes, of which the first has a logit of 0
        scores, is_right = scores[signs != 0, None], np.column_stack([signs[signs != 0] < 0, signs[signs != 0] > 0])
    else:
        is_known = (signs > 0).any(axis=1)
        scores, is_right = scores[is_known], signs[is_known] > 0
    n_decisions, n_classes = is_right.shape
    if n_classes < 2 or not n_decisions:
        return None
    # One more imagined example of each class keeps the slope finite where all held-out images are classified rightly.
    smoothed = (n_decisions * is_right + 1) / (n_decisions + n_classes)

    def cross_entropy(parameters: Floats) -> float:
        logits = parameters[0] * scores + parameters[1]
        logits = np.hstack([np.zeros_like(logits), logits]) if is_multilabel else logits
        return float(-(smoothed * log_softmax(logits, axis=1)).sum() / n_decisions)

    bounds = [(1e-3, 1e3), (-50, 50) if is_multilabel else (0, 0)]
    return PlattScaling(*minimize(cross_entropy, np.array([3.0, 0.0]), bounds=bounds, tol=1e-12).x.tolist())
