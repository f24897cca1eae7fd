"""The stages of training with boxes, after Felzenszwalb et al. (2010).

Roots start from whitened HOG, and every round mines photos that no round has seen yet, so that one pass over the
negatives serves all rounds. Some photos are kept back until the last rounds, to calibrate the scores on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.datasets.precision import match_boxes
from levan.dpm.detection.detector import Detector
from levan.dpm.model import Model
from levan.dpm.training.calibration import fit_calibration
from levan.dpm.training.latent import LatentSVM, mine
from levan.dpm.training.parts import add_parts
from levan.dpm.training.photos import map_photos
from levan.dpm.training.regression import fit_box_regression
from levan.errors import InputError
from levan.runs.progress import track
from levan.supervised.census import LEAST_BOXES, Census
from levan.supervised.positives import Objects, first_root, place_on_boxes

EXAMPLE_BYTES = 13_000  # with parts
# Processor time on a recent x86 core, to place one positive and to mine one photo of up to 640 pixels.
POSITIVE_SECONDS, PHOTO_SECONDS = 0.005, 0.008


@dataclass(frozen=True)
class Recipe:
    """The settings of training, which a model records."""

    components: int
    mirror: bool = True
    random_state: int = 0
    copies: int = 2  # of each positive: itself, and variations that share its weight
    parts: int = 8
    cost: float = 0.003
    positive_weight: float = 8
    positive_overlap: float = 0.7
    negative_overlap: float = 0.3
    mining_interval: int = 3
    root_rounds: int = 4
    part_rounds: int = 6
    photos_per_round: int = 100
    held_out: float = 0.12


class Training:
    """One run of the recipe."""

    def __init__(self, census: Census, recipe: Recipe, cache_bytes: float, n_jobs: int | None) -> None:
        self.census, self.recipe, self.cache_bytes, self.n_jobs = census, recipe, cache_bytes, n_jobs
        self.rng = np.random.default_rng(recipe.random_state)
        self.order = self.rng.permutation(len(census.photos))
        self.sizes = np.concatenate([sizes[mask] for sizes, mask in zip(census.sizes, census.usable, strict=True)])
        ranks = np.argsort(np.argsort(self.sizes[:, 1] / self.sizes[:, 0], kind="stable"))
        self.groups = ranks * recipe.components // len(ranks)
        split = np.split(self.groups, np.cumsum([mask.sum() for mask in census.usable]))
        self.objects = [
            Objects(photo, np.flatnonzero(mask), groups)
            for photo, mask, groups in zip(census.photos, census.usable, split, strict=False)
        ]

    def expected_seconds(self) -> float:
        """Roughly the processor time of `run`."""
        recipe, census = self.recipe, self.census
        rounds = recipe.root_rounds + recipe.part_rounds
        positives = recipe.copies * ((rounds - 1) * min(census.box_count, 600) + 2 * census.box_count)
        scans = len(census.photos) + rounds * min(len(census.photos), recipe.photos_per_round)
        area = np.mean([(photo.max_side / 640) ** 2 for photo in census.photos]) * (4 if census.extra_octave else 1)
        return float(positives * POSITIVE_SECONDS + scans * area * PHOTO_SECONDS)

    def run(self, label: str) -> Model:
        recipe = self.recipe
        held_out, seen = np.split(self.order, [min(int(recipe.held_out * len(self.order)), 500)])
        svm = self._new_svm(self._first_roots(label, self._objects(self.order)))
        for done in track(range(recipe.root_rounds), "Training roots"):
            photos = seen.take(range(done * recipe.photos_per_round, (done + 1) * recipe.photos_per_round), mode="wrap")
            self._round(svm, self._objects(seen, 500), photos, by_group=done < recipe.root_rounds // 2)

        svm = self._new_svm(add_parts(svm.model, recipe.parts, self.rng))
        # Each round's share of the photos is twice the last one's, but never less than photos_per_round.
        shares = 2.0 ** np.arange(recipe.part_rounds)
        ends = np.cumsum([0, *np.maximum(np.ceil(shares / shares.sum() * len(seen)), recipe.photos_per_round)])
        for done in track(range(recipe.part_rounds), "Training parts"):
            photos = seen.take(range(int(ends[done]), int(ends[done + 1])), mode="wrap")
            objects = self._objects(seen, 600 if done < recipe.part_rounds - 1 else None)
            self._round(svm, objects, photos, fast=len(photos) > recipe.photos_per_round)

        placed = place_on_boxes(svm.model, self._objects(self.order, 1500), 0.5, n_jobs=self.n_jobs)
        svm.model = fit_box_regression(svm.model, placed)
        slope, intercept = self._calibrate(svm.model, held_out)
        self._round(svm, self._objects(self.order), np.r_[held_out, seen[: recipe.photos_per_round]])
        used = [c for c, count in zip(svm.model.components, svm.positive_counts, strict=True) if count]
        return replace(svm.model, components=tuple(used), calibration=(slope, intercept), threshold=-intercept / slope)

    def _objects(self, photos: Ints, most: int | None = None) -> list[Objects]:
        """The objects in these photos, up to about `most` of them and to what half of the cache holds."""
        holders = [self.objects[index] for index in photos if len(self.objects[index].rows)]
        room = self.cache_bytes / 2 / (self.recipe.copies * EXAMPLE_BYTES)
        count = np.searchsorted(np.cumsum([len(own.rows) for own in holders]), min(most or room, room)) + 1
        return holders[:count]

    def _first_roots(self, label: str, objects: Sequence[Objects]) -> Model:
        components = []
        for group in range(self.recipe.components):
            root = first_root(
                objects, group, self.sizes[self.groups == group], self.recipe.mirror, self.rng, self.n_jobs
            )
            components += [root, root.mirrored()] if self.recipe.mirror else [root]
        return Model(label, tuple(components), extra_octave=self.census.extra_octave, voting=True)

    def _new_svm(self, model: Model) -> LatentSVM:
        recipe = self.recipe
        return LatentSVM(
            model,
            cost=recipe.cost,
            positive_weight=recipe.positive_weight / recipe.copies,
            cache_bytes=self.cache_bytes,
            seed=recipe.random_state,
        )

    def _round(
        self, svm: LatentSVM, objects: Sequence[Objects], photos: Ints, by_group: bool = False, fast: bool = False
    ) -> None:
        recipe = self.recipe
        placed = place_on_boxes(
            svm.model,
            objects,
            recipe.positive_overlap,
            mirror=recipe.mirror,
            copies=recipe.copies,
            by_group=by_group,
            n_jobs=self.n_jobs,
        )
        svm.set_positives(found for found, _, _ in placed)
        if sum(svm.positive_counts) < LEAST_BOXES // 2:
            raise InputError("no window fits the boxes: their photos cannot be read, or they are too small or too thin")
        if svm.negative_count:
            svm.optimise()
        mine(
            [svm],
            self.census.photos,
            dict.fromkeys(photos),
            interval=recipe.mining_interval,
            overlap=recipe.negative_overlap,
            fast=fast,
            n_jobs=self.n_jobs,
        )
        if not svm.negative_count:
            raise InputError("the boxes leave nothing of the photos to serve as negatives; give some background photos")

    def _calibrate(self, model: Model, photos: Ints) -> tuple[float, float]:
        detector = Detector([model])

        def judge(pixels: Bytes, boxes: Floats, usable: Bools) -> list[tuple[float, bool]]:
            found = detector.detect(pixels, threshold=-0.9, interval=5, n_jobs=1)
            right, counted = match_boxes(found.boxes, boxes, ~usable)
            return list(zip(found.scores[counted], right[counted], strict=True))

        chosen, masks = [self.census.photos[i] for i in photos], [self.census.usable[i] for i in photos]
        judged = track(map_photos(judge, chosen, masks, n_jobs=self.n_jobs), "Calibrating", len(photos))
        scores, right = np.array([pair for pairs in judged for pair in pairs or ()]).reshape(-1, 2).T
        return fit_calibration(scores, right > 0)
