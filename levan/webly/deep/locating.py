"""Stages 4 and 5 on deep features: the instances in the photos, and the phrases and photos that show something else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.sparse.csgraph import connected_components

from levan.arrays import Bools, Floats
from levan.dpm.detection.masks import token_odds
from levan.features.deep.descriptors import descriptors, unit
from levan.features.deep.encoding import Encoding
from levan.features.deep.generic import person_weights
from levan.images.boxes import areas, intersections
from levan.runs.store import storable
from levan.webly.deep.background import seems_to_show, with_likely_misses
from levan.webly.deep.cosegmentation import cosegment
from levan.webly.deep.regions import Likeness, Region, find_regions, outline
from levan.webly.deep.views import View
from levan.webly.recipe import Cosegmentation

COSEGMENTED = 300  # photos
BEST_SHARE = 0.1  # of a photo's tokens, which stand for it when phrases are compared
SAME_SENSE = 0.4  # the cosine that links two phrases
LEAST_LIKENESS = 0.6
PIECE_OVERLAP = 0.3  # of a region's box


@storable
@dataclass(frozen=True, eq=False)
class Foreground:
    """What co-segmentation learned.

    Attributes
    ----------
    weights : give the log odds that a token's descriptor shows the concept
    other_senses : the phrases that show something else
    suspects, generic_suspects : which scenes seem to show the concept, of the given background and of the generic one
    known : the descriptors of the instances that it learned from
    """

    weights: Floats
    other_senses: list[str]
    suspects: Bools
    generic_suspects: Bools
    known: Floats


def learn_foreground(
    photos: Sequence[Encoding],
    phrases: Sequence[str],
    concept: str,
    given: Sequence[Encoding],
    generic: Sequence[Encoding],
    settings: Cosegmentation,
    rng: np.random.Generator,
) -> Foreground:
    """Co-segments the photos, and again without the phrases and the background scenes that this shows to be wrong.

    It takes the `generic` background only if none is `given`.
    """
    person, background = person_weights() if settings.without_people else None, given or generic
    weights = cosegment(photos, background, person, rng)
    others = other_senses(photos, phrases, concept, weights)
    photos = [photo for photo, phrase in zip(photos, phrases, strict=True) if phrase not in others]
    suspects = seems_to_show(background, weights, _largest_regions(photos, weights), is_generic=not given)
    weights = cosegment(photos, list(compress(background, ~suspects)), person, rng, mine=bool(given))
    known = _largest_regions(photos, weights)
    if not given:
        return Foreground(weights, others, suspects[:0], suspects, known)
    suspects = with_likely_misses(suspects, given, weights)
    return Foreground(weights, others, suspects, seems_to_show(generic, weights, known, is_generic=True), known)


def other_senses(photos: Sequence[Encoding], phrases: Sequence[str], concept: str, weights: Floats) -> list[str]:
    """The phrases that no chain of likeness links with most of the others, or in a tie with the concept's own name."""
    names, labels = np.unique(phrases, return_inverse=True)
    best = np.array([_best_tokens(photo, weights) for photo in photos])
    means = unit(np.array([best[labels == label].mean(axis=0) for label in range(len(names))]))
    senses = connected_components(means @ means.T > SAME_SENSE)[1]
    votes = np.bincount(senses, 1 + 0.5 * (names == concept))
    if (votes == votes.max()).sum() > 1:
        return []
    return list(names[senses != votes.argmax()].tolist())


def find_instances(view: View, foreground: Foreground, likeness: Likeness) -> list[Region]:
    """The regions of a photo that are like the instances in other photos.

    One that reaches into the box of a larger one is a piece of that, cut off by a rider or by a change of colour.
    """
    instances: list[Region] = []
    for region in find_regions(view.encoding, foreground.weights, outline(view, foreground.weights)):
        shares = intersections(region.box, [each.box for each in instances])[0] / areas(region.box)
        if shares.max(initial=0) > PIECE_OVERLAP:
            whole = instances[shares.argmax()]
            box = np.r_[np.minimum(whole.box, region.box)[:2], np.maximum(whole.box, region.box)[2:]]
            instances[shares.argmax()] = replace(whole, box=box)
        elif likeness(region) >= LEAST_LIKENESS:
            instances.append(region)
    return instances


def _best_tokens(photo: Encoding, weights: Floats) -> Floats:
    odds = token_odds(photo, weights)
    return unit(descriptors(photo.codes[odds >= np.quantile(odds, 1 - BEST_SHARE)]).mean(axis=0))


def _largest_regions(photos: Sequence[Encoding], weights: Floats) -> Floats:
    regions = [find_regions(photo, weights) for photo in photos]
    return np.array([own[0].descriptor for own in regions if own], np.float32).reshape(-1, len(weights) - 1)
