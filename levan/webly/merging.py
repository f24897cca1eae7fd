"""Stage 5: merge the roots that different phrases have in common, and pool their images (section 4 of the paper).

Roots are compared, and share images, only within a phrase cluster: a set of related superngrams. That keeps the work
in proportion to the number of phrases, and keeps a phrase of another sense from touching the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster import hierarchy

from levan.arrays import Bools, Bytes, Floats
from levan.dpm.detection.scanning import Scanner
from levan.runs.store import storable
from levan.webly.common.ranking import similarity_of
from levan.webly.common.selection import select
from levan.webly.hog.alignment import INTERVAL, Instances, frame, paired, relocalise
from levan.webly.hog.extent import tighten
from levan.webly.mixture import Candidate, Mixture
from levan.webly.recipe import Pooling

RELATED = 0.3  # the least mean similarity between two halves of a phrase cluster
MAX_CLUSTER_IMAGES = 1600
SAME_BOX = 0.5  # intersection over union
CHANCE_SCORE = 3.0  # about the best that a standardised root finds near a box in a photo of something else


@storable
@dataclass(frozen=True, eq=False)
class MergedRoots:
    """The outcome for one phrase cluster.

    Attributes
    ----------
    groups : each a chosen root, then those merged into it
        Roots are numbered through the candidates of all the mixtures in turn.
    vague : the roots left out for having too little prominence
    instances : one for each image of all the mixtures in turn
    """

    groups: list[list[int]]
    vague: list[int]
    instances: Instances


def cluster_phrases(similarity: Floats, sizes: Sequence[int]) -> list[list[int]]:
    """The largest average-linkage clusters of superngrams that are related and have few enough images between them."""
    if len(sizes) == 1:
        return [[0]]
    waiting = [hierarchy.to_tree(hierarchy.average(1 - similarity[np.triu_indices(len(sizes), 1)].clip(0, 1)))]
    clusters = []
    while waiting:
        node = waiting.pop()
        members = sorted(node.pre_order())
        if node.is_leaf() or (1 - node.dist >= RELATED and sum(sizes[i] for i in members) <= MAX_CLUSTER_IMAGES):
            clusters.append(members)
        else:
            waiting += [node.left, node.right]
    return sorted(clusters)


def merge_roots(
    images: Sequence[Bytes],
    held_out: Bools,
    mixtures: Sequence[Mixture],
    settings: Pooling,
    seed: int = 0,
    n_jobs: int | None = None,
) -> MergedRoots:
    """Selects among the sound roots of a phrase cluster, then lets those chosen claim instances in all its images."""
    candidates = [candidate for mixture in mixtures for candidate in mixture.candidates]
    found = Instances.joined([mixture.instances for mixture in mixtures])
    starts = np.cumsum([0, *(len(mixture.candidates) for mixture in mixtures[:-1])])
    offsets = np.repeat(starts, [len(mixture.instances.owners) for mixture in mixtures])
    found = replace(found, owners=np.where(found.owners < 0, -1, found.owners + offsets))

    sound = {index: candidate for index, candidate in enumerate(candidates) if not candidate.fault}
    least = min(settings.min_prominence, max(candidate.prominence for candidate in sound.values()) - 1)
    vague = [index for index, candidate in sound.items() if candidate.prominence < least]
    sound = {index: candidate for index, candidate in sound.items() if index not in vague}
    similarity = root_graph(images, held_out, found, sound)
    quality = np.array([candidate.precision * candidate.n_training for candidate in sound.values()])
    groups = [
        [list(sound)[node] for node in nodes]
        for nodes in select(quality, similarity, settings.roots, settings.merge_at)
    ]

    found, rng = found.renumbered([group[0] for group in groups]), np.random.default_rng(seed)
    for _ in range(settings.rounds):
        found = relocalise(images, found, rng, n_jobs)
        found = tighten(images, found) if settings.tighten else found
    return MergedRoots(groups, vague, found)


def root_graph(images: Sequence[Bytes], held_out: Bools, found: Instances, roots: dict[int, Candidate]) -> Floats:
    """The similarities of these owners' roots, from how each scores the others' held-out instances."""
    scanner = Scanner([paired([candidate.root for candidate in roots.values()])])

    def scores_on(row: int) -> Floats:
        box = found.boxes[row] * frame(images[row])
        placed = scanner.scan(images[row], INTERVAL, latent=True, boxes=box, overlap=SAME_BOX)
        scores = np.zeros(len(roots))
        np.maximum.at(scores, placed.components // 2, placed.scores)
        return scores

    held_out_rows = [np.flatnonzero(held_out & (found.owners == owner)).tolist() for owner in roots]
    medians = np.array([np.median([scores_on(row) for row in rows], axis=0) for rows in held_out_rows])
    return similarity_of(medians - CHANCE_SCORE)
