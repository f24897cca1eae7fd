"""Splits regions that hold several touching instances.

Most regions hold one instance. Clustering their tokens gives parts, and some parts, such as a muzzle, occur once in
nearly every region. A region in which those occur several times, side by side, holds as many instances. Its tokens go
to the occurrence that is nearest along a path that avoids changes of appearance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.cluster import KMeans

from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.masks import token_odds
from levan.features.deep.descriptors import descriptors, unit
from levan.features.deep.encoding import Encoding
from levan.webly.deep.regions import box_around
from levan.webly.run.results import Instance, as_box

PARTS, TOKENS_A_REGION, LANDMARKS = 20, 40, 5
LEAST_REGIONS = 20
LEAST_CELLS, LEAST_SHARE = 2, 0.25  # of an occurrence: in all, and of the largest in its region
LEAST_VOTES = 2  # landmarks that must occur several times
LEAST_PIECE = 0.12  # of the region's cells


class Splitter:
    """Learned from the largest instance of each of some photos."""

    def __init__(self, photos: Sequence[tuple[Encoding, Instance]], weights: Floats, rng: np.random.Generator) -> None:
        self._weights, self._landmarks = weights, np.zeros(0, int)
        regions = [(descriptors(encoding.codes), self._cells(encoding, instance)) for encoding, instance in photos]
        regions = [(tokens, cells) for tokens, cells in regions if cells.any()]
        if len(regions) >= LEAST_REGIONS:
            own = [rng.choice(tokens[cells], TOKENS_A_REGION) for tokens, cells in regions]
            self._centre = np.mean(own, axis=(0, 1))
            sample = np.concatenate([unit(each - each.mean(axis=0) + self._centre) for each in own])
            self._parts = unit(KMeans(PARTS, n_init=1, max_iter=20, random_state=0).fit(sample).cluster_centers_)
            part_maps = [self._part_map(*region) for region in regions]
            counts = np.array([[len(_occurrences(each == part)) for part in range(PARTS)] for each in part_maps])
            self._landmarks = np.argsort(2 * (counts > 1).mean(axis=0) - (counts == 1).mean(axis=0))[:LANDMARKS]

    def split(self, encoding: Encoding, instance: Instance) -> list[Instance]:
        """The instances that this one holds: itself, or several."""
        tokens, cells = descriptors(encoding.codes), self._cells(encoding, instance)
        if not (len(self._landmarks) and cells.any()):
            return [instance]
        parts = self._part_map(tokens, cells)
        repeats = [found for part in self._landmarks if len(found := _occurrences(parts == part)) > 1]
        if len(repeats) < LEAST_VOTES:
            return [instance]
        pieces = [own for own in _grown(repeats[0], tokens, cells) if own.sum() > LEAST_PIECE * cells.sum()]
        return [replace(instance, box=as_box(box_around(own))) for own in pieces] if len(pieces) > 1 else [instance]

    def _cells(self, encoding: Encoding, instance: Instance) -> Bools:
        odds = token_odds(encoding, self._weights)
        left, top, right, bottom = np.rint(np.multiply(instance.box, odds.shape[::-1] * 2)).astype(int)
        cells = np.zeros(odds.shape, bool)
        cells[top:bottom, left:right] = odds[top:bottom, left:right] > 0
        return cells

    def _part_map(self, tokens: Floats, cells: Bools) -> Ints:
        """The region's own mean is taken off, so that a part is not a breed or a colour."""
        return np.where(cells, ((tokens - tokens[cells].mean(axis=0) + self._centre) @ self._parts.T).argmax(2), -1)


def _occurrences(is_part: Bools) -> list[Bools]:
    """The groups of a part's cells that lie side by side, with a column between them."""
    labels, count = ndimage.label(is_part.any(axis=0))
    groups = [is_part & (labels == label + 1) for label in range(count)]
    least = max(LEAST_CELLS, LEAST_SHARE * max((group.sum() for group in groups), default=0))
    return [group for group in groups if group.sum() >= least]


def _grown(seeds: Sequence[Bools], tokens: Floats, cells: Bools) -> list[Bools]:
    """Shares out the cells. A step between two neighbours costs the more, the less alike they are."""
    index = np.arange(cells.size).reshape(cells.shape)
    starts, ends = np.r_[index[:, :-1].ravel(), index[:-1].ravel()], np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    flat, inside = tokens.reshape(cells.size, -1), cells.ravel()
    costs = (1.01 - np.einsum("ij,ij->i", flat[starts], flat[ends])) ** 2 + ~(inside[starts] & inside[ends])
    graph = sparse.csr_array((costs, (starts.astype(np.int32), ends.astype(np.int32))), (cells.size, cells.size))
    distances = [dijkstra(graph, directed=False, indices=index[seed], min_only=True) for seed in seeds]
    return [cells & (np.argmin(distances, axis=0).reshape(cells.shape) == number) for number in range(len(seeds))]
