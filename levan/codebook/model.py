"""A learned codebook, and its part of a .levan file."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from levan.arrays import Bytes, Ints
from levan.codebook.matching import MIDDLE, Cacheless, Centres, QuantisedLinear
from levan.codebook.patches import LENGTH, MIRRORED
from levan.errors import InputError
from levan.files.archives import Arrays, read_archive

FORMAT_VERSION = 1
MAX_WORDS, MAX_CLUSTERS, MAX_DIMENSIONS = 10_000, 100, 512
RADIUS = 18  # the root mean square of a point's coordinates, about the middle
BUNDLED = Path(__file__).with_name("default.levan")
NAME_IN_RUN = "codebook.levan"


@dataclass(frozen=True, eq=False)
class Codebook(Cacheless):
    """Each word's single-concept classifier and multi-cluster concepts.

    Attributes
    ----------
    classifiers : one function of a descriptor for each word
    projection : takes a descriptor to the few dimensions in which patches are clustered; mirroring the patch
        leaves the first half of them alone, and negates the second
    centres : uint8 (n_words, n_clusters, n_dimensions)
    notes : for each word, the data and settings that it was learned with
    """

    words: tuple[str, ...]
    classifiers: QuantisedLinear
    projection: QuantisedLinear
    centres: Bytes
    notes: tuple[dict[str, Any], ...]

    @property
    def n_concepts(self) -> int:
        return int(self.centres.shape[0] * self.centres.shape[1])

    def assign(self, descriptors: Bytes) -> Ints:
        """(2, n): the nearest concept to each patch, and to its mirror image. Those of a word are numbered together."""
        return self._all_centres.nearest(project(self.projection, descriptors))

    @cached_property
    def _all_centres(self) -> Centres:
        return Centres(self.centres.reshape(self.n_concepts, -1))

    @cached_property
    def mirrored_classifiers(self) -> QuantisedLinear:
        """They respond to a patch as the classifiers do to its mirror image."""
        return replace(self.classifiers, weights=self.classifiers.weights[:, MIRRORED])

    def joined(self, later: "Codebook") -> "Codebook":
        """These words, then those of a codebook with the same projection."""
        classifiers = QuantisedLinear.stacked([self.classifiers, later.classifiers])
        centres = np.concatenate([self.centres, later.centres])
        return Codebook(self.words + later.words, classifiers, self.projection, centres, self.notes + later.notes)

    def contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What a file holds of it: JSON, and arrays."""
        arrays: dict[str, Any] = {"centres": self.centres}
        for name, each in ("classifiers", self.classifiers), ("projection", self.projection):
            arrays |= {f"{name}.weights": each.weights, f"{name}.scales": each.scales, f"{name}.offsets": each.offsets}
        return {"words": self.words, "notes": self.notes}, arrays

    @classmethod
    def from_contents(cls, header: Mapping[str, Any], arrays: Arrays) -> "Codebook":
        n_words, n_clusters, n_dimensions = arrays.shapes["centres"]
        check_size(n_words, n_clusters)
        if not 0 < n_dimensions <= MAX_DIMENSIONS or n_dimensions % 8:
            raise InputError(f"its concepts have {n_dimensions} dimensions, not a multiple of 8 up to {MAX_DIMENSIONS}")
        words, notes = tuple(header["words"]), tuple(map(dict, header["notes"]))
        if not (len(set(words)) == len(words) == len(notes) == n_words and all(type(word) is str for word in words)):
            raise InputError(f"it does not name {n_words} different words")

        def linear(name: str, count: int) -> QuantisedLinear:
            weights = checked_array(arrays, f"{name}.weights", (count, LENGTH), np.int8, 127)
            return QuantisedLinear(
                weights, *(checked_array(arrays, f"{name}.{part}", (count,)) for part in ("scales", "offsets"))
            )

        centres = checked_array(arrays, "centres", (n_words, n_clusters, n_dimensions), np.uint8, 127)
        return cls(words, linear("classifiers", n_words), linear("projection", n_dimensions), centres, notes)


def open_codebook(path: str | os.PathLike[str] | None) -> AbstractContextManager[tuple[dict[str, Any], Arrays]]:
    """The header and arrays of a file, of the one in a run's folder, or for None or "default" of the bundled one."""
    if path is not None and (in_run := Path(path, NAME_IN_RUN)).is_file():
        path = in_run
    elif path is None or (os.fspath(path) == "default" and not Path(path).is_file()):
        path = BUNDLED
    return read_archive(path, "codebook", FORMAT_VERSION)


def project(projection: QuantisedLinear, descriptors: Bytes) -> Bytes:
    """Points on a sphere, so that how a patch differs from the mean counts, and not by how much."""
    points = projection(descriptors)
    points *= RADIUS / np.sqrt(np.einsum("ij,ij->i", points, points) / points.shape[1]).clip(1e-6)[:, None]
    points += MIDDLE + 0.5
    return points.clip(1, 127, out=points).astype(np.uint8)


def check_size(n_words: int, n_clusters: int) -> None:
    if not (0 < n_words <= MAX_WORDS and 0 < n_clusters <= MAX_CLUSTERS):
        limits = f"1 to {MAX_WORDS:,} words of 1 to {MAX_CLUSTERS} clusters"
        raise InputError(f"a codebook has {limits}, not {n_words:,} of {n_clusters:,}")


def checked_array(
    arrays: Arrays, name: str, shape: tuple[int, ...], dtype: type = np.float32, limit: float = 1e15
) -> Any:
    """An array of a file, if it has this shape and type and no value beyond `limit` either way."""
    if arrays.shapes[name] != shape:
        raise InputError(f"its {name} should have shape {shape}, not {arrays.shapes[name]}")
    array = arrays[name]
    if array.dtype != dtype or not -limit <= array.min(initial=0) <= array.max(initial=0) <= limit:
        raise InputError(f"its {name} should be {dtype.__name__}, and within {limit:g} of zero")
    return array
