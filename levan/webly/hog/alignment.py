"""Finds and lines up the instances in unboxed images, with whitened-HOG roots that need no negatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.roots import lda_root, root_shape
from levan.features.hog import HOG
from levan.features.whitening import mean_cell, whiten
from levan.parallel.threads import thread_map
from levan.runs.store import storable

INSET = np.array([0.07, 0.07, 0.93, 0.93])
MIN_OVERLAP = 0.2  # of a placement with the inset box
ROOT_AREA = 5000  # pixels
INTERVAL = 5
FOLDS = 3
MIN_INSTANCES = 5
ELSEWHERE = 0.4  # a window that overlaps an instance by no more than this is somewhere else
TRUSTED = 0.7  # the share of a root's instances, best first, that it is made from


@storable
@dataclass(frozen=True, eq=False)
class Instances:
    """One object in each image. Indexing selects rows of every array.

    Attributes
    ----------
    boxes : (n, 4)
        As fractions of the image's width and height.
    owners : (n,)
        Which root found it; -1 if none did.
    flipped : (n,)
        Whether it was the root's mirror image that did.
    """

    boxes: Floats
    owners: Ints
    flipped: Bools
    scores: Floats

    def __getitem__(self, rows: Any) -> "Instances":
        return Instances(*(array[rows] for array in vars(self).values()))

    @staticmethod
    def unowned(count: int) -> "Instances":
        return Instances(np.tile(INSET, (count, 1)), np.full(count, -1), np.zeros(count, bool), np.zeros(count))

    @staticmethod
    def joined(parts: Sequence["Instances"]) -> "Instances":
        return Instances(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def best_of(self, owner: int, share: float = 1) -> Ints:
        """The rows of one root's instances, best first, less the worst. Equal scores stay together."""
        rows = np.flatnonzero(self.owners == owner)
        rows = rows[np.argsort(-self.scores[rows], kind="stable")]
        return rows[self.scores[rows] >= np.quantile(self.scores[rows], 1 - share)] if len(rows) else rows

    def renumbered(self, owners: Sequence[int]) -> "Instances":
        """With these owners numbered from 0, and the instances of all others unowned."""
        numbers = {owner: number for number, owner in enumerate(owners)}
        return replace(self, owners=np.array([numbers.get(owner, -1) for owner in self.owners.tolist()]))

    def in_use(self) -> list[int]:
        """The roots that have enough instances to learn from."""
        return [owner for owner, count in enumerate(np.bincount(self.owners + 1)[1:]) if count >= MIN_INSTANCES]


def frame(pixels: Bytes) -> Ints:
    """What turns a box from fractions into pixels."""
    return np.array(pixels.shape[1::-1] * 2)


def paired(roots: Sequence[Component], padding: tuple[int, int] | None = (2, 2)) -> Model:
    """A model of each root and its mirror image."""
    return Model("", tuple(each for root in roots for each in (root, root.mirrored())), padding=padding)


def examples(images: Sequence[Bytes], found: Instances, rows: Ints, area: float = ROOT_AREA) -> Floats:
    """The HOG of these instances, stretched to their commonest shape and facing one way."""
    boxes = found.boxes[rows] * [frame(images[row]) for row in rows]
    shape = root_shape(boxes[:, 2:] - boxes[:, :2], area, area)
    features = np.concatenate([HOG.windows(images[row], box, shape) for row, box in zip(rows, boxes, strict=True)])
    features[found.flipped[rows]] = HOG.mirror(features[found.flipped[rows]])
    return features


def fair_root(features: Floats) -> Component:
    """The root of (n, rows, columns, 32) examples, on a scale on which it can compete with others for images.

    Noise in the mean of few examples lowers a root's scores on new ones, so the largest cluster would take all. The
    scale makes up for the share of noise, which shows in how far the means of two halves disagree.
    """
    halves = np.array([features[::2].mean(axis=0), features[1::2].mean(axis=0)])
    first, second = whiten(halves)
    signal = np.clip(4 * (first @ second) / ((first + second) ** 2).sum(), 0.3, 1)
    # What all cells have in common is the texture of the photos, and says little of where the object is.
    mean = halves.mean(axis=0, keepdims=True)
    return lda_root(mean - (mean.mean(axis=(1, 2)) - mean_cell()) / 2).rescaled(signal**-0.5, 0)


def fit_roots(images: Sequence[Bytes], found: Instances, area: float = ROOT_AREA) -> list[Component]:
    """A root for each owner in use."""
    return [fair_root(examples(images, found, found.best_of(owner, TRUSTED), area)) for owner in found.in_use()]


def place(scanner: Scanner, pixels: Bytes) -> Instances:
    """The best placement in one image of any root of a paired model."""
    best = scanner.scan(pixels, INTERVAL, latent=True, boxes=INSET * frame(pixels), overlap=MIN_OVERLAP)[:1]
    if not len(best):
        return Instances.unowned(1)
    return Instances(best.windows / frame(pixels), best.components // 2, best.components % 2 == 1, best.scores)


def relocalise(
    images: Sequence[Bytes], found: Instances, rng: np.random.Generator, n_jobs: int | None = 1
) -> Instances:
    """Places the roots anew in every image.

    An image is searched with roots made without it. Its own share of a root outweighs what it has in common with a few
    dozen others, and would hold it wherever it was.
    """
    folds = rng.integers(FOLDS, size=len(images))
    roots = []
    for owner in found.in_use():
        rows = found.best_of(owner, TRUSTED)
        folds[rows] = rng.permutation(len(rows)) % FOLDS
        features = examples(images, found, rows)
        roots.append([fair_root(features[folds[rows] != fold]) for fold in range(FOLDS)])
    if not roots:
        return found
    scanners = [Scanner([paired(own)]) for own in zip(*roots, strict=True)]
    return Instances.joined(
        list(thread_map(lambda i: place(scanners[folds[i]], images[i]), range(len(images)), n_jobs))
    )


def prominence(images: Sequence[Bytes], found: Instances, owner: int) -> float:
    """By how much a root typically outscores, on an instance that it has not seen, any other place in the same image.

    A root that has latched on to a texture or to the style of the photos tells them from background as well as one
    that has found the object, but has no prominence.
    """
    rows = found.best_of(owner, TRUSTED)[:60]
    if len(rows) < 4:
        return 0.0
    features, leads = examples(images, found, rows), []
    for half in range(2):
        scanner = Scanner([paired([fair_root(features[half::2])])])
        for row in rows[1 - half :: 2]:
            box = found.boxes[row] * frame(images[row])
            here = scanner.scan(images[row], 3, latent=True, boxes=box, overlap=0.6).scores
            elsewhere = scanner.scan(images[row], 3, boxes=box, overlap=ELSEWHERE, limit=1).scores
            leads.append(here.max(initial=0) - elsewhere.max(initial=0))
    return float(np.median(leads))
