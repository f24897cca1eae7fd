"""Stage 1: keep the phrases whose thumbnails a simple classifier can recognise (section 3.1 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from PIL import Image

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.detection.primitives import hog
from levan.errors import InputError
from levan.features.hog import HOG
from levan.runs.store import storable
from levan.svm.solver import Block, solve
from levan.webly.common.ranking import standardise, steady_precision
from levan.webly.common.screening import Screening, screen
from levan.webly.sources import Photo

THUMBNAILS = 64  # to a phrase
SIDE = 64  # pixels
MIN_THUMBNAILS = 10
CHANCE, MARGIN = 0.05, 0.4  # a phrase of n thumbnails needs an AP of CHANCE + MARGIN / sqrt(n): the paper's 10% at 64
BACKGROUND_THUMBNAILS = 1000
COST = 0.088


@storable
@dataclass(frozen=True, eq=False)
class BackgroundFeatures:
    """The HOG of background thumbnails, and which photo each was cut from."""

    features: Bytes
    photos: Ints


@storable
@dataclass(frozen=True, eq=False)
class Judgement:
    """What the thumbnails of one phrase show.

    Attributes
    ----------
    precision : float
        Average precision on held-out thumbnails, where chance is 5%.
    features : (n, d) uint8
        The thumbnails kept. The even rows are one half and the odd rows the other.
    classifiers : (2, d + 1)
        Row h never saw half h. It gives standard scores: `features @ row[:-1] + row[-1]`.
    """

    screening: Screening
    precision: float
    features: Bytes
    classifiers: Floats

    @property
    def fault(self) -> str:
        """Why the phrase is to be pruned; empty if it is not."""
        return phrase_fault(len(self.features), self.precision)


def phrase_fault(n_thumbnails: int, precision: float) -> str:
    """The same for any kind of features."""
    if n_thumbnails < MIN_THUMBNAILS:
        return f"only {n_thumbnails} usable thumbnails, where {MIN_THUMBNAILS} are needed"
    if precision < (least := CHANCE + MARGIN / n_thumbnails**0.5):
        return f"no common look: AP {precision:.0%} is under {least:.0%}"
    return ""


def background_features(background: Sequence[Photo], seed: int = 0, n_jobs: int | None = 1) -> BackgroundFeatures:
    """Thumbnails of the photos and of random crops of them: about as many for a small pool as for a large one."""
    random = np.random.default_rng(seed)
    chosen = [background[index] for index in random.permutation(len(background))[:BACKGROUND_THUMBNAILS]]

    def views(pixels: Bytes) -> list[Bytes]:
        height, width, _ = pixels.shape
        margins = random.uniform(0, 0.25, (BACKGROUND_THUMBNAILS // len(chosen) - 1, 4)) * np.repeat([height, width], 2)
        crops = [
            pixels[top : height - bottom, left : width - right] for top, bottom, left, right in margins.astype(int)
        ]
        return [describe(view[:, :: (-1) ** index]) for index, view in enumerate([pixels, *crops])]

    _, features = screen(chosen, views, 4 * SIDE, n_jobs)
    if len(features) < MIN_THUMBNAILS:
        raise InputError(f"the background has {len(features)} usable images, and needs at least {MIN_THUMBNAILS}")
    return BackgroundFeatures(np.concatenate(features), np.repeat(np.arange(len(features)), len(features[0])))


def judge_phrase(thumbnails: Sequence[Photo], negatives: BackgroundFeatures, seed: int = 0) -> Judgement:
    """Trains on each half of the thumbnails, with their mirror images, and measures on the other half."""
    screening, kept = screen(thumbnails, describe, 2 * SIDE)
    size = negatives.features[0].size
    if len(kept) < MIN_THUMBNAILS:
        return Judgement(screening, 0.0, np.zeros((len(kept), size), np.uint8), np.zeros((2, size + 1), np.float32))
    features = np.random.default_rng(seed).permutation(np.array(kept))
    rows = features.reshape(-1, size)
    classifiers, scores = [], []
    for half in range(2):
        is_held_out = negatives.photos % 2 == half
        weights = _fit(features[1 - half :: 2], negatives.features[~is_held_out])
        background = negatives.features[is_held_out].reshape(-1, size) @ weights
        offset, unit = standardise(np.array([0.0, 1.0]), background)
        classifiers.append(np.r_[weights * (unit - offset), offset])
        scores.append(standardise(rows[half::2] @ weights, background))
    precision = steady_precision(np.concatenate(scores), int(negatives.photos[-1] + 1) // 2)
    return Judgement(screening, precision, rows, np.array(classifiers, np.float32))


def describe(pixels: Bytes) -> Bytes:
    """255 times the HOG of an image squeezed to a square thumbnail."""
    thumbnail = Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return (hog(np.asarray(thumbnail)) * 255 + 0.5).astype(np.uint8)


def _fit(positives: Bytes, negatives: Bytes) -> Floats:
    """The weights of a linear SVM in which the two classes count equally."""
    examples = np.concatenate([positives, HOG.mirror(cast(Floats, positives)), negatives])
    is_positive = np.arange(len(examples)) < 2 * len(positives)
    codes = np.ascontiguousarray(examples.reshape(len(examples), -1))
    block = Block(codes, np.ones((len(codes), 1), np.float32), np.array([-np.inf]))
    costs = COST * np.where(is_positive, len(negatives) / is_positive.sum(), 1)
    return solve([block], np.where(is_positive, 1, -1), costs=costs, tolerance=0.05).weights[0][:-1]
