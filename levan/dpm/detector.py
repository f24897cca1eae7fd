"""The detector that users hold."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, tee
from math import inf, isnan
from numbers import Real
from typing import Any

import numpy as np

from levan.arrays import Bytes
from levan.dpm.blocks import whole_number
from levan.dpm.detections import Detections
from levan.dpm.files import read_models, write_models
from levan.dpm.finishing import VOTER_SCORE, default_thresholds, finish, part_boxes, suppress_by_label
from levan.dpm.model import MAX_COMPONENTS, MAX_INTERVAL, Component, Model
from levan.dpm.scanning import Scanner
from levan.errors import InputError
from levan.images.loading import ImageLike, list_images, load_image, portable
from levan.jobs import thread_count, thread_map
from levan.runs.cluster import active_cluster, spread_map


@dataclass(frozen=True)
class _Options:
    threshold: float | None = None
    max_detections: int | None = None
    overlap: float | None = 0.5
    predict_boxes: bool = True
    interval: int | None = None
    min_size: float | None = None
    max_size: float | None = None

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
        if not 1 <= len(self.components) <= MAX_COMPONENTS:
            raise InputError(f"a detector must have 1 to {MAX_COMPONENTS} components, got {len(self.components)}")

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .levan file."""
        write_models(self.models, path)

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
            Look only at windows whose longer side lies between these, in pixels.
        n_jobs
            Threads; by default, the cores that the process may use. Results do not depend on it.
        """
        options = _Options(threshold, max_detections, overlap, predict_boxes, interval, min_size, max_size)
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

        def detect_one(source: ImageLike, own_threads: int) -> Detections:
            try:
                pixels = load_image(source)
            except InputError as error:
                return Detections(source=source, error=str(error))
            return self._detect(source, pixels, options, own_threads)

        def results(rest: Iterator[ImageLike]) -> Iterator[Detections]:
            first = list(islice(rest, threads))
            share = threads // max(len(first), 1)  # a short batch splits each image among the threads
            _ = self._scanners  # built once, before the threads need it
            yield from thread_map(lambda source: detect_one(source, share), chain(first, rest), threads // share)

        def cluster_results(kept: Iterator[ImageLike], sent: Iterator[ImageLike]) -> Iterator[Detections]:
            answers = spread_map(lambda source: replace(detect_one(source, 1), source=""), map(portable, sent), 1)
            for source, found in zip(kept, answers, strict=True):  # an error is told in this machine's words
                yield detect_one(source, threads) if found.error else replace(found, source=source)

        return cluster_results(*tee(images)) if active_cluster() else results(iter(images))

    @cached_property
    def _scanners(self) -> list[tuple[Scanner, list[int]]]:
        """A scanner for each kind of pyramid, and where each of its models starts in `components`."""
        starts = np.cumsum([0, *(len(model.components) for model in self.models)]).tolist()
        kinds: dict[tuple[int, int], list[int]] = {}
        for index, model in enumerate(self.models):
            kinds.setdefault((model.cell_size, model.interval), []).append(index)
        return [(Scanner([self.models[i] for i in kind]), [starts[i] for i in kind]) for kind in kinds.values()]

    @cached_property
    def _blank(self) -> Detections:
        """One row for each component, with what is the same in all of its detections."""
        pairs = [(model, component) for model in self.models for component in model.components]
        return Detections(
            labels=np.array([model.label for model, _ in pairs]),
            phrases=np.array([component.phrase or model.label for model, component in pairs]),
            parts=np.zeros((0, max(len(component.parts) for _, component in pairs), 4)),
            source="",
        )

    def _detect(self, source: ImageLike, pixels: Bytes, options: _Options, threads: int) -> Detections:
        size = pixels.shape[1], pixels.shape[0]
        columns = []
        for scanner, starts in self._scanners:
            interval = options.interval or scanner.models[0].interval
            floors = np.array([options.floor(model) for model in scanner.models], np.float32)
            placed = scanner.scan(
                pixels,
                interval,
                threshold=floors.min(),
                min_size=options.min_size or 0,
                max_size=inf if options.max_size is None else options.max_size,
                threads=threads,
            )
            for index, model in enumerate(scanner.models):
                own = placed if len(floors) == 1 else placed[(placed.models == index) & (placed.scores > floors[index])]
                found, boxes = finish(model, own, size, options.overlap, options.predict_boxes, interval)
                bars = default_thresholds(model, found, size) if options.threshold is None else options.threshold
                found, boxes = found[found.scores > bars], boxes[found.scores > bars]
                all_parts = np.full((len(found), *self._blank.parts.shape[1:]), np.nan, np.float32)
                for star in set(found.components.tolist()):
                    component, rows = model.components[star], found.components == star
                    all_parts[rows, : len(component.parts)] = part_boxes(component, found[rows])
                slope, intercept = model.calibration or (np.nan, np.nan)
                confidences = (1 + np.tanh((slope * found.scores + intercept) / 2)) / 2
                columns.append((boxes, found.scores, all_parts, found.components + starts[index], confidences))
        boxes, scores, parts, components, confidences = (
            np.concatenate(column) for column in zip(*columns, strict=True)
        )
        labels, phrases = self._blank.labels[components], self._blank.phrases[components]
        merged = Detections(
            boxes.astype(np.float32), scores, labels, phrases, parts, components, confidences, source=source
        )
        order = np.argsort(-scores, kind="stable")
        if options.overlap is not None and len(self.labels) < len(self.models):
            order = order[suppress_by_label(boxes[order], labels[order], options.overlap)]
        return replace(merged, image_size=size)[order[: options.max_detections]]


def load(source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> Detector:
    """A detector from a bundled name, a .levan file or a voc-release5 .mat file, or from a list of those."""
    sources = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        raise InputError(f"load takes a name, a path or a list of those, got {source!r}")
    return Detector([model for one in sources for model in read_models(one)])
