"""Recognises a phrase that shows a part of the concept, such as "horse head" (section 5 of the paper).

Its name has the concept before another word. So has "horse racing", so the pictures decide: a root that fills the
phrase's own photos is a part's if it is also found in the other phrases' photos, and is much smaller there. The test
is on HOG whichever features learn the detector.
"""

import re
from collections.abc import Sequence

import numpy as np

from levan.arrays import Bytes, Floats
from levan.dpm.detection.scanning import Scanner
from levan.features.hog import HOG
from levan.images.boxes import areas
from levan.runs.store import Store, digest
from levan.webly.common.screening import screen
from levan.webly.hog.alignment import INTERVAL, MIN_INSTANCES, fit_roots, frame, paired, relocalise
from levan.webly.hog.clustering import first_clusters
from levan.webly.sources import Photo, digests

OWN_SIDE, OTHER_SIDE = 160, 400  # pixels
ROUNDS = 3
ROOT_AREA = 3600  # pixels
CLEAR_SCORE = 5.5  # of a standardised root, which chance seldom reaches anywhere in a photo
MIN_FOUND = 0.12  # the share of the other photos in which a part is clear
MAX_SIZE_RATIO = 0.3  # of its share of those photos' area to its share of its own


def may_name_a_part(phrase: str, concept: str) -> bool:
    """Whether the phrase has the form of "horse head", "horse's head" or "head of a horse"."""
    whole = re.escape(concept.casefold().replace("_", " "))
    pattern = rf"(.* )?{whole}(s|'s|s')? .+|.+ of (an? |the )?{whole}"
    return re.fullmatch(pattern, phrase.casefold()) is not None


def shows_a_part(store: Store, photos: Sequence[Photo], others: Sequence[Photo], seed: int) -> bool:
    """Whether `photos` show a part of what the `others` show."""

    def compute() -> Floats:
        return part_evidence(_opened(photos, OWN_SIDE), _opened(others, OTHER_SIDE), np.random.default_rng(seed))

    found, size_ratio = store.cached("part-phrases", digest(HOG, digests(photos), digests(others), seed), compute)
    return bool(found >= MIN_FOUND and size_ratio <= MAX_SIZE_RATIO)


def part_evidence(images: Sequence[Bytes], others: Sequence[Bytes], rng: np.random.Generator) -> Floats:
    """In what share of the `others` the root of `images` is clear, and how large it is there against in `images`."""
    no_evidence = np.array([0.0, 1.0])
    if min(len(images), len(others)) < MIN_INSTANCES:
        return no_evidence
    found = first_clusters(images, 1, rng)
    for _ in range(ROUNDS):
        found = relocalise(images, found, rng)
    if not (roots := fit_roots(images, found, ROOT_AREA)):
        return no_evidence
    scanner, shares = Scanner([paired(roots)]), []
    for pixels in others:
        best = scanner.scan(pixels, INTERVAL, threshold=CLEAR_SCORE, limit=1)
        shares += areas(best.windows / frame(pixels)).tolist()
    if not shares:
        return no_evidence
    return np.array([len(shares) / len(others), np.median(shares) / np.median(areas(found.boxes[found.owners >= 0]))])


def _opened(photos: Sequence[Photo], side: int) -> list[Bytes]:
    return screen(photos, lambda pixels: pixels, side)[1]
