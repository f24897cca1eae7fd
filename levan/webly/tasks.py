"""Each stage's unit of work, saved in the run folder under a key that names all that it depends on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from levan.arrays import Bytes
from levan.dpm.training import photos as training_photos
from levan.runs.store import Store, digest
from levan.webly.collecting import Collection, collect, open_photos
from levan.webly.merging import Pool, merge_roots
from levan.webly.mixture import Mixture, learn_mixture
from levan.webly.pruning import Backdrop, judge_phrase
from levan.webly.recipe import Discovery, Recipe
from levan.webly.screening import MAX_SIDE, Screening
from levan.webly.sources import Photo
from levan.webly.training import Family, train_family

VALIDATION_BACKGROUND = 150  # photos


@dataclass(frozen=True)
class Verdict:
    """A phrase's Judgement without its arrays, and the key that has them."""

    key: str
    screening: Screening
    precision: float
    fault: str


@dataclass(frozen=True)
class Superngram:
    """A superngram's usable photos, and what was found in them."""

    key: str
    photos: list[Photo] = field(compare=False)
    collection: Collection = field(compare=False)
    mixture: Mixture = field(compare=False)


def contents(photos: Sequence[Photo]) -> list[str]:
    return [photo.digest for photo in photos]


def judge(store: Store, thumbnails: Sequence[Photo], backdrop_key: str, seed: int) -> Verdict:
    """Stage 1 for one phrase."""
    key = digest(contents(thumbnails), backdrop_key, seed)
    found = store.cached("phrases", key, lambda: judge_phrase(thumbnails, _backdrop(store, backdrop_key), seed))
    return Verdict(key, found.screening, found.precision, found.fault)


def gather(store: Store, photos: Sequence[Photo], seed: int, n_jobs: int | None) -> Collection:
    """Stage 3 for one superngram."""
    return store.cached("images", digest(contents(photos), seed), lambda: collect(photos, seed, n_jobs))


def discover(
    store: Store,
    photos: Sequence[Photo],
    collection: Collection,
    background: Sequence[Photo],
    settings: Discovery,
    seed: int,
    n_jobs: int | None,
) -> Superngram:
    """Stage 4 for one superngram."""
    kept = [photos[index] for index in collection.screening.kept]
    key = digest(contents(kept), collection.held_out, contents(background), settings, seed)

    def compute() -> Mixture:
        clutter = _opened(tuple(background), tuple(contents(background)))
        return learn_mixture(open_photos(kept, n_jobs), collection.held_out, clutter, settings, seed, n_jobs)

    return Superngram(key, kept, collection, store.cached("roots", key, compute))


def finish(
    store: Store,
    members: Sequence[Superngram],
    background: Sequence[Photo],
    recipe: Recipe,
    seed: int,
    n_jobs: int | None,
) -> tuple[Pool, Family]:
    """Stages 5 and 6 for one family."""
    images = lru_cache(lambda: open_photos([photo for member in members for photo in member.photos], n_jobs))
    held_out = np.concatenate([member.collection.held_out for member in members])
    mixtures = [member.mixture for member in members]
    key = digest(list(members), recipe.pooling, seed)
    pool = store.cached("pools", key, lambda: merge_roots(images(), held_out, mixtures, recipe.pooling, seed, n_jobs))

    def compute() -> Family:
        negatives = [training_photos.Photo(photo.path, max_side=MAX_SIDE) for photo in background]
        return train_family(images(), held_out, pool.instances, negatives, recipe.training, seed, n_jobs)

    return pool, store.cached("parts", digest(key, contents(background), recipe.training), compute)


@lru_cache(maxsize=1)
def _backdrop(store: Store, key: str) -> Backdrop:
    backdrop: Backdrop = store.load("background", key)
    return backdrop


@lru_cache(maxsize=1)
def _opened(background: tuple[Photo, ...], digests: tuple[str, ...]) -> list[Bytes]:
    """Every superngram is judged against the same photos."""
    return open_photos(background)
