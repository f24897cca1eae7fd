"""Detection with models that share their feature maps: scanning at each scale, then post-processing."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.detection import sizes
from levan.dpm.detection.options import Options
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.postprocessing import VOTER_SCORE, PostProcessor
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Model
from levan.features.network import PASS_BYTES

# What a scan takes for each pixel of the image at its finest root level: once, and in each thread.
SHARED_PIXEL_BYTES, THREAD_PIXEL_BYTES = 6, 12


class Found(NamedTuple):
    """Columns of `Detections`, in pixels of the whole photo."""

    boxes: Floats
    scores: Floats
    parts: Floats
    components: Ints
    confidences: Floats


class ModelGroup:
    """Models with the same `group_key`. `starts` says where each begins among the detector's components."""

    def __init__(self, scanner: Scanner, starts: Ints, most_parts: int) -> None:
        self.models = models = scanner.models
        self._starts, self._most_parts = starts, most_parts
        self._scanner, self._post = scanner, PostProcessor(models)
        self._voting = np.array([model.voting for model in models])
        self._finest_cells = np.array([model.finest_cell for model in models])
        # Most photos show nothing, and the steps after a fast scan would then take a tenth as long again.
        empty = np.zeros(0, np.float32)
        self._nothing = Found(empty.reshape(0, 4), empty, empty.reshape(0, most_parts, 4), starts[:0], empty)

    def needs(self, size: tuple[int, int], options: Options) -> tuple[float, float, float]:
        """For a photo of this size: the longest side to search, and about the bytes taken once and in each thread."""
        usual, finer = self._scales(size, options)
        scale = max([usual, *finer])
        pixels = size[0] * size[1] * scale**2
        levels = 4 if any(model.extra_octave for model in self.models) else 1
        network = 0 if sizes.has_pyramid(self.models[0]) else PASS_BYTES
        return (
            sizes.scaled_side(size, scale),
            SHARED_PIXEL_BYTES * pixels + network,
            THREAD_PIXEL_BYTES * pixels * levels,
        )

    def detect(
        self,
        pixels_at: Callable[[int], Bytes],
        size: tuple[int, int],
        options: Options,
        limit: int | None,
        threads: int,
    ) -> tuple[Found, float]:
        """The detections in a photo, and the score below which some may be missing because of `limit`.

        `pixels_at` gives the photo with a longer side of so many pixels. Each model keeps `limit` windows of a scan.
        """
        interval = options.interval or self.models[0].interval
        targets = np.array([options.least_score(model) for model in self.models], np.float32)
        votes = self._voting & (options.overlap is not None)
        floors = np.where(votes, np.minimum(targets, VOTER_SCORE), targets)
        min_size, max_size = options.min_size or 0, inf if options.max_size is None else options.max_size
        last_scores = np.full(len(self.models), -inf)  # of the models that reached the limit

        def scan(scale: float, floors: Floats, max_size: float) -> tuple[Placements, tuple[int, int]]:
            pixels = pixels_at(sizes.scaled_side(size, scale))
            placed = self._scanner.scan(
                pixels,
                interval,
                threshold=floors,
                target=np.maximum(targets, floors),
                limit=limit,
                min_size=min_size * scale,
                max_size=max_size * scale,
                threads=threads,
            )
            if limit is not None:
                for model in np.flatnonzero(np.bincount(placed.models) >= limit):
                    last_scores[model] = max(last_scores[model], placed.scores[placed.models == model][-1])
            return placed, (pixels.shape[1], pixels.shape[0])

        usual, finer = self._scales(size, options)
        placed, frame = scan(usual, floors, max_size)
        for scale, indices in finer.items():
            own_floors = np.full_like(floors, inf)
            own_floors[indices] = floors[indices]
            largest = max(sizes.largest_finest_window(self.models[index]) for index in indices) / usual
            small, small_frame = scan(scale, own_floors, min(max_size, largest))
            placed = self._with_finer(placed, small, usual / scale, np.divide(frame, small_frame))

        sure_above = -inf
        if limit is not None:
            lacks_voters = (votes & (last_scores > VOTER_SCORE)).any()
            sure_above = inf if lacks_voters else last_scores.max()
        if len(placed):
            placed, boxes = self._post.finish(placed, frame, options.overlap, options.predict_boxes, interval)
            if (placed.scores > targets[placed.models]).any():
                return self._accepted(placed, boxes, frame, size, options), sure_above
        return self._nothing, sure_above

    def _scales(self, size: tuple[int, int], options: Options) -> tuple[float, dict[float, list[int]]]:
        """The usual scale, and each finer one with the models that need it."""
        finer: dict[float, list[int]] = {}
        for index, model in enumerate(self.models if options.min_size else ()):
            if scale := sizes.finer_scale(model, size, options.min_size, options.interval or model.interval):
                finer.setdefault(scale, []).append(index)
        return sizes.usual_scale(self.models[0], size, options.min_size), finer

    def _with_finer(self, placed: Placements, small: Placements, ratio: float, stretch: Floats) -> Placements:
        """Adds the placements of a finer scan that lie on levels which the first one lacks."""
        small = replace(small, cells=small.cells * ratio, windows=small.windows * np.tile(stretch, 2))
        small = small[small.cells < self._finest_cells[small.models] * 0.999]
        both = Placements(*map(np.concatenate, zip(vars(placed).values(), vars(small).values(), strict=True)))
        return both[np.argsort(-both.scores, kind="stable")]

    def _accepted(
        self, placed: Placements, boxes: Floats, frame: tuple[int, int], size: tuple[int, int], options: Options
    ) -> Found:
        """Those that pass the threshold and the confidence, enlarged from the `frame` that was searched to `size`."""
        if options.uses_default_threshold:
            kept = placed.scores > self._post.default_thresholds(placed, frame)
        else:
            kept = placed.scores > (-inf if options.threshold is None else options.threshold)
        confidences = self._post.confidences(placed, frame)
        if options.confidence is not None:
            kept &= confidences >= options.confidence
        placed, stretch = placed[kept], np.array([size[0] / frame[0], size[1] / frame[1]] * 2)
        parts = (self._post.part_boxes(placed, self._most_parts) * stretch).astype(np.float32)
        components = self._starts[placed.models] + placed.components
        return Found((boxes[kept] * stretch).astype(np.float32), placed.scores, parts, components, confidences[kept])


def group_key(model: Model) -> tuple[object, ...]:
    """Models with equal keys search the same feature maps."""
    return model.features.key, model.cell_size, model.interval, model.photo_side
