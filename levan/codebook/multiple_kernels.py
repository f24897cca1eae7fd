"""One-against-the-rest SVMs on a weighted sum of kernels, with the weights and C chosen by cross-validation.

Images have far more features than there are images, so each trial works on their Gram matrices and is cheap. A kernel
is named by its kind of features: "responses", "counts", "deep" or "extra".
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Floats, Ints
from levan.datasets.precision import average_precision
from levan.errors import InputError
from levan.parallel.threads import thread_map
from levan.svm.solver import solve_gram

MAX_IMAGES = 20_000
# Settings are chosen in this order. The first value of each is kept unless another does better.
CANDIDATES: dict[str, tuple[float, ...]] = {
    "weight": (0.5, 0.3, 0.7, 0.1, 0.9),
    "deep_weight": (1.0, 0.8, 0.5),
    "extra_weight": (0.5, 0.25, 0.0, 0.75, 0.95),
    "C": (2.0, 8.0, 0.5),
}
_WEIGHT_OF = {"responses": "weight", "deep": "deep_weight", "extra": "extra_weight"}
TRIAL_TOLERANCE, TOLERANCE = 0.02, 0.002


@dataclass(frozen=True)
class Hyperparameters:
    """The cost, and the weights of the kernels. Deep features join the concepts, and extra ones join both."""

    C: float
    weight: float = 0.5
    extra_weight: float = 0.0
    deep_weight: float = 0.0

    def shares(self) -> dict[str, float]:
        """Each kernel's share of the whole."""
        of_image = 1 - self.extra_weight
        of_concepts = of_image * (1 - self.deep_weight)
        return {
            "responses": of_concepts * self.weight,
            "counts": of_concepts * (1 - self.weight),
            "deep": of_image * self.deep_weight,
            "extra": self.extra_weight,
        }


@dataclass(frozen=True, eq=False)
class KernelSVMs:
    """An image's scores are `intercepts` plus, for each kernel, `scale * (its products with the images) @ duals`.

    `held_out` has each training image's scores from SVMs that did not see it, and NaN for a class that is too rare.
    """

    hyperparameters: Hyperparameters
    scales: Mapping[str, float]
    duals: Floats
    intercepts: Floats
    held_out: Floats

    def scores(self, products: Mapping[str, Floats]) -> Floats:
        parts = (scale * (products[kind] @ self.duals) for kind, scale in self.scales.items())
        return np.asarray(sum(parts) + self.intercepts)


def check_count(n_images: int) -> None:
    if n_images > MAX_IMAGES:
        raise InputError(f"{n_images:,} images are over the limit of {MAX_IMAGES:,}; use transform and LinearSVM")


def class_targets(indices: Ints, n_classes: int) -> Ints:
    """+1 or -1 for each image and class. Two classes need one column, that of the second."""
    return np.where(indices[:, None] == np.arange(n_classes == 2, n_classes), 1, -1)


class _KernelSum:
    """The weighted sum of some kernels, each centred and scaled to a variance of 1, in one reused matrix."""

    def __init__(self, grams: Mapping[str, Floats]) -> None:
        self.grams = grams
        self.means = {kind: gram.mean(axis=1, dtype=np.float64) for kind, gram in grams.items()}
        self.units = {}
        for kind, gram in grams.items():
            mean_square = gram.diagonal().mean(dtype=np.float64)
            variance = mean_square - self.means[kind].mean()
            self.units[kind] = 1 / variance if variance > 1e-6 * mean_square else 0.0
        self.matrix = np.empty(next(iter(grams.values())).shape, np.float32)

    def mix(self, shares: Mapping[str, float]) -> tuple[dict[str, float], Floats]:
        """Fills `matrix`. Gives each kernel's scale, and each row's mean before centring."""
        scales = {kind: shares[kind] * unit for kind, unit in self.units.items()}
        mean = np.sum([scale * self.means[kind] for kind, scale in scales.items()], axis=0)
        for top in range(0, len(mean), 64):
            rows = slice(top, top + 64)
            mixed = sum(np.float32(scale) * self.grams[kind][rows] for kind, scale in scales.items() if scale)
            self.matrix[rows] = mixed - (mean[rows, None] + (mean - mean.mean() - 1))  # the 1 gives the intercept
        return scales, mean


def fit_svms(
    grams: Mapping[str, Floats],
    targets: Ints,
    *,
    importance: Floats | None = None,
    folds: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
    **given: float | None,
) -> KernelSVMs:
    """An SVM for each column of `targets`, in which 0 is ignored.

    Hyperparameters that are not given are chosen one after another, by the mean average precision of held-out images,
    which is less noisy than their accuracy.
    """
    n_images, kernel = len(targets), _KernelSum(grams)
    signs = np.where(targets > 0, 1, -1)
    example_weights = (targets != 0) * (np.ones(n_images) if importance is None else importance)[:, None]
    # Dealing the images out in order of their targets spreads each class evenly, also where an image has several.
    fold_of = np.argsort(np.lexsort([np.random.default_rng(seed).random(n_images), *targets.T])) % folds
    # A class needs a positive to train on and one to hold out.
    validated = np.flatnonzero(((targets > 0).sum(axis=0) > 1) & ((targets < 0).sum(axis=0) > 1)).tolist()
    warm_starts: dict[tuple[int, int], Floats] = {}
    trials: dict[Hyperparameters, Floats] = {}

    def held_out_column(column: int, C: float) -> Floats:
        scores = np.empty(n_images)
        for fold in range(folds):
            costs = C * example_weights[:, column] * (fold_of != fold)
            found = solve_gram(kernel.matrix, signs[:, column], costs, warm_starts.get((column, fold)), TRIAL_TOLERANCE)
            warm_starts[column, fold], scores[fold_of == fold] = found.duals, found.scores[fold_of == fold]
        return scores

    def held_out(trial: Hyperparameters) -> Floats:
        if trial not in trials:
            kernel.mix(trial.shares())
            trials[trial] = np.full(targets.shape, np.nan)
            trials[trial].T[validated] = np.reshape(
                list(thread_map(lambda column: held_out_column(column, trial.C), validated, n_jobs)), (-1, n_images)
            )
        return trials[trial]

    def total_ap(trial: Hyperparameters) -> float:
        columns = zip(held_out(trial).T[validated], targets.T[validated], strict=True)
        return math.fsum(average_precision(scores[truth != 0], truth[truth != 0] > 0) for scores, truth in columns)

    candidates = CANDIDATES | {name: (value,) for name, value in given.items() if value is not None}
    chosen = Hyperparameters(candidates["C"][0])
    for name in [*(_WEIGHT_OF[kind] for kind in _WEIGHT_OF if kind in grams), "C"]:
        options = [replace(chosen, **{name: value}) for value in candidates[name]]
        chosen = max(options, key=total_ap) if len(options) > 1 else options[0]
    held_out_scores = held_out(chosen)

    def solve_column(column: int) -> Floats:
        return solve_gram(kernel.matrix, signs[:, column], chosen.C * example_weights[:, column], None, TOLERANCE).duals

    scales, mean = kernel.mix(chosen.shares())
    signed = np.array(list(thread_map(solve_column, range(targets.shape[1]), n_jobs))).T * signs
    duals = signed - signed.mean(axis=0)  # centring the duals centres the features
    return KernelSVMs(chosen, scales, duals, signed.sum(axis=0) - mean @ duals, held_out_scores)
