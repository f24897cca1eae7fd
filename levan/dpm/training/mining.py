"""Hard-negative mining (Felzenszwalb et al., 2010): finding windows away from the objects that violate the margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from levan.arrays import Bools, Bytes, Floats
from levan.datasets.precision import shares_within
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import Scanner, training_scanner
from levan.dpm.training.latent import LatentSVM
from levan.dpm.training.photos import Photo, map_photos
from levan.dpm.training.roots import thickened
from levan.runs.progress import track

HARD_SCORE = -1.002
SMALLEST_BATCH, LARGEST_BATCH = 4, 64  # photos that are searched with one model
IN_CROWD = 0.5  # a window with more than this share of it in a crowd's box may show an object


@dataclass(frozen=True)
class Mining:
    """How photos are searched.

    Attributes
    ----------
    interval
        Pyramid levels to an octave.
    overlap
        A window that overlaps one of the photo's boxes by more than this is no negative.
    per_photo
        The most negatives from one photo.
    max_aspect
        Boxes are thickened to this, as the windows of their positives are.
    fast
        Passes over some negatives, which does no harm where photos are plentiful.
    """

    interval: int = 4
    overlap: float = 0.3
    per_photo: int = 100
    max_aspect: float = inf
    fast: bool = False


def mine(
    svm: LatentSVM, photos: Sequence[Photo], order: Sequence[int], mining: Mining, n_jobs: int | None = None
) -> None:
    """Trains the SVM against the hard negatives of the photos that `order` lists.

    It is solved again whenever enough has been found, so later photos are searched with better models. A photo is known
    by its index, so give the same `photos` each time.
    """
    waiting = list(order)
    progress = track(range(len(waiting)), "Mining negatives")
    n_unsolved, batch_size = 0, SMALLEST_BATCH
    while waiting:
        batch, waiting = waiting[:batch_size], waiting[batch_size:]
        search = partial(_hard_negatives, training_scanner([svm.model], exact=not mining.fast), mining)
        chosen = [photos[index] for index in batch]
        results = map_photos(search, chosen, [photo.is_crowd for photo in chosen], n_jobs=n_jobs)
        n_found = 0
        for index, found in zip(batch, results, strict=True):
            next(progress)
            if found:
                svm.add_negatives(index, found)
                n_found += len(found)
        n_unsolved += n_found
        # The next batch should find about enough to be worth solving for.
        enough = min(2000, 200 + svm.negative_count // 4)
        share_found = (n_found + 1) / enough
        batch_size = int(np.clip(batch_size / share_found, SMALLEST_BATCH, min(2 * batch_size, LARGEST_BATCH)))
        if n_unsolved >= enough or not waiting:
            svm.optimise()
            n_unsolved = 0


def _hard_negatives(
    scanner: Scanner, mining: Mining, pixels: Bytes, boxes: Floats, is_crowd: Bools | None
) -> Placements:
    size = pixels.shape[1], pixels.shape[0]
    found = scanner.scan(
        pixels,
        mining.interval,
        threshold=HARD_SCORE,
        limit=mining.per_photo,
        boxes=thickened(boxes, mining.max_aspect, size),
        overlap=mining.overlap,
        frame=(0, 0, *size),
        features=True,
    )
    if is_crowd is None or not is_crowd.any():
        return found
    return found[shares_within(found.windows, boxes[is_crowd]).max(axis=1) <= IN_CROWD]
