"""Stages 1 and 2 on deep features: how recognisable each phrase is, and how alike two are (section 3 of the paper).

A thumbnail is its class token, and a phrase's classifier is the linear discriminant against photos in general.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levan.arrays import Bytes, Floats
from levan.features.deep.encoding import DEPTH, STEPS, encode
from levan.features.deep.generic import thumbnail_statistics
from levan.runs.store import storable
from levan.webly.common.ranking import similarity_of, steady_precision
from levan.webly.common.screening import Screening, screen
from levan.webly.pruning import MIN_THUMBNAILS
from levan.webly.sources import Photo

THUMBNAIL_SIDE = 112
RIDGE = 0.5  # of the mean variance
STATISTICS_PHOTOS = 500


@storable
@dataclass(frozen=True, eq=False)
class PhraseLook:
    """The class tokens of the thumbnails kept, less the usual one, and their average precision where chance is 5%.

    Row h of `classifiers` never saw the thumbnails h, h + 2 and so on, and gives standard scores.
    """

    screening: Screening
    precision: float
    tokens: Floats
    classifiers: Floats


def judge_phrase(thumbnails: Sequence[Photo]) -> PhraseLook:
    screening, kept = screen(thumbnails, describe, 2 * THUMBNAIL_SIDE)
    mean, covariance = thumbnail_statistics()
    tokens = np.reshape(kept, (-1, DEPTH)).astype(np.float32) - mean
    if len(tokens) < MIN_THUMBNAILS:
        return PhraseLook(screening, 0.0, tokens, np.zeros((2, DEPTH), np.float32))
    covariance = covariance + RIDGE * covariance.diagonal().mean() * np.eye(DEPTH, dtype=np.float32)
    means = np.stack([tokens[1::2].mean(axis=0), tokens[::2].mean(axis=0)])
    classifiers = np.linalg.solve(covariance, means.T).T
    classifiers /= np.sqrt((classifiers * means).sum(axis=1, keepdims=True)) + 1e-9
    scores = np.concatenate([tokens[half::2] @ classifiers[half] for half in range(2)])
    return PhraseLook(screening, steady_precision(scores, STATISTICS_PHOTOS), tokens, classifiers)


def phrase_similarity(looks: Sequence[PhraseLook]) -> Floats:
    """From 0 to 1, by how each phrase's classifier ranks each other's thumbnails."""
    classifiers = np.stack([look.classifiers for look in looks], axis=2)
    medians = [sum(np.median(look.tokens[h::2] @ classifiers[h], axis=0) for h in range(2)) / 2 for look in looks]
    return similarity_of(np.array(medians))


def describe(pixels: Bytes) -> Floats:
    """A thumbnail's class token."""
    return encode(pixels, THUMBNAIL_SIDE).summary / np.float32(STEPS)
