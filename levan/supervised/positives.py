"""Boxed objects as positives of a HOG model: first roots from their warped boxes, then the best placement on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.detection.placements import EVERYWHERE, Placements
from levan.dpm.detection.scanning import training_scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.photos import map_photos
from levan.dpm.training.regression import fit_box_regression
from levan.dpm.training.roots import facing_away, lda_root, root_shape, thickened, thickened_sizes
from levan.dpm.training.trainer import LatentSettings, Positives, Round
from levan.errors import InputError
from levan.features.hog import HOG
from levan.runs.progress import track
from levan.supervised.crops import crops_around
from levan.supervised.training_set import FILLING, Split, TrainingSet

INTERVAL = 5
EXAMPLE_BYTES = 13_000  # with parts
# The most objects that make a first root, that an early round places, and that teach box prediction.
MOST_WARPED, MOST_FOR_ROOTS, MOST_FOR_PARTS, MOST_FOR_REGRESSION = 400, 500, 600, 1500
REGRESSION_OVERLAP = 0.5


@dataclass(frozen=True, kw_only=True)
class HogSettings(LatentSettings):
    """With the aspect groups, whether each has a mirror image, and how much a positive overlaps its box."""

    components: int
    mirror: bool = True
    positive_overlap: float = 0.7


class Objects(NamedTuple):
    """The index of a photo, some rows of its boxes, and the aspect group of each."""

    photo: int
    rows: Ints
    groups: Ints


class Placed(NamedTuple):
    """The best placement on an object, in a crop around it; the object's box in that crop; and the crop's size."""

    placement: Placements
    box: Floats
    size: tuple[int, int]


class BoxedPositives(Positives):
    """A positive overlaps a usable box. Their examples stay within `cache_bytes`."""

    def __init__(
        self, data: TrainingSet, split: Split, settings: HogSettings, cache_bytes: float, n_jobs: int | None
    ) -> None:
        self.data, self.split, self.settings, self.n_jobs = data, split, settings, n_jobs
        self._room = cache_bytes / (settings.copies * EXAMPLE_BYTES)
        self._max_aspect = settings.max_aspect or inf
        sizes = np.concatenate([sizes[mask] for sizes, mask in zip(data.box_sizes(), data.usable, strict=True)])
        self._sizes = thickened_sizes(sizes, self._max_aspect)
        aspect_ranks = np.argsort(np.argsort(sizes[:, 1] / sizes[:, 0], kind="stable"))
        self._groups = aspect_ranks * settings.components // len(sizes)
        groups_by_photo = np.split(self._groups, np.cumsum([mask.sum() for mask in data.usable])[:-1])
        self._objects = [
            Objects(photo, np.flatnonzero(mask), groups)
            for photo, (mask, groups) in enumerate(zip(data.usable, groups_by_photo, strict=True))
        ]

    def first_model(self, extra_octave: bool, rng: np.random.Generator) -> Model:
        """A root for each aspect group."""
        components = []
        for group in range(self.settings.components):
            root = self._first_root(group, rng)
            components += [root, root.mirrored()] if self.settings.mirror else [root]
        return Model(self.data.label, tuple(components), extra_octave=extra_octave, voting=True)

    def place(self, model: Model, round_: Round) -> Iterator[tuple[int, Placements]]:
        if round_.stage == "roots":
            objects = self._objects_in(self.split.seen, MOST_FOR_ROOTS)
        elif round_.stage == "parts":
            objects = self._objects_in(self.split.seen, MOST_FOR_PARTS if round_.number < round_.count - 1 else inf)
        else:
            objects = self._objects_in(self.split.order)
        by_group = round_.stage == "roots" and round_.number < round_.count // 2
        placed = self._place(model, objects, self.settings.positive_overlap, self.settings.copies, by_group)
        return ((photo, each.placement) for photo, each in placed)

    def refine(self, model: Model) -> Model:
        objects = self._objects_in(self.split.order, MOST_FOR_REGRESSION)
        # Thin objects owe their whole box to the prediction, which a few of them alone would not teach.
        placed = self._place(
            model, objects, REGRESSION_OVERLAP, self.settings.copies if self.settings.max_aspect else 1
        )
        return fit_box_regression(model, (each for _, each in placed))

    def _objects_in(self, photos: Ints, most: float = inf) -> list[Objects]:
        """The objects in these photos, up to about `most` of them and to what there is room for."""
        holders = [self._objects[index] for index in photos if len(self._objects[index].rows)]
        totals = np.cumsum([len(objects.rows) for objects in holders])
        return holders[: np.searchsorted(totals, min(most, self._room)) + 1]

    def _first_root(self, group: int, rng: np.random.Generator) -> Component:
        """The whitened mean of one aspect group. If it will be mirrored, all its objects are made to face one way."""
        shape, max_aspect = root_shape(self._sizes[self._groups == group]), self._max_aspect

        def warp(pixels: Bytes, boxes: Floats, rows: Ints) -> list[Floats]:
            return list(HOG.windows(pixels, thickened(boxes[rows], max_aspect, _size(pixels)), shape))

        holders = [objects for objects in self._objects_in(self.split.order) if group in objects.groups]
        chosen = [holders[index] for index in rng.permutation(len(holders))[:MOST_WARPED]]
        photos = [self.data.photos[objects.photo] for objects in chosen]
        warped = map_photos(warp, photos, [each.rows[each.groups == group] for each in chosen], n_jobs=self.n_jobs)
        features = np.array([one for some in warped for one in some or ()][: 2 * MOST_WARPED])
        if not len(features):
            raise InputError("too few of the photos with boxes can be read")
        if self.settings.mirror:
            away = facing_away(features - HOG.mirror(features), rng)
            features[away] = HOG.mirror(features[away])
        return lda_root(features)

    def _place(
        self, model: Model, objects: Sequence[Objects], overlap: float, copies: int = 1, by_group: bool = False
    ) -> Iterator[tuple[int, Placed]]:
        """The best placement that overlaps each object enough, in each of `copies` crops, after its photo's index.

        `by_group` keeps an object to its own group's components.
        """
        scanner, group_of = training_scanner([model]), model.mirror_pairs
        mirror, max_aspect = self.settings.mirror, self._max_aspect

        def search(pixels: Bytes, boxes: Floats, wanted: Objects) -> list[Placed]:
            results = []
            for row, group in zip(wanted.rows, wanted.groups, strict=True):
                for crop, box in crops_around(pixels, boxes[row], mirror, copies, max_aspect):
                    size = _size(crop)
                    # An object that fills the photo would otherwise be matched by any huge window, once that is cut.
                    fills = np.prod(box[2:] - box[:2]) >= FILLING * np.prod(_size(pixels))
                    found = scanner.scan(
                        crop,
                        INTERVAL,
                        latent=True,
                        boxes=thickened(box[None], max_aspect, size),
                        overlap=overlap,
                        frame=EVERYWHERE if fills else (0, 0, *size),
                        features=True,
                    )
                    best = found[group_of[found.components] == group][:1] if by_group else found[:1]
                    if len(best):
                        results.append(Placed(best, box, size))
            return results

        placed = map_photos(search, [self.data.photos[each.photo] for each in objects], objects, n_jobs=self.n_jobs)
        for each, results in zip(track(objects, "Placing positives"), placed, strict=True):
            yield from ((each.photo, result) for result in results or ())


def _size(pixels: Bytes) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]
