"""The instances that all words draw their negatives from: one file of bytes, which does not grow with the words."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levan import _core
from levan.arrays import Bytes, Ints
from levan.codebook.bags import choose_patches
from levan.codebook.patches import LENGTH, working_image
from levan.errors import InputError
from levan.files.hashing import file_digest
from levan.files.writing import atomic_write
from levan.images.loading import ImageLike
from levan.parallel.cluster import spread_map
from levan.runs.progress import track
from levan.runs.store import Store

SPARE = 1.05  # for images that are unreadable, or give small bags
SMALL = 2000  # images: a pool is not trimmed below this


@dataclass(frozen=True, eq=False)
class NegativePool:
    """Descriptors in a file, word after word. The rows of word i run from `starts[i]` to `starts[i + 1]`."""

    path: Path
    starts: Ints

    def rows(self) -> Bytes:
        return np.asarray(np.memmap(self.path, np.uint8, "r", shape=(int(self.starts[-1]), LENGTH)))

    def others(self, word: int, count: int, random: np.random.Generator) -> Ints:
        """Up to `count` rows of the other words, in order."""
        rest = np.r_[: self.starts[word], self.starts[word + 1] : self.starts[-1]].astype(np.int64)
        return np.sort(random.permutation(rest)[:count])


def seeded(seed: int, word: str, *more: int) -> np.random.Generator:
    """Random numbers that do not depend on what else is learned, or in which order."""
    return np.random.default_rng([seed, zlib.crc32(word.encode(errors="replace")), *more])


def describe_bag(pixels: Bytes, seed: int, word: str, index: int) -> Bytes:
    """The descriptors of the bag of a word's image."""
    return _core.describe_patches(pixels, choose_patches(pixels, seeded(seed, word, index)))


def pool_shares(sizes: Ints, is_learned: Sequence[bool], ratio: float) -> Ints:
    """How many images each word gives: even shares that leave each word to be learned `ratio` times its own, or all."""
    for share in range(1, sizes.max() + 1):
        given = np.minimum(sizes, share)
        if (surplus := (given.sum() - given - SPARE * ratio * sizes)[np.array(is_learned)].min()) >= 0:
            break
    # One more of every word is many images where there are many words, so some words give one less.
    fullest = np.flatnonzero(given == share)
    count = int(np.clip(min(surplus, given.sum() - SMALL), 0, len(fullest)))
    given[fullest[np.arange(count) * len(fullest) // max(1, count)]] -= 1
    return given


def open_pool(
    images: Mapping[str, Sequence[ImageLike]], store: Store, key: str, seed: int, n_jobs: int | None
) -> NegativePool:
    """The bags of these images, described first unless the store has them."""
    path = store.folder / "pool" / f"{key}.bytes"

    def describe(item: tuple[str, int, ImageLike]) -> Bytes:
        try:
            return describe_bag(working_image(item[2]), seed, *item[:2])
        except InputError:  # which the word's own task reports
            return np.empty((0, LENGTH), np.uint8)

    def write() -> Iterator[int]:
        items = [(word, index, image) for word, group in images.items() for index, image in enumerate(group)]
        with atomic_write(path) as file:
            for bag in track(spread_map(describe, items, n_jobs), "Negative bags", len(items)):
                file.write(bag.tobytes())
                yield len(bag)

    starts, checksum = store.load("pool", key) or (None, "")
    if starts is None or not path.is_file() or file_digest(path) != checksum:
        starts = np.cumsum([0, *write()])[np.cumsum([0, *map(len, images.values())])]
        store.save("pool", key, (starts, file_digest(path)))
    if not starts[-1]:
        first = next(image for group in images.values() for image in group)
        working_image(first)  # raises, and names the cause
    return NegativePool(path, starts)
