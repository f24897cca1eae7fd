"""The scenes that lack the concept: the user's photos and the generic ones, less those that seem to show it."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.masks import token_odds
from levan.features.deep.descriptors import unit
from levan.features.deep.encoding import DEPTH, STEPS, Encoding
from levan.webly.deep.regions import Likeness, find_regions

# The user vouches for a background, and what looks a little like the concept there is its best negative.
GIVEN_LIKENESS, GENERIC_LIKENESS = 0.76, 0.6
GIVEN_MOST_SHARE, GENERIC_MOST_SHARE = 0.08, 0.6
MISSES_A_SUSPECT = 0.8
SAME_KIND = 0.33  # the cosine of two class tokens
PEAK_TOKENS = 6
HARD_SHARE = 0.7


def seems_to_show(scenes: Sequence[Encoding], weights: Floats, known: Floats, *, is_generic: bool) -> Bools:
    """Which scenes hold a region that is much like the concept's instances, whose descriptors are `known`."""
    if not len(known):
        return np.zeros(len(scenes), bool)
    likeness = Likeness(known)
    best = np.array([max(map(likeness, find_regions(scene, weights)), default=0) for scene in scenes])
    if is_generic:
        return np.asarray(best > max(GENERIC_LIKENESS, np.quantile(best, 1 - GENERIC_MOST_SHARE)))
    suspects = best > GIVEN_LIKENESS
    # If there are many, it is the model that is vague, and they are the negatives that it needs.
    return np.asarray(suspects & (suspects.mean() <= GIVEN_MOST_SHARE))


def with_likely_misses(suspects: Bools, scenes: Sequence[Encoding], weights: Floats) -> Bools:
    """A background that plainly holds some instances holds others that are small or unusual, and those harm the most.

    They are among the scenes whose tokens are most like the concept's.
    """
    rest = [index for index in _hardest_first(scenes, weights) if not suspects[index]]
    return suspects | np.isin(np.arange(len(scenes)), rest[: int(MISSES_A_SUSPECT * suspects.sum())])


def unlike_all(generic: Sequence[Encoding], given: Sequence[Encoding]) -> list[Encoding]:
    """The generic scenes of a kind that the given background lacks. The others add little, and may hide the concept."""
    own, others = (unit(np.reshape([each.summary / STEPS for each in some], (-1, DEPTH))) for some in (generic, given))
    return list(compress(generic, (own @ others.T).max(axis=1, initial=0) < SAME_KIND))


def hardest_and_others(
    scenes: Sequence[Encoding], weights: Floats, count: int, rng: np.random.Generator
) -> list[Encoding]:
    """`count` of the scenes: mostly those whose tokens are most like the concept's, and the rest at random."""
    hardest, others = np.split(_hardest_first(scenes, weights), [round(HARD_SHARE * count)])
    return [scenes[index] for index in np.append(hardest, rng.permutation(others))[:count]]


def _hardest_first(scenes: Sequence[Encoding], weights: Floats) -> Ints:
    peaks = [np.sort(token_odds(scene, weights), axis=None)[-PEAK_TOKENS:].mean() for scene in scenes]
    return np.argsort(peaks, kind="stable")[::-1]
