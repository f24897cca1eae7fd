"""One word's concepts: miSVM against the other words, then k-means on the positive patches (section 3.3)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from levan.arrays import Bytes, Floats
from levan.codebook.matching import QuantisedLinear
from levan.codebook.model import project
from levan.codebook.patches import COLOURS, LENGTH, MIRRORED, working_image
from levan.codebook.pool import NegativePool, describe_bag, seeded
from levan.errors import InputError
from levan.images.duplicates import find_repeats, fingerprint
from levan.images.loading import ImageLike
from levan.parallel.threads import thread_map
from levan.runs.store import storable
from levan.svm.solver import solve_rows

DIMENSIONS = 192
WHITENING = 0.9  # 0 keeps the variances of the principal components, and 1 makes them equal
COLOUR_WEIGHT = 0.5  # beside 1 for the rest
SAMPLE = 12_000  # descriptors that the projection is fitted to
COST_UNIT = 1 / 128**2  # C is for descriptors divided by 128
BIAS = 500  # about as large as a descriptor's own variation
TOLERANCE, MAX_PASSES = 0.03, 60


@dataclass(frozen=True)
class ConceptSettings:
    """The parameters of `VisualConcepts` that learning depends on."""

    n_clusters: int
    C: float
    n_rounds: int
    negative_ratio: float
    seed: int


@storable
@dataclass(frozen=True, eq=False)
class WordConcepts:
    """A word's concepts, and counts of what they came from. With no readable image there is only `skipped`."""

    classifier: QuantisedLinear | None
    centres: Bytes
    counts: dict[str, int]
    skipped: list[str]


def fit_projection(descriptors: Bytes, seed: int) -> QuantisedLinear:
    """Principal components, mostly whitened: half that mirroring leaves alone, then half that it negates.

    Each half is turned at random, so that all its coordinates have the same spread.
    """
    sample = descriptors[:: 1 + len(descriptors) // SAMPLE].astype(np.float32)
    mean, weights = sample.mean(axis=0), np.ones(LENGTH, np.float32)
    mean, weights[COLOURS] = (mean + mean[MIRRORED]) / 2, COLOUR_WEIGHT
    sample -= mean
    sample *= weights
    covariance = sample.T @ sample / len(sample) + np.eye(LENGTH, dtype=np.float32)  # never singular
    covariance += covariance[MIRRORED][:, MIRRORED]
    halves, random = [], np.random.default_rng(seed)
    for sign in 1, -1:
        symmetric = covariance + sign * covariance[MIRRORED]
        axes, variances, _ = randomized_svd(symmetric, DIMENSIONS // 2, n_iter=3, random_state=seed)
        turn = np.linalg.qr(random.normal(size=(DIMENSIONS // 2,) * 2))[0]
        half = turn @ (axes * variances ** (-WHITENING / 2)).T * weights
        halves.append(half + sign * half[:, MIRRORED])  # exactly even or odd, whatever the rounding
    matrix = np.concatenate(halves)
    return QuantisedLinear.rounded(matrix, -matrix @ mean, mean)


def learn_word(
    word: str,
    images: Sequence[ImageLike],
    pool: NegativePool,
    place: int,
    projection: QuantisedLinear,
    settings: ConceptSettings,
    threads: int,
) -> WordConcepts:
    """`place` is the word's own among those of the pool."""

    def describe(index: int) -> tuple[Bytes, Bytes] | str:
        try:
            pixels = working_image(images[index])
        except InputError as error:
            return str(error)
        return describe_bag(pixels, settings.seed, word, index), fingerprint(pixels[::2, ::2])

    results = list(thread_map(describe, range(len(images)), threads))
    skipped = [result for result in results if isinstance(result, str)]
    read = [result for result in results if not isinstance(result, str)]
    if not read:
        return WordConcepts(None, np.empty(0, np.uint8), {}, skipped)
    bags = [
        bag for (bag, _), is_repeat in zip(read, find_repeats([each[1] for each in read]), strict=True) if not is_repeat
    ]
    starts = np.cumsum([0, *map(len, bags)], dtype=np.int64)
    negatives = pool.others(place, int(np.ceil(settings.negative_ratio * starts[-1])), seeded(settings.seed, word))
    if not len(negatives):
        raise InputError("no other word has an image that can be read")

    labels = np.repeat(np.array([1, -1], np.int8), [starts[-1], len(negatives)])
    rows = [(bag, np.arange(len(bag), dtype=np.int64)) for bag in bags] + [(pool.rows(), negatives)]
    cost = settings.C * COST_UNIT / len(labels)  # on the mean loss, so that C suits any number of images
    found = solve_rows(
        rows,
        labels,
        (cost, cost),
        bias=BIAS,
        tolerance=TOLERANCE,
        max_passes=MAX_PASSES,
        seed=settings.seed,
        bag_starts=starts,
        rounds=settings.n_rounds,
        is_balanced=True,  # or the positives dwindle with each round
    )
    weights, scores = found.weights[0].astype(np.float64), found.scores[: starts[-1]]
    classifier = QuantisedLinear.rounded(
        weights[None, :-1], BIAS * weights[-1:], np.mean([bag.mean(axis=0) for bag in bags], 0)
    )

    n_positive = int((scores > 0).sum())
    best = np.argsort(-scores, kind="stable")[: max(n_positive, 5 * settings.n_clusters)]
    points = np.concatenate([project(projection, bag) for bag in bags])[np.sort(best)]
    counts = {"images": len(bags), "duplicates": len(read) - len(bags), "unreadable": len(skipped)}
    counts |= {"patches": int(starts[-1]), "positives": n_positive, "negatives": len(negatives)}
    return WordConcepts(classifier, cluster(points, settings.n_clusters, settings.seed), counts, skipped)


def cluster(points: Bytes, count: int, seed: int) -> Bytes:
    """k-means. Too few different points give some centres twice."""
    enough: Floats = np.resize(points, (max(len(points), count), points.shape[1])).astype(np.float32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = KMeans(count, n_init=1, max_iter=20, random_state=seed).fit(enough).cluster_centers_
    return np.asarray(np.rint(centres), np.uint8)
