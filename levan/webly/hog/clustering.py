"""Groups instances by their whitened HOG, so that each root has one look to learn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.training.roots import facing_away
from levan.features.hog import HOG
from levan.features.whitening import whiten
from levan.parallel.threads import one_blas_thread
from levan.webly.hog.alignment import Instances, examples


def first_clusters(images: Sequence[Bytes], count: int, rng: np.random.Generator) -> Instances:
    """The inset boxes, grouped whichever way they face, and then turned to face one way."""
    start = Instances.unowned(len(images))
    features = examples(images, start, np.arange(len(images)))
    plain, mirrored = whiten(features), whiten(HOG.mirror(features))
    start.owners[:] = _kmeans(plain + mirrored, count, rng)
    for owner in start.in_use():
        rows = start.owners == owner
        start.flipped[rows] = facing_away((plain - mirrored)[rows], rng)
    return start


def split_clusters(images: Sequence[Bytes], found: Instances, count: int, rng: np.random.Generator) -> Instances:
    """Splits the largest clusters until there are `count` again. Instances that are lined up split well by pose."""
    members = [found.best_of(owner) for owner in found.in_use()]
    shares, owners = np.ones(len(members), int), np.full(len(images), -1)
    while 0 < shares.sum() < count:
        shares[np.argmax([len(rows) for rows in members] / shares)] += 1
    for rows, share in zip(members, shares, strict=True):
        labels = _kmeans(whiten(examples(images, found, rows)), share, rng) if share > 1 else 0
        owners[rows] = owners.max() + 1 + labels
    return replace(found, owners=owners)


def aspect_clusters(images: Sequence[Bytes], boxes: Floats, count: int, rng: np.random.Generator) -> Instances:
    """These boxes, grouped by aspect and turned to face one way. A score is the cosine with the rest of a group."""
    from sklearn.cluster import KMeans

    sides = (boxes[:, 2:] - boxes[:, :2]) * [pixels.shape[1::-1] for pixels in images]
    aspects = np.log(sides[:, 1:] / sides[:, :1])
    aspects = aspects.clip(*np.quantile(aspects, [0.03, 0.97]))
    with one_blas_thread():
        owners = KMeans(min(count, len(np.unique(aspects))), n_init=3, random_state=0).fit_predict(aspects)
    found = Instances(boxes, owners.astype(int), np.zeros(len(boxes), bool), np.zeros(len(boxes)))
    for owner in found.in_use():
        rows = np.flatnonzero(owners == owner)
        features = examples(images, found, rows)
        plain, mirrored = whiten(features), whiten(HOG.mirror(features))
        found.flipped[rows] = facing_away(plain - mirrored, rng)
        aligned = np.where(found.flipped[rows, None], mirrored, plain)
        rest = aligned.sum(axis=0) - aligned
        found.scores[rows] = (aligned * rest).sum(axis=1) / np.linalg.norm([aligned, rest], axis=2).prod(axis=0)
    return found.renumbered(found.in_use())


def _kmeans(rows: Floats, count: int, rng: np.random.Generator) -> Ints:
    # Imported here, since that takes a second and a resumed run or a pruning worker has no use for it.
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    rows = rows - rows.mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    with one_blas_thread():
        # Whitened HOG is mostly noise, in which k-means stays wherever it starts.
        reduced = PCA(min(2 * count, len(rows)), random_state=0).fit_transform(rows)
        return np.asarray(KMeans(count, n_init=5, random_state=rng.integers(2**31)).fit_predict(reduced))
