"""Stage 3: the full images of a superngram, screened and split (section 4 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levan.arrays import Bools, Bytes
from levan.images.loading import load_image
from levan.parallel.threads import thread_map
from levan.runs.store import storable
from levan.webly.common.screening import Screening, screen
from levan.webly.sources import Photo

MIN_IMAGES = 12  # of a superngram
VALIDATION_EVERY = 4
SIDE = 256  # pixels to an image's longer side on HOG, which is ample for an object that fills a quarter of it
GLANCE_SIDE = 96  # pixels, which show an image's shape and fingerprint, and which a JPEG gives for little work


@storable
@dataclass(frozen=True, eq=False)
class Collection:
    """Which photos are used, and for each of those whether it is held out for validation."""

    screening: Screening
    held_out: Bools


def collect(photos: Sequence[Photo], seed: int = 0, n_jobs: int | None = 1) -> Collection:
    """Drops what is unfit, and holds out a random quarter of the rest."""
    screening, kept = screen(photos, lambda pixels: None, GLANCE_SIDE, n_jobs)
    return Collection(screening, np.random.default_rng(seed).permutation(len(kept)) % VALIDATION_EVERY == 0)


def open_photos(photos: Sequence[Photo], n_jobs: int | None = 1) -> list[Bytes]:
    """The pixels of screened photos, at the size that learning uses."""
    return list(thread_map(lambda photo: load_image(photo.path, SIDE), photos, n_jobs))
