"""Stage 6: a latent SVM with parts for one family, trained on the boxes that the earlier stages found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detector import Detector
from levan.dpm.finishing import clip
from levan.dpm.latent import LatentSVM, mine
from levan.dpm.model import Component, Model
from levan.dpm.parts import add_parts
from levan.dpm.photos import Photo
from levan.dpm.scanning import Placements, Scanner
from levan.errors import InputError
from levan.jobs import thread_map
from levan.runs.progress import track
from levan.runs.store import storable
from levan.webly.alignment import INTERVAL, MIN_INSTANCES, TRUSTED, Instances, fit_roots, frame, paired
from levan.webly.recipe import Training

PHOTOS_A_ROUND = 50
HELD_OUT_BACKGROUND = 0.2
CACHE_BYTES = 4e8


@storable
@dataclass(frozen=True, eq=False)
class Family:
    """Trained components, without their mirror images.

    Attributes
    ----------
    instances
        Where they lie in the images that they learned from.
    hits, false_alarms
        Before the last round: scores on the held-out instances, and of detections in the held-out background.
    """

    components: list[Component]
    instances: Instances
    hits: Floats
    false_alarms: Floats


def train_family(
    images: Sequence[Bytes],
    held_out: Bools,
    found: Instances,
    background: Sequence[Photo],
    settings: Training,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Family:
    """Trains roots and then parts against hard negatives. What was held out for calibration joins in the last round."""
    rng = np.random.default_rng(seed)
    rows = np.concatenate([found.best_of(owner, TRUSTED) for owner in found.in_use()])
    unseen, seen = np.split(rng.permutation(len(background)), [int(HELD_OUT_BACKGROUND * len(background))])

    def place(model: Model, rows: Ints) -> list[Placements]:
        scanner = Scanner([model])

        def best(row: int) -> Placements:
            box = found.boxes[row] * frame(images[row])
            return scanner.scan(images[row], INTERVAL, latent=True, boxes=box, overlap=settings.overlap, features=True)[
                :1
            ]

        return list(thread_map(best, rows, n_jobs))

    def train(svm: LatentSVM, rows: Ints, photos: Ints) -> None:
        svm.set_positives(filter(len, place(svm.model, rows)))
        if svm.negative_count:
            svm.optimise()
        mine([svm], background, dict.fromkeys(photos.tolist()), n_jobs=n_jobs)

    model = paired(fit_roots(images, found, settings.root_area), padding=None)
    batches = iter(np.resize(seen, (settings.root_rounds + settings.part_rounds, PHOTOS_A_ROUND)))
    svm = LatentSVM(
        model, cost=settings.cost, positive_weight=settings.positive_weight, cache_bytes=CACHE_BYTES, seed=seed
    )
    for done in track(range(settings.root_rounds + settings.part_rounds), "Training components"):
        if done == settings.root_rounds and settings.parts:
            model = add_parts(svm.model, settings.parts, rng)
            svm = LatentSVM(
                model, cost=settings.cost, positive_weight=settings.positive_weight, cache_bytes=CACHE_BYTES, seed=seed
            )
        train(svm, rows[~held_out[rows]], next(batches))
    hits = np.concatenate([placed.scores for placed in place(svm.model, rows[held_out[rows]])])
    detections = Detector([svm.model]).detect_many(
        [background[i].image for i in unseen], threshold=-1, interval=4, n_jobs=n_jobs
    )
    false_alarms = np.concatenate([each.scores for each in detections])
    train(svm, rows, np.r_[unseen, seen[::-1]])

    final = Instances.unowned(len(images))
    for row, placed in zip(rows, place(svm.model, rows), strict=True):
        if len(placed):
            final.boxes[row] = clip(placed.windows / frame(images[row]), (1, 1))[0]
            final.owners[row], final.flipped[row] = divmod(placed.components[0], 2)
            final.scores[row] = placed.scores[0]
    if not (used := final.in_use()):
        raise InputError(f"no component kept {MIN_INSTANCES} instances")
    return Family([svm.model.components[2 * owner] for owner in used], final.renumbered(used), hits, false_alarms)
