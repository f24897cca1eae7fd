"""Each HOG stage's unit of work, saved in the run folder under a key that names all that it depends on."""

from collections.abc import Sequence
from functools import lru_cache

from levan.arrays import Bools, Bytes
from levan.features.hog import HOG
from levan.runs.store import Store, digest
from levan.webly.collecting import open_photos
from levan.webly.hog.examples import ClusterSet
from levan.webly.merging import MergedRoots, merge_roots
from levan.webly.mixture import Mixture, learn_mixture
from levan.webly.pruning import BackgroundFeatures, judge_phrase
from levan.webly.recipe import Discovery, Pooling, Training
from levan.webly.sources import Photo, digests
from levan.webly.stages import PhraseScore
from levan.webly.training import TrainedCluster, train_family


def judge(store: Store, thumbnails: Sequence[Photo], background_key: str, seed: int) -> PhraseScore:
    """Stage 1 for one phrase."""
    key = digest(HOG, digests(thumbnails), background_key, seed)
    found = store.cached("phrases", key, lambda: judge_phrase(thumbnails, _background(store, background_key), seed))
    return PhraseScore(key, found.screening.reasons, found.precision, found.fault)


def find_roots(
    store: Store,
    photos: Sequence[Photo],
    is_validation: Bools,
    background: Sequence[Photo],
    settings: Discovery,
    seed: int,
    n_jobs: int | None,
) -> Mixture:
    """Stage 4 for one superngram."""

    def compute() -> Mixture:
        clutter = _opened(tuple(background), tuple(digests(background)))
        return learn_mixture(open_photos(photos, n_jobs), is_validation, clutter, settings, seed, n_jobs)

    key = digest(HOG, digests(photos), is_validation, digests(background), settings, seed)
    return store.cached("roots", key, compute)


def merge(
    store: Store,
    photos: Sequence[Photo],
    is_validation: Bools,
    mixtures: Sequence[Mixture],
    settings: Pooling,
    seed: int,
    n_jobs: int | None,
) -> MergedRoots:
    """Stage 5 for one phrase cluster."""
    key = digest(HOG, digests(photos), is_validation, mixtures, settings, seed)
    return store.cached(
        "pools", key, lambda: merge_roots(open_photos(photos, n_jobs), is_validation, mixtures, settings, seed, n_jobs)
    )


def train(store: Store, cluster: ClusterSet, settings: Training, seed: int, n_jobs: int | None) -> TrainedCluster:
    """Stage 6 for one phrase cluster."""

    def compute() -> TrainedCluster:
        images, found, checked = cluster.open(n_jobs)
        arguments = images, cluster.is_validation, found, cluster.negatives(), settings, seed, n_jobs
        return train_family(*arguments, checked=checked, hard_negatives=cluster.hard_negatives())

    return store.cached("parts", digest(HOG, cluster.key, settings, seed), compute)


@lru_cache(maxsize=1)
def _background(store: Store, key: str) -> BackgroundFeatures:
    features: BackgroundFeatures = store.load("background", key)
    return features


@lru_cache(maxsize=1)
def _opened(background: tuple[Photo, ...], contents: tuple[str, ...]) -> list[Bytes]:
    """Every superngram is judged against the same photos."""
    return open_photos(background)
