"""The scenes that lack the concept: the user's photos or the generic ones, less those that seem to show it."""

from collections.abc import Sequence

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.masks import token_odds
from levan.features.deep.encoding import Encoding
from levan.webly.deep.regions import Likeness, find_regions

# The user vouches for a background, and what looks a little like the concept there is its best negative.
GIVEN_LIKENESS, GENERIC_LIKENESS = 0.76, 0.6
GIVEN_MOST_SHARE, GENERIC_MOST_SHARE = 0.08, 0.6
PEAK_TOKENS = 6
HARD_SHARE = 0.7


def seems_to_show(scenes: Sequence[Encoding], weights: Floats, likeness: Likeness, is_generic: bool) -> Bools:
    """Which scenes hold a region that is much like the concept's instances."""
    best = np.array([max(map(likeness, find_regions(scene, weights)), default=0) for scene in scenes])
    if is_generic:
        return np.asarray(best > max(GENERIC_LIKENESS, np.quantile(best, 1 - GENERIC_MOST_SHARE)))
    suspects = best > GIVEN_LIKENESS
    # If there are many, it is the model that is vague, and they are the negatives that it needs.
    return np.asarray(suspects & (suspects.mean() <= GIVEN_MOST_SHARE))


def hardest_and_others(scenes: Sequence[Encoding], weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` indices: mostly of the scenes whose tokens are most like the concept's, and the rest at random."""
    peaks = [np.sort(token_odds(scene, weights), axis=None)[-PEAK_TOKENS:].mean() for scene in scenes]
    hardest, others = np.split(np.argsort(peaks, kind="stable")[::-1], [round(HARD_SHARE * count)])
    return np.append(hardest, rng.permutation(others))[:count]
