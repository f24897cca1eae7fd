"""Stage 6: a latent SVM with parts for one phrase cluster, on the instances that the earlier stages found.

The rounds are those of training with boxes. A positive may lie anywhere near its instance, but stays with its own
component, or the strongest would take all.

Aligned instances are what HOG finds most rigid, which for a thing that bends may be only its head. So a few salient
components also learn each photo's salient box, grouped by aspect alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import training_scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.photos import Photo, with_border
from levan.dpm.training.trainer import LatentTrainer, Positives, Round
from levan.errors import InputError
from levan.images.boxes import clip
from levan.parallel.threads import thread_map
from levan.runs.store import storable
from levan.webly.common.screening import MAX_SIDE
from levan.webly.hog.alignment import INTERVAL, MIN_INSTANCES, Instances, fit_roots, frame, paired
from levan.webly.hog.augmenting import CloseUp, stretched
from levan.webly.hog.bias_calibration import bias_shifts
from levan.webly.hog.clustering import aspect_clusters
from levan.webly.hog.foreground import saliency_maps, salient_box
from levan.webly.recipe import Training

HELD_OUT_BACKGROUND = 0.2
MOST_CLOSE_UPS = 1200
CACHE_BYTES = 2e8
IMAGES_A_SALIENT_COMPONENT, MOST_SALIENT_IMAGES = 60, 600
SALIENT_OVERLAP = 0.68  # of a positive with its salient box, which keeps it from shrinking to the most rigid piece
CHECKED_WEIGHT = 3  # how many located instances a person's box counts as


@storable
@dataclass(frozen=True, eq=False)
class TrainedCluster:
    """Trained components without their mirror images, and where they lie in the images that they learned from."""

    components: list[Component]
    instances: Instances
    salient_components: list[Component]


def train_family(
    images: Sequence[Bytes],
    held_out: Bools,
    found: Instances,
    background: Sequence[Photo],
    settings: Training,
    seed: int = 0,
    n_jobs: int | None = None,
    *,
    checked: Bools | None = None,
    hard_negatives: Sequence[Photo] = (),
) -> TrainedCluster:
    """Trains roots and then parts against hard negatives. The `held_out` images join in the last round.

    The boxes of the `checked` images are a person's: they are all used, and weigh more. `hard_negatives` are mined in
    the first round and again in the last.
    """
    rng = np.random.default_rng(seed)
    found = found.renumbered(found.in_use())
    if not (n_aligned := len(found.in_use())):
        raise InputError(f"no component has {MIN_INSTANCES} instances")
    checked = np.zeros(len(images), bool) if checked is None else checked
    photos, seen, unseen = _negatives(background, hard_negatives, settings.close_ups, rng)

    salient_rows, salient = _salient_instances(images, found, checked, settings.salient_components, rng)
    sources = np.r_[np.arange(len(images)), salient_rows]
    salient = replace(salient, owners=np.where(salient.owners < 0, -1, salient.owners + n_aligned))
    both = Instances.joined([found, salient])
    positives = _NearInstances(
        images=[images[row] for row in sources],
        found=both,
        rows=_trusted(both, checked[sources], settings),
        held_out=held_out[sources],
        is_salient=np.arange(len(sources)) >= len(images),
        unseen_background=[background[index] for index in unseen],
        settings=replace(settings, random_state=seed),
        n_jobs=n_jobs,
    )
    first = paired(fit_roots(positives.images, both, settings.root_area), padding=None)
    model = LatentTrainer(photos, positives, positives.settings, CACHE_BYTES, n_jobs).train(first, seen, unseen, rng)

    components = [each.rescaled(1, shift) for each, shift in zip(model.components[::2], positives.shifts, strict=True)]
    final = positives.instances(model, len(images))
    if not (used := [owner for owner in final.in_use() if owner < n_aligned]):
        raise InputError(f"no component kept {MIN_INSTANCES} instances")
    salient_components = [each.rescaled(1, -settings.salient_penalty) for each in components[n_aligned:]]
    return TrainedCluster([components[owner] for owner in used], final.renumbered(used), salient_components)


def final_model(components: Sequence[Component], size_prior: float) -> Model:
    """The components and their mirror images, searching one octave finer than they were trained to.

    Search results say nothing of how small the concept is elsewhere. But each finer octave has four times the windows,
    and as many more false alarms, so it scores `size_prior` less.
    """
    prior = size_prior * np.array([-1.5, -0.5, 0.5, 1.5])
    biased = [replace(each, bias=each.bias[[0, 0, 1, 1]] + prior) for each in components]
    model = paired(biased, padding=None)
    return replace(model, extra_octave=True, interval=INTERVAL, voting=True, photo_side=MAX_SIDE)


def _trusted(found: Instances, checked: Bools, settings: Training) -> Ints:
    """The rows of the positives: each component's better instances, and each checked one several times."""
    rows = np.concatenate([found.best_of(owner, settings.trusted) for owner in found.in_use()])
    return np.concatenate([rows[~checked[rows]], np.flatnonzero(checked).repeat(CHECKED_WEIGHT)])


def _negatives(
    background: Sequence[Photo], hard_negatives: Sequence[Photo], close_ups: int, rng: np.random.Generator
) -> tuple[list[Photo], Ints, Ints]:
    """The photos to mine, the order in which to do so, and the background that is unseen until the last round."""
    unseen, others = np.split(rng.permutation(len(background)), [int(HELD_OUT_BACKGROUND * len(background))])
    plain = [background[index] for index in others if not len(background[index].boxes)]
    sources = (plain * close_ups)[:MOST_CLOSE_UPS]
    pieces = [CloseUp(each.image, max_side=each.max_side, seed=int(rng.integers(2**32))) for each in sources]
    photos = [*background, *pieces]
    seen = rng.permutation(np.setdiff1d(range(len(photos)), unseen))
    return [*photos, *hard_negatives], np.r_[len(photos) + np.arange(len(hard_negatives)), seen], unseen


def _salient_instances(
    images: Sequence[Bytes], found: Instances, checked: Bools, most: int, rng: np.random.Generator
) -> tuple[Ints, Instances]:
    """The images that the salient components learn from, and the salient or checked box of each."""
    rows = np.union1d(rng.permutation(len(images))[:MOST_SALIENT_IMAGES], np.flatnonzero(checked))
    if not (count := min(most, len(rows) // IMAGES_A_SALIENT_COMPONENT)):
        return rows[:0], found[:0]
    chosen = [images[row] for row in rows]
    salient = np.array([salient_box(saliency) for saliency in saliency_maps(chosen)])
    return rows, aspect_clusters(chosen, np.where(checked[rows, None], found.boxes[rows], salient), count, rng)


@dataclass(kw_only=True)
class _NearInstances(Positives):
    """The positives of these `rows` of `found`. Before the last round it also measures each component's bias."""

    images: Sequence[Bytes]
    found: Instances
    rows: Ints
    held_out: Bools
    is_salient: Bools
    unseen_background: Sequence[Photo]
    settings: Training
    n_jobs: int | None

    def place(self, model: Model, round_: Round) -> Iterator[tuple[int, Placements]]:
        rows = self.rows if round_.stage == "final" else self.rows[~self.held_out[self.rows]]
        for stretch in sorted({0, self.settings.stretch}):
            yield from ((0, each) for each in self._best(model, rows, stretch, self.settings.border) if len(each))

    def refine(self, model: Model) -> Model:
        self.shifts: Floats = bias_shifts(model, self.unseen_background, self.settings.bias_calibration, self.n_jobs)
        return model

    def instances(self, model: Model, count: int) -> Instances:
        """Where the model places the positive of each of the first `count` images."""
        final, rows = Instances.unowned(count), np.unique(self.rows[self.rows < count])
        for row, placed in zip(rows, self._best(model, rows), strict=True):
            if len(placed):
                final.boxes[row] = clip(placed.windows / frame(self.images[row]), (1, 1))[0]
                final.owners[row], final.flipped[row] = divmod(placed.components[0], 2)
                final.scores[row] = placed.scores[0]
        return final

    def _best(self, model: Model, rows: Ints, stretch: float = 0, border: float = 0) -> list[Placements]:
        """Each instance's best placement near its box: of its own component, or of any if it has none."""
        pairs = [model.components[first : first + 2] for first in range(0, len(model.components), 2)]
        by_owner = {owner: pairs[owner] if owner >= 0 else model.components for owner in set(self.found.owners[rows])}
        scanners = {
            owner: training_scanner([replace(model, components=components, padding=model.overhang)])
            for owner, components in by_owner.items()
        }

        def best(row: int) -> Placements:
            pixels, owner = self.images[row], int(self.found.owners[row])
            overlap = SALIENT_OVERLAP if self.is_salient[row] else self.settings.overlap
            box, rng = self.found.boxes[row] * frame(pixels), np.random.default_rng([self.settings.random_state, row])
            pixels, box = stretched(pixels, box, rng, stretch) if stretch else (pixels, box)
            pixels, box = with_border(pixels, box, border)
            placed = scanners[owner].scan(pixels, INTERVAL, latent=True, boxes=box, overlap=overlap, features=True)[:1]
            return replace(placed, components=placed.components + 2 * max(owner, 0))

        return list(thread_map(best, rows.tolist(), self.n_jobs))
