"""Stage 6: a latent SVM with parts for one phrase cluster, on the instances that the earlier stages found.

The rounds are those of training with boxes. A positive may lie anywhere near its instance, but stays with its own
component, or the strongest would take all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import training_scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.photos import Photo
from levan.dpm.training.trainer import LatentTrainer, Positives, Round
from levan.errors import InputError
from levan.images.boxes import clip
from levan.parallel.threads import thread_map
from levan.runs.store import storable
from levan.webly.common.screening import MAX_SIDE
from levan.webly.hog.alignment import INTERVAL, MIN_INSTANCES, Instances, fit_roots, frame, paired
from levan.webly.hog.augmenting import cut_off
from levan.webly.hog.bias_calibration import bias_shifts
from levan.webly.recipe import Training

HELD_OUT_BACKGROUND = 0.2
CACHE_BYTES = 2e8
CHECKED_WEIGHT = 3  # how many located instances a person's box counts as


@storable
@dataclass(frozen=True, eq=False)
class TrainedCluster:
    """Trained components without their mirror images, and where they lie in the images that they learned from."""

    components: list[Component]
    instances: Instances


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
    if not found.in_use():
        raise InputError(f"no component has {MIN_INSTANCES} instances")
    checked = np.zeros(len(images), bool) if checked is None else checked
    trusted = np.concatenate([found.best_of(owner, settings.trusted) for owner in found.in_use()])
    trusted = trusted[~checked[trusted]]

    # The rest of a positive photo is negative. That keeps the photos' style, and pieces of the object, from scoring.
    surrounded = rng.permutation(trusted[~held_out[trusted]])[: int(settings.own_negatives * len(background))]
    surroundings = [Photo(images[row], found.boxes[[row]] * frame(images[row])) for row in surrounded]
    photos = [*background, *surroundings, *hard_negatives]
    unseen = rng.permutation(len(background))[: int(HELD_OUT_BACKGROUND * len(background))]
    first_hard = len(photos) - len(hard_negatives)
    seen = np.r_[first_hard : len(photos), rng.permutation(np.setdiff1d(range(first_hard), unseen))]

    rows = np.r_[trusted, np.flatnonzero(checked).repeat(CHECKED_WEIGHT)]
    unseen_photos = [background[index] for index in unseen]
    positives = _NearInstances(images, found, rows, held_out, unseen_photos, settings, seed, n_jobs)
    trainer = LatentTrainer(photos, positives, replace(settings, random_state=seed), CACHE_BYTES, n_jobs)
    model = trainer.train(paired(fit_roots(images, found, settings.root_area), padding=None), seen, unseen, rng)

    final = positives.instances(model)
    if not (used := final.in_use()):
        raise InputError(f"no component kept {MIN_INSTANCES} instances")
    components = [model.components[2 * owner].rescaled(1, positives.shifts[owner]) for owner in used]
    return TrainedCluster(components, final.renumbered(used))


def final_model(components: Sequence[Component], size_prior: float) -> Model:
    """The components and their mirror images, searching one octave finer than they were trained to.

    Search results say nothing of how small the concept is elsewhere. But each finer octave has four times the windows,
    and as many more false alarms, so it scores `size_prior` less.
    """
    prior = size_prior * np.array([-1.5, -0.5, 0.5, 1.5])
    biased = [replace(each, bias=each.bias[[0, 0, 1, 1]] + prior) for each in components]
    model = paired(biased, padding=None)
    return replace(model, extra_octave=True, interval=INTERVAL, voting=True, photo_side=MAX_SIDE)


@dataclass
class _NearInstances(Positives):
    """The positives of these `rows` of `found`. Before the last round it also measures each component's bias."""

    images: Sequence[Bytes]
    found: Instances
    rows: Ints
    held_out: Bools
    unseen_background: Sequence[Photo]
    settings: Training
    seed: int
    n_jobs: int | None

    def place(self, model: Model, round_: Round) -> Iterator[tuple[int, Placements]]:
        rows = self.rows if round_.stage == "final" else self.rows[~self.held_out[self.rows]]
        # Only an instance that is plain to see can still be recognised with a piece missing.
        to_cut = rows[self.found.scores[rows] > self.settings.cut_above]
        placements = self._best(model, rows) + self._best(model, to_cut, cut=True)
        return ((0, placed) for placed in placements if len(placed))

    def refine(self, model: Model) -> Model:
        self.shifts: Floats = bias_shifts(model, self.unseen_background, self.settings.bias_calibration, self.n_jobs)
        return model

    def instances(self, model: Model) -> Instances:
        """Where the model places each positive."""
        final, rows = Instances.unowned(len(self.images)), np.unique(self.rows)
        for row, placed in zip(rows, self._best(model, rows), strict=True):
            if len(placed):
                final.boxes[row] = clip(placed.windows / frame(self.images[row]), (1, 1))[0]
                final.owners[row], final.flipped[row] = divmod(placed.components[0], 2)
                final.scores[row] = placed.scores[0]
        return final

    def _best(self, model: Model, rows: Ints, cut: bool = False) -> list[Placements]:
        """Each instance's best placement near its box: of its own component, or of any if it has none."""
        pairs = [model.components[first : first + 2] for first in range(0, len(model.components), 2)]
        scanners = [training_scanner([replace(model, components=pair, padding=model.overhang)]) for pair in pairs]
        any_component = training_scanner([model]) if (self.found.owners[rows] < 0).any() else scanners[0]

        def best(row: int) -> Placements:
            pixels, owner, overlap = self.images[row], int(self.found.owners[row]), self.settings.overlap
            box = self.found.boxes[row] * frame(pixels)
            if cut:
                pixels, box = cut_off(pixels, box, np.random.default_rng([self.seed, row]))
            scanner = scanners[owner] if owner >= 0 else any_component
            placed = scanner.scan(pixels, INTERVAL, latent=True, boxes=box, overlap=overlap, features=True)[:1]
            return replace(placed, components=placed.components + 2 * max(owner, 0))

        return list(thread_map(best, rows.tolist(), self.n_jobs))
