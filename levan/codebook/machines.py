"""One-against-the-rest SVMs on a weighted sum of kernels, with the weights and C chosen by cross-validation.

Images have far more features than there are images, so each trial works on their Gram matrices and is cheap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levan.arrays import Floats, Ints
from levan.datasets.precision import average_precision
from levan.errors import InputError
from levan.parallel.threads import thread_map
from levan.svm.solver import solve_gram

MAX_IMAGES = 20_000
# The first of each is kept unless another does better.
WEIGHTS = (0.5, 0.3, 0.7, 0.1, 0.9)
EXTRA_WEIGHTS = (0.5, 0.25, 0.0, 0.75, 0.95)
COSTS = (2.0, 8.0, 0.5)
TRIAL_TOLERANCE, TOLERANCE = 0.02, 0.002


@dataclass(frozen=True)
class Choice:
    """K = (1 - extra_weight) * (weight * K_single + (1 - weight) * K_multi) + extra_weight * K_extra."""

    C: float
    weight: float
    extra_weight: float = 0.0

    def shares(self) -> Floats:
        return np.append((1 - self.extra_weight) * np.array([self.weight, 1 - self.weight]), self.extra_weight)


@dataclass(frozen=True, eq=False)
class Machines:
    """An image's scores are `intercepts` plus, for each kernel, `scale * (its products with the images) @ duals`."""

    choice: Choice
    scales: Floats
    duals: Floats
    intercepts: Floats

    def scores(self, products: Sequence[Floats]) -> Floats:
        parts = (scale * (each @ self.duals) for scale, each in zip(self.scales, products, strict=True))
        return np.asarray(sum(parts) + self.intercepts)


def check_count(n_images: int) -> None:
    if n_images > MAX_IMAGES:
        raise InputError(f"{n_images:,} images are over the limit of {MAX_IMAGES:,}; use transform and LinearSVM")


def class_targets(indices: Ints, n_classes: int) -> Ints:
    """+1 or -1 for each image and class. Two classes need one column, that of the second."""
    return np.where(indices[:, None] == np.arange(n_classes == 2, n_classes), 1, -1)


def fit_machines(
    grams: Sequence[Floats],
    targets: Ints,
    *,
    C: float | None = None,
    weight: float | None = None,
    extra_weight: float | None = None,
    importance: Floats | None = None,
    folds: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Machines:
    """`grams` are those of the responses, the counts and perhaps extra features. A target of 0 is ignored.

    Each kernel is centred and scaled to a variance of 1. Settings that are None are chosen one after another, by the
    mean average precision of held-out images, which is less noisy than their accuracy.
    """
    n = len(targets)
    means = np.array([gram.mean(axis=1, dtype=np.float64) for gram in grams])
    squares = np.array([gram.diagonal().mean(dtype=np.float64) for gram in grams])
    variances = squares - means.mean(axis=1)
    units = np.divide(1, variances, out=np.zeros(len(grams)), where=variances > 1e-6 * squares)
    prices = (targets != 0) * (np.ones(n) if importance is None else importance)[:, None]
    signs, kernel = np.where(targets > 0, 1, -1), np.empty((n, n), np.float32)
    # Dealing the images out in order of their targets spreads each class evenly.
    fold_of = np.argsort(np.lexsort([np.random.default_rng(seed).random(n), *targets.T])) % folds
    starts: dict[tuple[int, int], Floats] = {}

    def mix(choice: Choice) -> Floats:
        scales: Floats = choice.shares()[: len(grams)] * units
        mean = scales @ means
        for top in range(0, n, 64):
            rows = slice(top, top + 64)
            mixed = sum(np.float32(scale) * gram[rows] for scale, gram in zip(scales, grams, strict=True))
            kernel[rows] = mixed - (mean[rows, None] + (mean - mean.mean() - 1))  # the 1 gives the intercept
        return scales

    def held_out(column: int, C: float) -> float:
        scores = np.empty(n)
        for fold in range(folds):
            costs = C * prices[:, column] * (fold_of != fold)
            found = solve_gram(kernel, signs[:, column], costs, starts.get((column, fold)), TRIAL_TOLERANCE)
            starts[column, fold], scores[fold_of == fold] = found.duals, found.scores[fold_of == fold]
        counted = targets[:, column] != 0
        return average_precision(scores[counted], targets[counted, column] > 0)

    # A class needs a positive to train on and one to hold out.
    judged = np.flatnonzero(((targets > 0).sum(axis=0) > 1) & ((targets < 0).sum(axis=0) > 1)).tolist()
    merits: dict[Choice, float] = {}

    def merit(choice: Choice) -> float:
        if choice not in merits:
            mix(choice)
            merits[choice] = math.fsum(thread_map(lambda column: held_out(column, choice.C), judged, n_jobs))
        return merits[choice]

    def best(*choices: Choice) -> Choice:
        return max(choices, key=merit) if len(choices) > 1 else choices[0]

    costs = COSTS if C is None else [C]
    choice = best(*(Choice(costs[0], each) for each in (WEIGHTS if weight is None else [weight])))
    if len(grams) > 2:
        extras = EXTRA_WEIGHTS if extra_weight is None else [extra_weight]
        choice = best(*(Choice(choice.C, choice.weight, each) for each in extras))
    choice = best(*(Choice(each, choice.weight, choice.extra_weight) for each in costs))

    def solve_all(column: int) -> Floats:
        return solve_gram(kernel, signs[:, column], choice.C * prices[:, column], None, TOLERANCE).duals

    scales = mix(choice)
    signed = np.array(list(thread_map(solve_all, range(targets.shape[1]), n_jobs))).T * signs
    duals = signed - signed.mean(axis=0)  # centring the duals centres the features
    return Machines(choice, scales, duals, signed.sum(axis=0) - scales @ means @ duals)
