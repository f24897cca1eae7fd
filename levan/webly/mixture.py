"""Stage 4: a mixture of roots for one superngram, and which of them are noise (section 4 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from levan.arrays import Bools, Bytes
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component
from levan.errors import InputError
from levan.parallel.threads import thread_map
from levan.runs.store import storable
from levan.webly.collecting import MIN_IMAGES
from levan.webly.common.ranking import standardise, steady_precision
from levan.webly.hog.alignment import MIN_INSTANCES, Instances, fit_roots, paired, place, prominence, relocalise
from levan.webly.hog.clustering import first_clusters, split_clusters
from levan.webly.hog.extent import tighten
from levan.webly.recipe import Discovery

IMAGES_A_ROOT = 30
storable(Component)


@storable
@dataclass(frozen=True, eq=False)
class Candidate:
    """A root, how many images it claims, and its average precision on the held-out ones, and its prominence."""

    root: Component
    n_training: int
    n_validation: int
    precision: float
    prominence: float
    fault: str  # why it is noise; empty if it is not


@storable
@dataclass(frozen=True, eq=False)
class Mixture:
    """The roots of a superngram, and the instance that they find in each of its images."""

    candidates: list[Candidate]
    instances: Instances


def learn_mixture(
    images: Sequence[Bytes],
    held_out: Bools,
    background: Sequence[Bytes],
    settings: Discovery,
    seed: int = 0,
    n_jobs: int | None = 1,
) -> Mixture:
    """Clusters the inset boxes, lines the clusters up, and judges each root by classifying the held-out images."""
    if len(images) < MIN_IMAGES:
        raise InputError(f"only {len(images)} usable images, where {MIN_IMAGES} are needed")
    rng = np.random.default_rng(seed)
    training = [images[row] for row in np.flatnonzero(~held_out).tolist()]
    count = int(np.clip(len(training) // IMAGES_A_ROOT, 1, settings.roots))
    found = first_clusters(training, count, rng)
    for done in range(1, settings.rounds + 1):
        found = relocalise(training, found, rng, n_jobs)
        if done > 1 and done % 2:
            found = tighten(training, found) if settings.tighten else found
            found = split_clusters(training, found, count, rng) if done < settings.rounds else found
    roots = fit_roots(training, found)
    if not roots:
        raise InputError("the images are too small or too narrow to hold a root")

    placed = Instances.joined(
        list(thread_map(partial(place, Scanner([paired(roots)])), [*images, *background], n_jobs))
    )
    instances, clutter = placed[: len(images)], placed.scores[len(images) :]
    # A handful of images in all cannot spare five for each root.
    least = min(MIN_INSTANCES, held_out.sum() // 2)
    candidates = []
    for owner, root in enumerate(roots):
        own = instances.owners == owner
        precision = steady_precision(standardise(instances.scores[own & held_out], clutter), len(clutter))
        counts = int((own & ~held_out).sum()), int((own & held_out).sum())
        is_rare = counts[0] < MIN_INSTANCES or counts[1] < least
        fault = "too few images" if is_rare else "noisy" if precision < settings.min_precision else ""
        candidates.append(Candidate(root, *counts, precision, prominence(images, instances, owner), fault))
    return Mixture(candidates, instances)
