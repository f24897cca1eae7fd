"""The one latent SVM trainer. Training with and without boxes differ only in where a positive may lie.

The objective is `|w|^2 / 2` plus the cost times the hinge loss of each positive and of each position in the negative
photos. Positives are fixed between calls of `set_positives`; a position's placements share one slack.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import Scanner, training_scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.examples import Examples, hash_rows, with_weights
from levan.dpm.training.photos import Photo, map_photos
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.svm.solver import solve

HARD_SCORE = -1.002


class LatentSVM:
    """A model in training, with its cache of examples. Adding parts or resizing a root calls for a new one.

    Parameters
    ----------
    model
        Where to start. A mirror component shares the weights of the one before it.
    cost, positive_weight
        The cost of a negative's margin violation, and how many times that a positive's costs.
    cache_bytes
        The easiest negatives are forgotten to keep the examples within this.
    """

    def __init__(
        self, model: Model, *, cost: float, positive_weight: float = 1, cache_bytes: float = 4e8, seed: int = 0
    ) -> None:
        self.model = model
        self.cost, self.positive_weight, self.cache_bytes, self.seed = cost, positive_weight, cache_bytes, seed
        self._caches = [
            Examples(component, model.features) for component in model.components if not component.is_mirror
        ]
        self._cache_of = np.cumsum([not component.is_mirror for component in model.components]) - 1

    @property
    def positive_counts(self) -> list[int]:
        """How many positives each component has, together with its mirror."""
        return [int(self._caches[index].is_positive.sum()) for index in self._cache_of]

    @property
    def negative_count(self) -> int:
        return sum(int((~cache.is_positive).sum()) for cache in self._caches)

    def set_positives(self, positives: Iterable[Placements]) -> None:
        """Replaces the positives by these placements of the model, which carry their features."""
        for cache in self._caches:
            cache.keep(~cache.is_positive)
        count = 0
        for found in positives:
            self._add(found, -1 - count - np.arange(len(found)))
            count += len(found)

    def add_negatives(self, found: Placements, photo_ids: Ints) -> None:
        """Adds placements with their features, each from the numbered photo."""
        self._add(found, hash_rows(np.column_stack([photo_ids, found.places])))

    def optimise(self, tolerance: float = 0.02) -> None:
        """Solves for the cached examples, starting from the last duals, and updates `model`."""
        for cache in self._caches:
            cache.drop_repeats()
        notes = np.concatenate([cache.notes for cache in self._caches])
        is_positive = notes["group"] < 0
        solution = solve(
            [cache.block() for cache in self._caches],
            np.where(is_positive, 1, -1),
            costs=self.cost * np.where(is_positive, self.positive_weight, 1),
            groups=notes["group"],
            duals=notes["dual"],
            tolerance=tolerance,
            seed=self.seed,
        )
        components: list[Component] = []
        for old, index in zip(self.model.components, self._cache_of, strict=True):
            components.append(
                components[-1].mirrored(self.model.features)
                if old.is_mirror
                else with_weights(old, solution.weights[index])
            )
        self.model = replace(self.model, components=tuple(components))

        counts = [len(cache.notes) for cache in self._caches]
        sizes = np.repeat([cache.row_bytes for cache in self._caches], counts)
        order = np.lexsort((-solution.scores, solution.duals == 0, ~is_positive))
        wanted = is_positive.copy()
        wanted[order[np.cumsum(sizes[order]) <= self.cache_bytes]] = True
        for cache, rows in zip(self._caches, np.split(np.arange(len(notes)), np.cumsum(counts)[:-1]), strict=True):
            cache.notes["dual"] = solution.duals[rows]
            cache.keep(wanted[rows])

    def _add(self, found: Placements, groups: Ints) -> None:
        owners = self._cache_of[found.components]
        for owner in set(owners.tolist()):
            self._caches[owner].add(self.model, found[owners == owner], groups[owners == owner])


def mine(
    svms: Sequence[LatentSVM],
    photos: Sequence[Photo],
    order: Iterable[int] | None = None,
    *,
    interval: int = 4,
    overlap: float = 0.3,
    per_photo: int = 100,
    fast: bool = False,
    n_jobs: int | None = None,
) -> None:
    """Trains each SVM against the hard negatives of these photos, or of those that `order` lists.

    The SVMs are independent but share each photo's pyramid. They are solved again whenever enough has been found, so
    later photos are searched with better models. Windows that overlap a photo's boxes by more than `overlap` are left
    out. A photo is known by its index, so give the same `photos` each time. `fast` passes over some
    negatives, which does no harm where photos are plentiful.
    """
    waiting = list(range(len(photos)) if order is None else order)
    progress = track(range(len(waiting)), "Mining negatives")
    fresh = np.zeros(len(svms), int)
    batch_size = 4
    while waiting:
        batch, waiting = waiting[:batch_size], waiting[batch_size:]
        scanner = training_scanner([svm.model for svm in svms], exact=not fast)

        def search(pixels: Bytes, boxes: Floats, scanner: Scanner = scanner) -> Placements:
            return scanner.scan(
                pixels,
                interval,
                threshold=HARD_SCORE,
                limit=per_photo,
                boxes=boxes,
                overlap=overlap,
                frame=(0, 0, pixels.shape[1], pixels.shape[0]),
                features=True,
            )

        before = fresh.copy()
        for index, found in zip(batch, map_photos(search, [photos[i] for i in batch], n_jobs=n_jobs), strict=True):
            next(progress)
            if not found:
                continue
            for m in set(found.models.tolist()):
                own = found[found.models == m]
                svms[m].add_negatives(own, np.full(len(own), index))
                fresh[m] += len(own)
        enough = np.array([min(2000, 200 + svm.negative_count // 4) for svm in svms])
        batch_size = int(np.clip(batch_size / ((fresh - before + 1) / enough).max(), 4, min(2 * batch_size, 64)))
        due = np.flatnonzero((fresh >= enough) | (not waiting))
        list(thread_map(lambda m: svms[m].optimise(), due.tolist(), n_jobs))
        fresh[due] = 0
