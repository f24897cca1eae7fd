"""The detector that users hold."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from math import inf
from typing import Any, Unpack

import numpy as np

from levan import _core
from levan.dpm.detection import batches
from levan.dpm.detection.context import Rescorer
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.groups import Found, ModelGroup, group_key
from levan.dpm.detection.interiors import with_interiors
from levan.dpm.detection.named_parts import with_named_parts
from levan.dpm.detection.options import Keywords, Options
from levan.dpm.detection.scanning import Scanner
from levan.dpm.files.storage import read_models, write_models
from levan.dpm.model import Component, Model, check_totals
from levan.errors import InputError
from levan.features.deep.encoding import noted_encodings
from levan.features.kinds import features_named
from levan.images.listing import list_images
from levan.images.loading import ImageLike, image_header, image_name, load_scaled, rereadable
from levan.parallel.cluster import active_cluster
from levan.parallel.memory import image_budget, reserve_memory
from levan.parallel.resources import usable_memory
from levan.parallel.threads import thread_count

# With `max_detections`, each model first keeps this many windows, and this many times more while they are too few.
FIRST_LIMIT, LIMIT_GROWTH = 8192, 4
# Nearly every window scores above a lower threshold, so the best few are first sought above this one.
BACKGROUND_SCORE = -1.1


class Detector:
    """One or more models that share each image's pyramid. It never changes, so threads may share it.

    A `cached` one keeps costly feature maps on disk, for photos that will be searched again.
    """

    def __init__(self, models: Sequence[Model], *, cached: bool = False) -> None:
        self.models, self._cached = tuple(models), cached
        check_totals(len(self.components), sum(component.n_weights for component in self.components))
        pairs = [(model, component) for model in self.models for component in model.components]
        self._labels = np.array([model.label for model, _ in pairs])
        self._phrases = np.array([component.phrase or model.label for model, component in pairs])
        n_models = Counter(model.label for model in self.models)
        self._has_rivals = np.array([n_models[model.label] > 1 for model, _ in pairs])
        covering = {model.label for model in self.models if not model.nesting}
        self._nests = np.array([model.label not in covering for model, _ in pairs])
        self._whole_of = {model.label: model.part_of for model in self.models if model.part_of}
        if not self.labels:
            raise InputError("a detector needs a model of a whole object, and these are all of parts")
        self._prepared: dict[tuple[bool, bool], list[ModelGroup]] = {}
        self._context: Rescorer | None = None

    def __repr__(self) -> str:
        labels = [*self.labels[:20], *["..."] * (len(self.labels) > 20)]
        return f"<Detector of {', '.join(labels)} with {len(self.components)} components>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Detector, cached=self._cached), (self.models,)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(model.label for model in self.models if not model.part_of))

    @property
    def components(self) -> tuple[Component, ...]:
        """The components of all models in order, with their read-only filters, anchors and deformation costs."""
        return tuple(component for model in self.models for component in model.components)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a .levan file. It replaces an earlier detector, and any other file only with `overwrite`."""
        write_models(self.models, path, overwrite=overwrite)

    def detect(
        self,
        image: ImageLike,
        *,
        threshold: float | None = None,
        confidence: float | None = None,
        max_detections: int | None = None,
        overlap: float | None = 0.5,
        predict_boxes: bool = True,
        interval: int | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        fast: bool = False,
        context: bool = False,
        masks: bool = False,
        n_jobs: int | None = None,
    ) -> Detections:
        """The objects in one image: a path, a PIL image or an RGB array.

        Parameters
        ----------
        threshold
            The score to exceed. -1.1 keeps nearly all recall. Each model has its own default.
        confidence
            The least confidence, from 0 to 1, in place of the default threshold. The models must be calibrated.
        max_detections
            Keep only this many of the best.
        overlap
            Drop a box when more than this share of it lies in a better one of its label. None keeps every window.
        predict_boxes
            Adjust each box from where the parts lie, if the model has learned to.
        interval
            Pyramid levels to an octave, if not the model's own. Time is in proportion.
        min_size, max_size
            Look only at windows whose longer side lies between these, in pixels. By default a model searches the
            sizes, relative to the photo, that it was trained for. A lower `min_size` reaches smaller objects.
        fast
            Score only the promising windows. It finds nearly the same objects, with scores on the same scale.
        masks
            Also find each object's pixels. A model from `learn` knows its foreground; others go by the box and colours.
        context
            Rescore each detection from its box and the best scores of all labels in the image.
        n_jobs
            Threads; by default, the cores that the process may use. Results do not depend on it.
        """
        options = Options(
            threshold=threshold,
            confidence=confidence,
            max_detections=max_detections,
            overlap=overlap,
            predict_boxes=predict_boxes,
            interval=interval,
            min_size=min_size,
            max_size=max_size,
            fast=fast,
            context=context,
            masks=masks,
        )
        return self._detect(options, image, thread_count(n_jobs))

    def detect_many(
        self,
        images: Iterable[ImageLike] | str | os.PathLike[str],
        *,
        n_jobs: int | None = None,
        **keywords: Unpack[Keywords],
    ) -> Iterator[Detections]:
        """Lazily, one result for each of `images`, or for each image in a folder. It takes the keywords of `detect`.

        An image that cannot be read, or is too large for the memory, gives an empty result whose `error` says why.
        """
        options, threads = Options(**keywords), thread_count(n_jobs)
        for model in (each for each in self.models if not each.part_of):
            options.least_score(model)  # what it refuses is no fault of an image
        if options.context:
            self._rescorer()
        if isinstance(images, str | os.PathLike):
            images = list_images(images)
        elif not isinstance(images, Iterable) or isinstance(images, bytes) or getattr(images, "ndim", 4) in (2, 3):
            raise InputError("detect_many takes several images; use detect for one")
        if active_cluster():
            return batches.on_cluster(partial(self._detect, options), iter(images), threads)
        self._groups(options.fast)  # built once, before the threads need them
        return batches.on_threads(partial(self._detect, options), iter(images), threads)

    def _groups(self, fast: bool, of_parts: bool = False) -> list[ModelGroup]:
        """They are built on first use, under no lock, which a process that forks meanwhile would leave held."""
        if (fast, of_parts) not in self._prepared:
            starts = np.cumsum([0, *(len(model.components) for model in self.models)], dtype=np.int32)
            most_parts = max(len(component.parts) for component in self.components)
            members: dict[object, list[int]] = {}
            for index, model in enumerate(self.models):
                if bool(model.part_of) == of_parts:
                    members.setdefault(group_key(model), []).append(index)
            self._prepared[fast, of_parts] = [
                ModelGroup(Scanner([self.models[i] for i in indices], fast, self._cached), starts[indices], most_parts)
                for indices in members.values()
            ]
        return self._prepared[fast, of_parts]

    def _rescorer(self) -> Rescorer:
        self._context = self._context or Rescorer(self.models)
        return self._context

    def _detect(self, options: Options, source: ImageLike, threads: int) -> Detections:
        """Waits for the memory that the image needs, and only then decodes it."""
        image = rereadable(source)
        header = image_header(image)
        needs = [group.needs(header.size, options) for group in self._groups(options.fast)]
        side, shared, each_thread = map(max, zip(*needs, strict=True))
        shared += header.decoding_bytes(int(side))
        threads = int(max(1, min(threads, (image_budget() - shared) / each_thread)))
        try:
            if shared + each_thread > usable_memory():
                raise MemoryError
            with reserve_memory(shared + threads * each_thread):
                with noted_encodings() as encodings:
                    found = self._search(source, image, header.size, options, threads)
                found = with_interiors(found, self.models, image, encodings, options.masks)
                return self._with_parts(found, image, options, threads) if self._whole_of and len(found) else found
        except MemoryError as error:
            name, (width, height) = image_name(source), header.size
            raise InputError(f"cannot search {name}: there is not enough memory for {width}x{height} pixels") from error

    def _search(
        self, source: ImageLike, image: ImageLike, size: tuple[int, int], options: Options, threads: int
    ) -> Detections:
        if options.context:
            rescorer = self._rescorer()
            for model in self.models if options.confidence is not None else ():
                options.least_score(model)  # which refuses one that is not calibrated
            return rescorer.rescore(self._search(source, image, size, rescorer.candidates(options), threads), options)
        pixels_at = cache(partial(load_scaled, image, size))
        most, groups = options.max_detections, self._groups(options.fast)
        if most and not options.fast and options.threshold is not None and options.threshold < BACKGROUND_SCORE:
            found = self._search(source, image, size, replace(options, threshold=BACKGROUND_SCORE), threads)
            if len(found) == most:
                return found
        limit = None if most is None else min(max(FIRST_LIMIT, 64 * most), sys.maxsize)
        while True:
            results = [group.detect(pixels_at, size, options, limit, threads) for group in groups]
            found = self._merged([own for own, _ in results], options.overlap, source, size)[:most]
            sure_above = max(score for _, score in results)
            if limit is None or sure_above == -inf or (len(found) == most and (found.scores >= sure_above).all()):
                return found
            limit *= LIMIT_GROWTH

    def _with_parts(self, wholes: Detections, image: ImageLike, options: Options, threads: int) -> Detections:
        """Named parts are sought at their models' own thresholds, whatever the options ask of the wholes."""
        size, usual = wholes.image_size, Options(fast=options.fast, interval=options.interval)
        pixels_at = cache(partial(load_scaled, image, size))
        groups = self._groups(options.fast, of_parts=True)
        found = [group.detect(pixels_at, size, usual, None, threads)[0] for group in groups]
        return with_named_parts(wholes, self._merged(found, usual.overlap, wholes.source, size), self._whole_of)

    def _merged(
        self, groups: Sequence[Found], overlap: float | None, source: ImageLike, size: tuple[int, int]
    ) -> Detections:
        """All groups' detections, best first. Those of a label with several models suppress each other."""
        found = Found(*map(np.concatenate, zip(*groups, strict=True)))
        order = np.argsort(-found.scores, kind="stable")
        if overlap is not None and self._has_rivals.any():
            for nests, max_covered, max_iou in (False, overlap, 1), (True, inf, overlap / (2 - overlap)):
                competes = (self._has_rivals & (self._nests == nests))[found.components[order]]
                rows = order[competes]
                labels = np.unique(self._labels[found.components[rows]], return_inverse=True)[1]
                survivors = rows[_core.nms(found.boxes[rows], max_covered, max_iou, labels)]
                order = order[~competes | np.isin(order, survivors)]
        columns = {name: column[order] for name, column in found._asdict().items()}
        labels, phrases = self._labels[columns["components"]], self._phrases[columns["components"]]
        return Detections(
            **columns, labels=labels, phrases=phrases, source=source, image_size=size, classes=self.labels
        )


def load(source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], *, features: str = "hog") -> Detector:
    """A detector from a bundled name, a .levan file or a voc-release5 .mat file, or from a list of those.

    `features`, "hog" or "deep", chooses among the bundled detectors. A file knows its own.
    """
    features_named(features)
    sources = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        raise InputError(f"load takes a name, a path or a list of those, got {source!r}")
    return Detector([model for one in sources for model in read_models(one, features)])
