"""The detector that users hold."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, tee
from math import inf, isnan
from numbers import Real
from typing import Any

import numpy as np

from levan import _core
from levan.arrays import Bytes, Ints
from levan.checks import whole_number
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.postprocessing import VOTER_SCORE, Finisher
from levan.dpm.detection.scanning import Scanner
from levan.dpm.detection.sizes import scan_sizes
from levan.dpm.files.storage import read_models, write_models
from levan.dpm.model import MAX_INTERVAL, Component, Model, check_totals
from levan.errors import InputError
from levan.images.listing import list_images
from levan.images.loading import ImageLike, load_image, portable
from levan.parallel.cluster import active_cluster, spread_map
from levan.parallel.semaphore import WeightedSemaphore
from levan.parallel.threads import thread_count, thread_map

# A fast scan is never given a higher threshold than this, so that raising the user's only shortens the same list.
FAST_FLOOR = -1.0
# Each thread needs memory in proportion to its image, so large images get fewer threads.
PIXELS_AT_ONCE = 100_000_000


@dataclass(frozen=True)
class _Options:
    threshold: float | None = None
    max_detections: int | None = None
    overlap: float | None = 0.5
    predict_boxes: bool = True
    interval: int | None = None
    min_size: float | None = None
    max_size: float | None = None
    fast: bool = False

    def __post_init__(self) -> None:
        bounds = {
            "threshold": (-inf, inf),
            "overlap": (0, 1),
            "min_size": (0, inf),
            "max_size": (self.min_size or 0, inf),
        }
        for name, (least, most) in bounds.items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Real) or isnan(value) or not least <= float(value) <= most):
                raise InputError(f"{name} must be a number from {least} to {most}, got {value!r}")
        if self.threshold is not None and abs(float(self.threshold)) > 1e38:  # scores are float32
            object.__setattr__(self, "threshold", inf if self.threshold > 0 else -inf)
        if not isinstance(self.fast, bool | np.bool_):
            raise InputError(f"fast must be True or False, got {self.fast!r}")
        if self.max_detections is not None:
            whole_number("max_detections", self.max_detections, 0, sys.maxsize)
        if self.interval is not None:
            whole_number("interval", self.interval, 1, MAX_INTERVAL)

    def floor(self, model: Model) -> float:
        """The score below which a window has no effect on the result."""
        threshold = model.threshold if self.threshold is None else self.threshold
        return min(threshold, VOTER_SCORE) if model.voting and self.overlap is not None else threshold


class Detector:
    """One or more models that share each image's pyramid. It never changes, so threads may share it."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = tuple(models)
        check_totals(len(self.components), sum(component.n_weights for component in self.components))
        pairs = [(model, component) for model in self.models for component in model.components]
        self._labels = np.array([model.label for model, _ in pairs])
        self._phrases = np.array([component.phrase or model.label for model, component in pairs])
        self._most_parts = max(len(component.parts) for _, component in pairs)
        self._prepared: dict[bool, list[tuple[Scanner, Finisher, Ints]]] = {}

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.labels)} with {len(self.components)} components>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self.models,)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(model.label for model in self.models))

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
        max_detections: int | None = None,
        overlap: float | None = 0.5,
        predict_boxes: bool = True,
        interval: int | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        fast: bool = False,
        n_jobs: int | None = None,
    ) -> Detections:
        """The objects in one image: a path, a PIL image or an RGB array.

        Parameters
        ----------
        threshold
            The score to exceed. -1.1 keeps nearly all recall. Each model has its own default, which rises for windows
            that are tiny in a large photo.
        max_detections
            Keep only this many of the best.
        overlap
            Drop a box when more than this share of it lies in a better one of its label. None keeps every window.
        predict_boxes
            Adjust each box from where the parts lie, if the model has learned to.
        interval
            Pyramid levels to an octave, if not the model's own. Time is in proportion.
        min_size, max_size
            Look only at windows whose longer side lies between these, in pixels. A `min_size` below the model's
            smallest window enlarges the image, up to four times.
        fast
            Score only the promising windows. It finds nearly the same objects, with scores on the same scale.
        n_jobs
            Threads; by default, the cores that the process may use. Results do not depend on it.
        """
        options = _Options(threshold, max_detections, overlap, predict_boxes, interval, min_size, max_size, fast)
        return self._detect(image, load_image(image), options, thread_count(n_jobs))

    def detect_many(
        self, images: Iterable[ImageLike] | str | os.PathLike[str], *, n_jobs: int | None = None, **keywords: Any
    ) -> Iterator[Detections]:
        """Lazily, one result for each of `images`, or for each image in a folder. It takes the keywords of `detect`.

        An image that cannot be read gives an empty result whose `error` says why.
        """
        options, threads = _Options(**keywords), thread_count(n_jobs)
        if isinstance(images, str | os.PathLike):
            images = list_images(images)
        elif not isinstance(images, Iterable) or isinstance(images, bytes) or getattr(images, "ndim", 4) in (2, 3):
            raise InputError("detect_many takes several images; use detect for one")

        def detect_one(source: ImageLike, own_threads: int, allowance: WeightedSemaphore | None = None) -> Detections:
            try:
                pixels = load_image(source)
            except InputError as error:
                return Detections(source=source, error=str(error))
            with allowance.hold(pixels[..., 0].size * own_threads) if allowance else nullcontext():
                return self._detect(source, pixels, options, own_threads)

        def results(rest: Iterator[ImageLike]) -> Iterator[Detections]:
            first = list(islice(rest, threads))
            share = threads // max(len(first), 1)  # a short batch splits each image among the threads
            self._scanners(options.fast)  # built once, before the threads need it
            detect = partial(detect_one, own_threads=share, allowance=WeightedSemaphore(PIXELS_AT_ONCE))
            yield from thread_map(detect, chain(first, rest), threads // share)

        def cluster_results(kept: Iterator[ImageLike], sent: Iterator[ImageLike]) -> Iterator[Detections]:
            answers = spread_map(lambda source: replace(detect_one(source, 1), source=""), map(portable, sent), 1)
            for source, found in zip(kept, answers, strict=True):  # an error is told in this machine's words
                yield detect_one(source, threads) if found.error else replace(found, source=source)

        return cluster_results(*tee(images)) if active_cluster() else results(iter(images))

    def _scanners(self, fast: bool) -> list[tuple[Scanner, Finisher, Ints]]:
        """A scanner and a finisher for each kind of pyramid, and where each of its models starts in `components`.

        They are built on first use, under no lock: a process that forks meanwhile would leave its child locked out.
        """
        if fast not in self._prepared:
            starts = np.cumsum([0, *(len(model.components) for model in self.models)], dtype=np.int32)
            kinds: dict[tuple[Any, ...], list[int]] = {}
            for index, model in enumerate(self.models):
                kinds.setdefault((model.features.key, model.cell_size, model.interval), []).append(index)
            groups = [([self.models[i] for i in kind], starts[kind]) for kind in kinds.values()]
            self._prepared[fast] = [(Scanner(models, fast), Finisher(models), own) for models, own in groups]
        return self._prepared[fast]

    def _detect(self, source: ImageLike, pixels: Bytes, options: _Options, threads: int) -> Detections:
        size = pixels.shape[1], pixels.shape[0]
        sizes = options.min_size or 0, inf if options.max_size is None else options.max_size
        threads = min(threads, max(PIXELS_AT_ONCE // (size[0] * size[1]), 1))
        columns = []
        for scanner, finisher, starts in self._scanners(options.fast):
            interval = options.interval or scanner.models[0].interval
            floors = np.array([options.floor(model) for model in scanner.models], np.float32)
            lowest = min(floors.min(), FAST_FLOOR if options.fast else inf)
            placed = scan_sizes(scanner, pixels, interval, lowest, *sizes, threads)
            placed = placed[placed.scores > floors[placed.models]]
            found, boxes = finisher.finish(placed, size, options.overlap, options.predict_boxes, interval)
            bars = finisher.default_thresholds(found, size) if options.threshold is None else options.threshold
            found, boxes = found[found.scores > bars], boxes[found.scores > bars]
            parts = np.full((len(found), self._most_parts, 4), np.nan, np.float32)
            parts[:, : found.shifts.shape[1]] = finisher.geometry.part_boxes(found)
            components = starts[found.models] + found.components
            columns.append((boxes, found.scores, parts, components, finisher.confidences(found)))
        boxes, scores, parts, components, confidences = (
            np.concatenate(column) for column in zip(*columns, strict=True)
        )
        labels, phrases = self._labels[components], self._phrases[components]
        merged = Detections(
            boxes.astype(np.float32), scores, labels, phrases, parts, components, confidences, source=source
        )
        order = np.argsort(-scores, kind="stable")
        if options.overlap is not None and len(self.labels) < len(self.models):
            rivals = np.unique(labels[order], return_inverse=True)[1]  # whichever model found them
            order = order[_core.suppress(boxes[order], options.overlap, 1, rivals)]
        return replace(merged, image_size=size)[order[: options.max_detections]]


def load(source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> Detector:
    """A detector from a bundled name, a .levan file or a voc-release5 .mat file, or from a list of those."""
    sources = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        raise InputError(f"load takes a name, a path or a list of those, got {source!r}")
    return Detector([model for one in sources for model in read_models(one)])
