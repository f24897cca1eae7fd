"""Stage 6: a latent SVM with parts for one family, trained on the boxes that the earlier stages found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import training_scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.latent import LatentSVM, mine
from levan.dpm.training.parts import add_parts
from levan.dpm.training.photos import Photo
from levan.errors import InputError
from levan.images.boxes import clip
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.runs.store import storable
from levan.webly.alignment import INTERVAL, MIN_INSTANCES, Instances, fit_roots, frame, paired
from levan.webly.calibrating import Calibration, calibrate
from levan.webly.recipe import Training

PHOTOS_A_ROUND = 50
PLENTY = 100  # photos in a round, above which mining can spare the tenth of the negatives that a fast scan misses
HELD_OUT_BACKGROUND = 0.2
CACHE_BYTES = 2e8


@storable
@dataclass(frozen=True, eq=False)
class Family:
    """Trained components without their mirror images, and where they lie in the images that they learned from."""

    components: list[Component]
    instances: Instances
    calibration: Calibration


def train_family(
    images: Sequence[Bytes],
    held_out: Bools,
    found: Instances,
    background: Sequence[Photo],
    settings: Training,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Family:
    """Trains roots and then parts against hard negatives. What is held out for calibration joins in the last round."""
    rng = np.random.default_rng(seed)
    found = found.renumbered(found.in_use())
    rows = np.concatenate([found.best_of(owner, settings.trusted) for owner in found.in_use()])
    # The rest of a positive photo is negative. That keeps the photos' style, and pieces of the object, from scoring.
    own = rng.permutation(rows[~held_out[rows]])[: int(settings.own_negatives * len(background))]
    negatives = [*background, *(Photo(images[row], found.boxes[[row]] * frame(images[row])) for row in own)]
    unseen = rng.permutation(len(background))[: int(HELD_OUT_BACKGROUND * len(background))]
    seen = rng.permutation(np.setdiff1d(range(len(negatives)), unseen))
    trainer = _Trainer(images, found, negatives, settings, seed, n_jobs)

    svm = trainer.start(paired(fit_roots(images, found, settings.root_area), padding=None))
    batches = [*np.resize(seen, (settings.root_rounds + settings.part_rounds - 1, PHOTOS_A_ROUND)), seen[::-1]]
    for done, photos in enumerate(track(batches, "Training components")):
        if done == settings.root_rounds and settings.parts:
            svm = trainer.start(add_parts(svm.model, settings.parts, rng))
        trainer.train(svm, rows[~held_out[rows]], photos)
    opened = (each[0] for index in unseen if (each := background[index].open()))
    calibration = calibrate(
        svm.model, [images[row] for row in rows[held_out[rows]]], opened, settings.levelling, n_jobs
    )
    trainer.train(svm, rows, np.r_[unseen, seen[-2 * PHOTOS_A_ROUND :]])

    final = Instances.unowned(len(images))
    for row, placed in zip(rows, trainer.place(svm.model, rows), strict=True):
        if len(placed):
            final.boxes[row] = clip(placed.windows / frame(images[row]), (1, 1))[0]
            final.owners[row], final.flipped[row] = divmod(placed.components[0], 2)
            final.scores[row] = placed.scores[0]
    if not (used := final.in_use()):
        raise InputError(f"no component kept {MIN_INSTANCES} instances")
    components = [svm.model.components[2 * owner].rescaled(1, calibration.shifts[owner]) for owner in used]
    return Family(components, final.renumbered(used), calibration)


@dataclass(frozen=True)
class _Trainer:
    images: Sequence[Bytes]
    found: Instances
    negatives: Sequence[Photo]
    settings: Training
    seed: int
    n_jobs: int | None

    def start(self, model: Model) -> LatentSVM:
        cost, weight = self.settings.cost, self.settings.positive_weight
        return LatentSVM(model, cost=cost, positive_weight=weight, cache_bytes=CACHE_BYTES, seed=self.seed)

    def place(self, model: Model, rows: Ints, cut: bool = False) -> list[Placements]:
        """Each instance's best placement near its box. It stays with its own component, or the strongest takes all."""
        pairs = [model.components[first : first + 2] for first in range(0, len(model.components), 2)]
        scanners = [training_scanner([replace(model, components=pair, padding=model.overhang)]) for pair in pairs]

        def best(row: int) -> Placements:
            pixels, owner, overlap = self.images[row], int(self.found.owners[row]), self.settings.overlap
            box = self.found.boxes[row] * frame(pixels)
            if cut:
                pixels, box = _cut_off(pixels, box, np.random.default_rng([self.seed, row]))
            placed = scanners[owner].scan(pixels, INTERVAL, latent=True, boxes=box, overlap=overlap, features=True)[:1]
            return replace(placed, components=placed.components + 2 * owner)

        return list(thread_map(best, rows.tolist(), self.n_jobs))

    def train(self, svm: LatentSVM, rows: Ints, photos: Ints) -> None:
        # Only an instance that is plain to see can still be recognised with a piece missing.
        to_cut = rows[self.found.scores[rows] > self.settings.cut_above]
        svm.set_positives(filter(len, self.place(svm.model, rows) + self.place(svm.model, to_cut, cut=True)))
        if svm.negative_count:
            svm.optimise()
        order = dict.fromkeys(photos.tolist())
        mine([svm], self.negatives, order, fast=len(order) > PLENTY, n_jobs=self.n_jobs)


def _cut_off(pixels: Bytes, box: Floats, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """The image cut through the left or right end of its object. Search results seldom show one so; other photos do."""
    width, lost = pixels.shape[1], rng.uniform(0.1, 0.4) * (box[2] - box[0])
    left, right = np.clip(
        [box[0] + lost, width] if rng.random() < 0.5 else [0, box[2] - lost], [0, 1], [width - 1, width]
    )
    return np.ascontiguousarray(pixels[:, int(left) : int(right)]), box - [int(left), 0, int(left), 0]
