"""Which images are fit to learn from (sections 3.1 and 4 of the paper)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from levan.arrays import Bytes
from levan.errors import InputError
from levan.images.duplicates import find_repeats, fingerprint
from levan.images.loading import load_image
from levan.parallel.threads import thread_map
from levan.runs.store import storable
from levan.webly.sources import Photo

Extract = TypeVar("Extract")

MAX_SIDE = 500
MAX_ASPECT = 2.5
MIN_SIDE = 24
UNREADABLE, MISSHAPEN, TINY, REPEATED = "unreadable", "extreme shape", "too small", "near-duplicate"


@storable
@dataclass(frozen=True)
class Screening:
    """For each photo in turn, why it was dropped; empty if it was kept."""

    reasons: list[str]

    @property
    def kept(self) -> list[int]:
        return [index for index, reason in enumerate(self.reasons) if not reason]


def screen(
    photos: Sequence[Photo], extract: Callable[[Bytes], Extract], max_side: int = MAX_SIDE, n_jobs: int | None = 1
) -> tuple[Screening, list[Extract]]:
    """Drops unreadable images, extreme shapes and near-duplicates. Also returns `extract(pixels)` of those kept."""

    def load(photo: Photo) -> Bytes | None:
        try:
            return load_image(photo.path, max_side)
        except InputError:
            return None

    reasons, extracts, fingerprints = [], {}, []
    for index, pixels in enumerate(thread_map(load, photos, n_jobs)):
        if pixels is None:
            reasons.append(UNREADABLE)
            continue
        short, long = sorted(pixels.shape[:2])
        reasons.append(MISSHAPEN if long > MAX_ASPECT * short else TINY if short < MIN_SIDE else "")
        if not reasons[-1]:
            extracts[index] = extract(pixels)
            fingerprints.append(fingerprint(pixels))
    for index, is_repeat in zip(list(extracts), find_repeats(fingerprints), strict=True):
        if is_repeat:
            reasons[index] = REPEATED
            del extracts[index]
    return Screening(reasons), list(extracts.values())
