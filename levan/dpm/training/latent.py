"""The latent SVM of Felzenszwalb, Girshick, McAllester and Ramanan (2010), with its cache of examples.

The objective is `|w|^2 / 2` plus the cost times the hinge loss of each positive and of each position in the negative
photos. Positives are fixed between calls of `replace_positives`; a position's placements share one slack.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from levan.arrays import Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.model import Component, Model
from levan.dpm.training.examples import Examples, hash_rows, with_weights
from levan.svm.solver import Solution, solve

TOLERANCE = 0.02  # of the duality gap, as a share of the objective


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
        self._cache_of = model.mirror_pairs

    @property
    def positive_counts(self) -> list[int]:
        """How many positives each component has, together with its mirror."""
        return [int(self._caches[index].is_positive.sum()) for index in self._cache_of]

    @property
    def negative_count(self) -> int:
        return sum(int((~cache.is_positive).sum()) for cache in self._caches)

    def replace_positives(self, positives: Iterable[tuple[int, Placements]]) -> None:
        """Replaces the positives by these placements, which carry their features, each from the numbered photo."""
        for cache in self._caches:
            cache.keep(~cache.is_positive)
        count = 0
        for photo, found in positives:
            self._add(photo, found, -1 - count - np.arange(len(found)))
            count += len(found)

    def add_negatives(self, photo: int, found: Placements) -> None:
        """Adds placements with their features, from the numbered photo."""
        self._add(photo, found, hash_rows(np.column_stack([np.full(len(found), photo), found.places])))

    def optimise(self) -> None:
        """Solves for the cached examples, starting from the last duals, and updates `model`."""
        for cache in self._caches:
            cache.drop_repeats()
        solution = self._solve(left_out=())
        self.model = self._model(solution)

        # Positives stay, then support vectors, and then the hardest negatives that there is room for.
        is_positive = np.concatenate([cache.is_positive for cache in self._caches])
        counts = [len(cache.notes) for cache in self._caches]
        sizes = np.repeat([cache.row_bytes for cache in self._caches], counts)
        order = np.lexsort((-solution.scores, solution.duals == 0, ~is_positive))
        wanted = is_positive.copy()
        wanted[order[np.cumsum(sizes[order]) <= self.cache_bytes]] = True
        for cache, rows in zip(self._caches, np.split(np.arange(len(wanted)), np.cumsum(counts)[:-1]), strict=True):
            cache.notes["dual"] = solution.duals[rows]
            cache.keep(wanted[rows])

    def without(self, photos: ArrayLike) -> Model:
        """The model that the cached examples give, less those from these photos."""
        return self._model(self._solve(left_out=photos))

    def _solve(self, left_out: ArrayLike) -> Solution:
        notes = np.concatenate([cache.notes for cache in self._caches])
        is_used = ~np.isin(np.concatenate([cache.photos for cache in self._caches]), left_out)
        is_positive = notes["group"] < 0
        return solve(
            [cache.block() for cache in self._caches],
            np.where(is_positive, 1, -1),
            costs=self.cost * np.where(is_positive, self.positive_weight, 1) * is_used,
            groups=notes["group"],
            duals=notes["dual"] * is_used,
            tolerance=TOLERANCE,
            seed=self.seed,
        )

    def _model(self, solution: Solution) -> Model:
        components: list[Component] = []
        for old, index in zip(self.model.components, self._cache_of, strict=True):
            if old.is_mirror:
                components.append(components[-1].mirrored(self.model.features))
            else:
                components.append(with_weights(old, solution.weights[index]))
        return replace(self.model, components=tuple(components))

    def _add(self, photo: int, found: Placements, groups: Ints) -> None:
        caches = self._cache_of[found.components]
        for index in set(caches.tolist()):
            self._caches[index].add(self.model, photo, found[caches == index], groups[caches == index])
