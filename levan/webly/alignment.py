"""Finds and lines up the instances in unboxed images, with whitened-HOG roots that need no negatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.model import Component, Model, mirror_features
from levan.dpm.roots import facing_away, root_shape, warped_features
from levan.dpm.scanning import Scanner
from levan.dpm.whitening import lda_root, whiten
from levan.jobs import thread_map
from levan.runs.store import storable

SIDE = 256  # pixels to an image's longer side, which is ample for an object that fills a quarter of it
INSET = np.array([0.07, 0.07, 0.93, 0.93])
MIN_OVERLAP = 0.25  # of a placement with the inset box
ROOT_AREA = 5000  # pixels
INTERVAL = 5
FOLDS = 4
MIN_INSTANCES = 5
TRUSTED = 0.8  # the share of a root's instances, best first, that it is made from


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


def cluster(images: Sequence[Bytes], count: int, rng: np.random.Generator) -> Instances:
    """The inset boxes, grouped by whitened HOG whichever way they face, and then turned to face one way."""
    # Imported here, since it takes a second and a resumed run or a pruning worker has no use for it.
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    start = Instances.unowned(len(images))
    features = examples(images, start, np.arange(len(images)))
    plain, mirrored = whiten(features), whiten(mirror_features(features))
    looks = plain + mirrored - (plain + mirrored).mean(axis=0)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-9
    # Whitened HOG is mostly noise, in which k-means stays wherever it starts.
    looks = PCA(min(12, len(images)), random_state=0).fit_transform(looks)
    with threadpool_limits(1):  # OpenMP's sums depend on its thread count
        start.owners[:] = KMeans(count, n_init=5, random_state=rng.integers(2**31)).fit_predict(looks)
    for owner in start.in_use():
        rows = start.owners == owner
        start.flipped[rows] = facing_away((plain - mirrored)[rows], rng)
    return start


def examples(images: Sequence[Bytes], found: Instances, rows: Ints, area: float = ROOT_AREA) -> Floats:
    """The HOG of these instances, stretched to their commonest shape and facing one way."""
    boxes = found.boxes[rows] * [frame(images[row]) for row in rows]
    shape = root_shape(boxes[:, 2:] - boxes[:, :2], area, area)
    features = np.array([warped_features(images[row], box, shape) for row, box in zip(rows, boxes, strict=True)])
    features[found.flipped[rows]] = mirror_features(features[found.flipped[rows]])
    return features


def fit_roots(images: Sequence[Bytes], found: Instances, area: float = ROOT_AREA) -> list[Component]:
    """A root for each owner in use."""
    return [lda_root(examples(images, found, found.best_of(owner, TRUSTED), area)) for owner in found.in_use()]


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
        roots.append([lda_root(features[folds[rows] != fold]) for fold in range(FOLDS)])
    if not roots:
        return found
    scanners = [Scanner([paired(own)]) for own in zip(*roots, strict=True)]
    return Instances.joined(
        list(thread_map(lambda i: place(scanners[folds[i]], images[i]), range(len(images)), n_jobs))
    )
