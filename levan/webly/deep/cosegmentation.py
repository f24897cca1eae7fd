"""Learns which tokens show the concept, from photos that show it somewhere and photos that do not.

The seeds are each photo's tokens that are both particular to the concept's photos and like an object. Either cue alone
fails: water is particular to boats, and a person is an object. An object is unlike its photo's border (Wei et al., ECCV
2012) and like its class token. Then two steps alternate, as in discriminative co-segmentation (Joulin, Bach and Ponce,
CVPR 2010): each photo is split in two by its own tokens, and one logistic regression is fitted to all the splits.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from levan.arrays import Bools, Floats
from levan.features.deep.descriptors import descriptors, linear_scores, unit
from levan.features.deep.encoding import Encoding
from levan.images.segmentation import probability

ROUNDS = 3
SEED_SHARE, LEAST_SEEDS = 0.03, 3  # of a photo's tokens
WEAKEST_SHARE = 0.2  # of the photos, which sit a round out since they may lack the concept
# On a scale from a photo's surroundings at 0 to its seeds at 1. The tokens between the two get no label.
OBJECT_ABOVE, SURROUNDINGS_BELOW = 0.6, 0.5
POSITIVE_TOKENS, BACKGROUND_TOKENS, CUE_TOKENS = 4000, 24_000, 12_000
NEGATIVE_WEIGHT, RIDGE = 3, 1e-3
EASY_CHANCE = 0.03  # in mining, a background token is drawn in proportion to this plus its chance of being mistaken
BORDER_NEIGHBOURS, CLASS_TOKEN_WEIGHT = 5, 0.5
PERSON_ABOVE = -0.5  # log odds
# People are part of the concept, as of an action, unless this share of its photos show it without any.
LEAST_BARE_SHARE, BARE_BELOW, MOST_PERSON_SHARE = 0.15, 0.05, 0.5


def cosegment(
    photos: Sequence[Encoding],
    background: Sequence[Encoding],
    person: Floats | None,
    rng: np.random.Generator,
    *,
    mine: bool = False,
) -> Floats:
    """The weights, bias last, that give a descriptor's log odds of showing the concept.

    `person` gives the same of people, who are left out where they only ride, hold or sit on the concept. To `mine` the
    background keeps a small thing from growing into its usual setting, but needs a background that lacks the concept.
    """
    tokens = [descriptors(photo.codes).reshape(photo.codes[..., 0].size, -1) for photo in photos]
    count = -(-BACKGROUND_TOKENS // len(background))
    negatives = descriptors(np.concatenate([_drawn(np.vstack(tuple(each.codes)), count, rng) for each in background]))
    scores = _first_scores(photos, tokens, negatives, rng)
    is_excluded = [np.zeros(len(own), bool) for own in tokens]
    chances: Floats = np.ones(len(negatives))
    for number in range(ROUNDS):
        drawn = negatives[rng.choice(len(negatives), POSITIVE_TOKENS, p=chances / chances.sum())]
        weights = _fit_to_splits(tokens, scores, is_excluded, drawn, not number, rng)
        if mine:
            chances = EASY_CHANCE + probability(linear_scores(weights, negatives).astype(float))
        scores = [linear_scores(weights, own) for own in tokens]
        if not number and person is not None:
            is_person = [linear_scores(person, own) > PERSON_ABOVE for own in tokens]
            is_excluded = is_person if _appears_without_people(scores, is_person) else is_excluded
    return weights


def objectness(photo: Encoding) -> Floats:
    """For each token, how unlike the photo's four sides it is and how like its class token, in standard deviations."""
    grid = descriptors(photo.codes)
    tokens = grid.reshape(-1, grid.shape[2])
    sides = grid[0], grid[-1], grid[:, 0], grid[:, -1]
    like_border = np.sum([np.sort(tokens @ side.T)[:, -BORDER_NEIGHBOURS:].mean(axis=1) for side in sides], axis=0)
    return np.asarray(CLASS_TOKEN_WEIGHT * _standard(tokens @ descriptors(photo.summary)) - _standard(like_border))


def _first_scores(
    photos: Sequence[Encoding], tokens: Sequence[Floats], negatives: Floats, rng: np.random.Generator
) -> list[Floats]:
    """The sum of the two cues. Objectness is averaged with its own linear fit, in which all photos have a say."""
    everything, cue = np.concatenate(tokens), np.concatenate([objectness(photo) for photo in photos])
    rows = rng.integers(len(everything), size=CUE_TOKENS)
    sample = everything[rows] - everything[rows].mean(axis=0)
    fit = np.linalg.solve(sample.T @ sample + np.eye(sample.shape[1], dtype=np.float32), sample.T @ cue[rows])
    like_object = _standard(_standard(cue) + _standard(everything @ fit))
    particular = _standard(linear_scores(_logistic(everything[rows[::2]], negatives[::3], 1), everything))
    return np.split(particular + like_object, np.cumsum([len(own) for own in tokens])[:-1])


def _fit_to_splits(
    tokens: Sequence[Floats],
    scores: Sequence[Floats],
    is_excluded: Sequence[Bools],
    background: Floats,
    is_first: bool,
    rng: np.random.Generator,
) -> Floats:
    peaks = np.array([np.sort(own)[-LEAST_SEEDS:].mean() for own in scores])
    count = -(-POSITIVE_TOKENS // len(tokens))
    positives, negatives = [], [background]
    for index in np.flatnonzero(peaks >= np.quantile(peaks, WEAKEST_SHARE)).tolist():
        own = tokens[index]
        level = np.where(is_excluded[index], 0, _split(own, scores[index], is_first))
        positives.append(_drawn(own[level > OBJECT_ABOVE], count, rng))
        negatives.append(_drawn(own[level < SURROUNDINGS_BELOW], 2 * count, rng))
        mistaken = own[is_excluded[index] & (scores[index] > 0)]
        negatives.append(_drawn(mistaken, min(len(mistaken), count // 2), rng))
    return _logistic(np.concatenate(positives), np.concatenate(negatives), NEGATIVE_WEIGHT)


def _split(tokens: Floats, scores: Floats, is_first: bool) -> Floats:
    """Where each token of a photo lies between the mean of its worst tokens, at 0, and that of its best, at 1."""
    order, n_positive = np.argsort(-scores), 0 if is_first else int((scores > 0).sum())
    n_seeds = min(max(n_positive or int(SEED_SHARE * len(order)), LEAST_SEEDS), int(0.85 * len(order)))
    seeds, rest = order[:n_seeds], order[max(len(order) // 2, n_seeds) :]

    def scaled(values: Floats) -> Floats:
        return np.asarray((values - values[rest].mean()) / (values[seeds].mean() - values[rest].mean() + 1e-6))

    level = scaled(tokens @ unit(tokens[seeds].mean(axis=0) - tokens[rest].mean(axis=0)))
    return level if is_first else (level + scaled(scores)) / 2


def _appears_without_people(scores: Sequence[Floats], is_person: Sequence[Bools]) -> bool:
    shares = np.array([people[own > 0].mean() for own, people in zip(scores, is_person, strict=True) if own.max() > 0])
    return bool(len(shares) and (shares < BARE_BELOW).mean() >= LEAST_BARE_SHARE and shares.mean() < MOST_PERSON_SHARE)


def _logistic(positives: Floats, negatives: Floats, negative_weight: float) -> Floats:
    """Logistic regression in which the negatives together weigh so many times the positives."""
    if not len(positives):  # plain pictures, in which no token stands out
        return np.append(np.zeros(negatives.shape[1]), -1).astype(np.float32)
    counts = [len(positives), len(negatives)]
    weights = np.repeat(np.divide([1, negative_weight], counts), counts).astype(np.float32)
    fit = LogisticRegression(C=1 / RIDGE, solver="newton-cg", tol=3e-4)
    fit.fit(np.concatenate([positives, negatives]), np.repeat([True, False], counts), weights)
    return np.append(fit.coef_[0], fit.intercept_).astype(np.float32)


def _drawn(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    return rows[rng.integers(len(rows), size=count)] if len(rows) else rows


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9))
