"""Training deep models with boxes. The photos pass through the network once, for all labels."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, prod

import numpy as np

from levan.arrays import Bools, Bytes, Floats, Ints
from levan.dpm.model import Model
from levan.dpm.training.calibration import Outcomes, judge_photos
from levan.dpm.training.deep.fitting import fit_model, photo_side, scene_weights
from levan.dpm.training.deep.scenes import DeepSettings, Scene
from levan.dpm.training.photos import Photo, map_photos
from levan.errors import InputError
from levan.features.deep.encoding import DEPTH, USUAL_SIDE, WIDEST_SHAPE, Encoding, encode, encoded_shape
from levan.features.deep.generic import generic_scenes
from levan.features.network import PASS_BYTES, Network
from levan.images.boxes import areas
from levan.parallel.threads import thread_count, thread_map
from levan.runs.progress import track
from levan.supervised.generic import unlike_the_objects
from levan.supervised.options import Options, Trained
from levan.supervised.training_set import MOST_VALIDATED, TrainingSet

logger = logging.getLogger(__name__)

# The side is a whole multiple of the usual one. It rises if these quantiles of the objects' sizes, in cells, are below
# the least, and then until they reach the wanted ones.
SIZE_QUANTILES, LEAST_SIZES, WANTED_SIZES, MOST_ZOOM = (0.25, 0.5), (1.5, 3.0), (2.0, 4.0), 3
LEAST_AREA = 0.25  # in cells
BORDER = 0.8  # of a photo that is cut to its object
# One model is fitted to at most this many cells, of which this share may be in photos that do not show the label.
MOST_CELLS, NEGATIVE_SHARE, HARD_SHARE = 600_000, 0.35, 2 / 3
# With fewer photos that lack the label, the rest are chosen among so many generic ones.
LEAST_NEGATIVES, GENERIC_PHOTOS = 60, 150
FOLDS = 3
# Memory: the share for encodings, and what a fit takes in any case and for each cell.
STORE_SHARE, FIT_BYTES, CELL_BYTES = 0.4, 4e8, 580


class DeepRecipe:
    """Trains the labels of one set of photos, at the one resolution that suits their `sets` together."""

    def __init__(self, sets: Iterable[TrainingSet], options: Options) -> None:
        if options.components not in (None, 1):
            raise InputError("a deep model has one component for all shapes; components is a setting of HOG models")
        Network().load()
        self._options = options
        self._settings = DeepSettings(side=choose_side(sets), mirror=options.mirror, random_state=options.random_state)
        self._store: _Encodings | None = None
        self._generic = generic_scenes(GENERIC_PHOTOS)

    def __call__(self, data: TrainingSet) -> Trained:
        data = _sized(data, self._settings.side).with_borders(BORDER)
        data.report()
        spare = self._options.spare_bytes
        if self._store is None or self._store.borders != [photo.border for photo in data.photos]:
            self._store = _Encodings(data.photos, self._settings.side, STORE_SHARE * spare, self._options.n_jobs)
        if not (readable := self._store.is_readable).all():
            why = "in an image that cannot be decoded"
            data = data.without([np.full(len(own), not ok) for own, ok in zip(data.usable, readable, strict=True)], why)
            data.report()

        order = np.random.default_rng(self._options.random_state).permutation(np.flatnonzero(readable))
        has_objects = np.array([usable.any() for usable in data.usable])
        folds = [fold for fold in _folds(order, data) if has_objects[np.setdiff1d(order, fold)].any()]
        room = (1 - STORE_SHARE) * spare
        cells = min(MOST_CELLS, max(room - FIT_BYTES, 0) / CELL_BYTES + MOST_CELLS / 10)
        fit = partial(self._fit, data, self._store, cells)
        at_once = room // (FIT_BYTES + CELL_BYTES * min(cells, self._store.cells.sum()))
        threads = int(max(min(thread_count(self._options.n_jobs), at_once), 1))
        model, *trials = thread_map(fit, [order, *(order[~np.isin(order, fold)] for fold in folds)], threads)
        held_out = Outcomes.joined(
            judge_photos(trial, data.photos, fold, self._options.n_jobs)
            for trial, fold in zip(trials, folds, strict=True)
        )
        return Trained(model, data, self._settings, held_out)

    def _fit(self, data: TrainingSet, store: "_Encodings", most_cells: float, photos: Ints) -> Model:
        """A model from as many of these photos as fit: those with objects, and of the rest the most similar ones."""
        has_objects = np.array([data.usable[index].any() for index in photos])
        holders, others = photos[has_objects], photos[~has_objects]
        weights = scene_weights(store.summaries[photos], has_objects)
        negative_cells = min(store.cells[others].sum(), NEGATIVE_SHARE * most_cells)
        by_likeness = others[np.argsort(-store.summaries[others] @ weights[:-1], kind="stable")]
        hard = store.first_cells(by_likeness, HARD_SHARE * negative_cells)
        easy = store.first_cells(others[~np.isin(others, hard)], (1 - HARD_SHARE) * negative_cells)
        chosen = np.r_[store.first_cells(holders, most_cells - negative_cells), hard, easy]
        scenes = [_scene(data, index, store[index]) for index in chosen]
        if len(others) < LEAST_NEGATIVES:
            scenes += unlike_the_objects(self._generic, scenes)[: LEAST_NEGATIVES - len(others)]
        return fit_model(scenes, data.label, self._settings, scene=weights, cache_bytes=FIT_BYTES / 3)


def choose_side(sets: Iterable[TrainingSet]) -> int:
    """The longer side, in pixels, at which the network must see the photos to tell their objects apart."""
    usable_areas = [
        own[usable] for data in sets for own, usable in zip(_cell_areas(data, USUAL_SIDE), data.usable, strict=True)
    ]
    sizes = np.sqrt(np.concatenate([np.zeros(0), *usable_areas]))
    if not len(sizes) or ((quantiles := np.quantile(sizes, SIZE_QUANTILES)) >= LEAST_SIZES).all():
        return USUAL_SIDE
    return USUAL_SIDE * min(ceil((WANTED_SIZES / quantiles).max()), MOST_ZOOM)


class _Encodings:
    """Each photo's encoding. Those that do not fit in `most_bytes` are read from the cache again when needed."""

    def __init__(self, photos: Sequence[Photo], side: int, most_bytes: float, n_jobs: int | None) -> None:
        self._photos, self._encode = photos, partial(_cached_encoding, side)
        self.borders = [photo.border for photo in photos]
        self._kept: dict[int, Encoding] = {}
        self.summaries, self.cells = np.zeros((len(photos), DEPTH), np.int8), np.zeros(len(photos), int)
        encodings = map_photos(self._encode, photos, n_jobs=thread_count(n_jobs, bytes_each=PASS_BYTES))
        for index, encoding in enumerate(track(encodings, "Computing deep features", len(photos))):
            if encoding:
                self.summaries[index], self.cells[index] = encoding.summary, prod(encoding.codes.shape[:2])
                if (most_bytes := most_bytes - encoding.codes.nbytes) >= 0:
                    self._kept[index] = encoding

    @property
    def is_readable(self) -> Bools:
        return self.cells > 0

    def __getitem__(self, index: int) -> Encoding:
        if index in self._kept:
            return self._kept[index]
        if not (opened := self._photos[index].open()):
            raise InputError("a photo was changed or removed during training")
        return self._encode(*opened)

    def first_cells(self, photos: Ints, count: float) -> Ints:
        """The first of these photos that have this many cells together."""
        return photos[: np.searchsorted(np.cumsum(self.cells[photos]), count) + 1]


def _cached_encoding(side: int, pixels: Bytes, boxes: Floats) -> Encoding:
    return encode(pixels, side, cached=True)


def _sized(data: TrainingSet, side: int) -> TrainingSet:
    """The set with its photos at the size at which a detector searches them, less the boxes that are then too small."""
    photos = [
        replace(photo, max_side=round(photo_side(side) * max(max(size) / (WIDEST_SHAPE * min(size)), 1)))
        for photo, size in zip(data.photos, data.image_sizes, strict=True)
    ]
    is_tiny = [own < LEAST_AREA for own in _cell_areas(data, side)]
    return replace(data, photos=photos).without(is_tiny, "too small a share of the photo")


def _cell_areas(data: TrainingSet, side: int) -> list[Floats]:
    return [
        areas(photo.boxes) * prod(encoded_shape(size, side)) / prod(size) if len(photo.boxes) else np.zeros(0)
        for photo, size in zip(data.photos, data.image_sizes, strict=True)
    ]


def _scene(data: TrainingSet, index: int, encoding: Encoding) -> Scene:
    photo, usable = data.photos[index], data.usable[index]
    border = photo.border * max(size := data.image_sizes[index])
    boxes = (photo.boxes + border) * np.tile(encoding.codes.shape[1::-1] / np.add(size, 2 * border), 2)
    is_crowd = np.zeros(len(boxes), bool) if photo.is_crowd is None else photo.is_crowd
    return Scene(encoding, boxes[usable], ignored=boxes[~usable & ~is_crowd], crowds=boxes[is_crowd])


def _folds(order: Ints, data: TrainingSet) -> list[Ints]:
    """The photos that are held out in turn: thirds of a small set, and of a large one a single sample."""
    if len(order) > MOST_VALIDATED * FOLDS / 2:
        return [order[: min(data.enough_to_validate(order), len(order) // 2)]]
    return [fold for fold in np.array_split(order, FOLDS) if len(fold)]
