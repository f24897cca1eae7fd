"""Learns to name an instance's variation, where that is likely to be right.

Each phrase has a prototype, the direction from the concept's mean token to that of its instances. Leaving each instance
out in turn shows how near to a prototype an object must be for the name to hold.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.appearance import Appearance
from levan.features.deep.descriptors import unit

LEAST_INSTANCES = 8
LEAST_PRECISION = 0.85
# An object of a kind that no phrase showed is nearest to some prototype too, but is far from it by this measure.
LEAST_SHARE_OF_USUAL = 0.5


def with_variations(appearance: Appearance, tokens: Floats, phrases: Sequence[str]) -> Appearance:
    """Adds the variations of instances with these mean tokens and phrases."""
    names, labels, counts = np.unique(phrases, return_inverse=True, return_counts=True)
    if (counts >= LEAST_INSTANCES).sum() < 2:
        return appearance
    centre = np.mean([tokens[labels == label].mean(axis=0) for label in range(len(names))], axis=0)
    directions = unit(tokens - centre)
    sums = np.array([directions[labels == label].sum(axis=0) for label in range(len(names))])
    cosines = directions @ unit(sums).T
    cosines[np.arange(len(labels)), labels] = (directions * unit(sums[labels] - directions)).sum(axis=1)
    cosines[:, counts < LEAST_INSTANCES] = -1
    nearest, best = cosines.argmax(axis=1), cosines.max(axis=1)
    least = [_least_cosine(best[nearest == label], labels[nearest == label] == label) for label in range(len(names))]
    kept = counts >= LEAST_INSTANCES
    return replace(
        appearance,
        variations=tuple(names[kept].tolist()),
        centre=centre,
        prototypes=unit(sums[kept]),
        least_cosines=np.array(least)[kept],
    )


def _least_cosine(cosines: Floats, is_right: Bools) -> float:
    """Of the instances nearest to one prototype, the lowest cosine above which enough are right. 2 if there is none."""
    order = np.argsort(-cosines)
    counts = np.arange(1, len(order) + 1)
    enough = np.flatnonzero((np.cumsum(is_right[order]) >= LEAST_PRECISION * counts) & (counts >= LEAST_INSTANCES / 2))
    if not len(enough):
        return 2.0
    return float(max(cosines[order[enough[-1]]], LEAST_SHARE_OF_USUAL * np.median(cosines[is_right])))
