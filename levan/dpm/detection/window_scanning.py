"""Scans deep features: one pass of the network, then each model's head, and windows of every width and height."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, inf, log2, prod
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from levan import _core
from levan.arrays import Bytes, Floats
from levan.dpm.detection.placements import Placements, Query
from levan.dpm.model import Model
from levan.features.deep.channels import MAP_CHANNELS, Deep, Head, head_inputs, shape_features, window_features
from levan.features.deep.encoding import encode, encoded_shape

# The sides of windows, in cells.
SHORTEST_SIDE, SIDES_AN_OCTAVE = 1.0, 3
# An object of fewer cells is seldom found, so a smaller `min_size` adds a finer map, of a limited number of cells.
RELIABLE_SIDE, MOST_FINE_CELLS = 2.5, 20_000
# A fast scan passes over a model whose head gives less than this probability to every second cell of every second row.
FAST_LEAST_PROBABILITY = 0.1
WINDOWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class MappedImage:
    """Stands for an image in a scan with one model, by that model's channel map. A cell counts as a pixel."""

    values: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


class WindowEngine:
    """A `fast` one merges plain patches, and passes over the models that see no sign of their object."""

    def __init__(self, models: Sequence[Model], fast: bool) -> None:
        self._filters = [_Filter(model) for model in models]
        self._side, self._fast = self._filters[0].features.side, fast

    def scan(self, image: Bytes | MappedImage, query: Query, threads: int) -> Placements:
        if isinstance(image, MappedImage):
            return self._filters[0].scan(_Level(image.values, (1, 1)), query, 0)
        found = []
        for zoom, models in self._zooms(image.shape, query):
            encoding = encode(image, self._side * zoom, threads, query.cached, self._fast)
            inputs = head_inputs(encoding.codes)
            cell = image.shape[1] / inputs.shape[1], image.shape[0] / inputs.shape[0]
            longest = 2 * RELIABLE_SIDE * zoom if zoom > 1 else inf  # larger objects are left to the usual map
            sample = np.ascontiguousarray(inputs[::2, ::2]) if self._fast else None
            for index in models:
                head = self._filters[index].head
                if sample is not None and not head.sees_object(sample, FAST_LEAST_PROBABILITY):
                    continue
                level = _Level(head.channel_map(inputs), cell, head.scene_score(encoding), longest)
                found.append(self._filters[index].scan(level, query, index))
        return _best(found, query.limit) if found else unscored_placements(np.zeros((0, 4)), np.zeros((0, 0)))

    def _zooms(self, shape: tuple[int, ...], query: Query) -> Iterator[tuple[float, list[int]]]:
        """Each resolution to scan at, relative to the usual one, and the models to scan with."""
        yield 1, list(range(len(self._filters)))
        grid = encoded_shape(shape, self._side)
        reliable_size, most = RELIABLE_SIDE * max(shape[:2]) / max(grid), (MOST_FINE_CELLS / prod(grid)) ** 0.5
        wanted = [min(ceil(reliable_size / size), most) if size > 1e-6 else 1 for size in query.bounds[:, 2]]
        for zoom in sorted({zoom for zoom in wanted if zoom > 1}):
            yield zoom, [index for index, own in enumerate(wanted) if own == zoom]


@dataclass(frozen=True, eq=False)
class _Level:
    """A channel map, the pixels to its cell's width and height, and the longest side of its windows in cells."""

    values: Floats
    cell: tuple[float, float]
    scene_score: float = 0
    longest: float = inf


class _Filter:
    """One model, laid out for scanning."""

    def __init__(self, model: Model) -> None:
        (component,) = model.components
        self.features = cast(Deep, model.features)
        self.head = Head(self.features)
        self._weights = np.ascontiguousarray(component.root[..., :MAP_CHANNELS])
        self._shape_weights = component.root[..., MAP_CHANNELS:].sum(axis=(0, 1))
        self._bias, self._box_filters = component.bias[0], component.box_filters

    def scan(self, level: _Level, query: Query, index: int) -> Placements:
        scanner, shapes = _windows_on(*level.values.shape[:2], level.longest)
        biases = np.einsum("hwk,k->hw", shapes, self._shape_weights) + (self._bias + level.scene_score)
        columns = scanner.scan(level.values, self._weights, biases, level.cell, query.native(), index)
        windows = columns["windows"] / (level.cell * 2)

        def features(rows: slice) -> Floats:
            return window_features(level.values, windows[rows])

        if query.features:
            columns["features"] = self.features.examples(features(slice(None)))
        return Placements(**columns, offsets=self._offsets(features, len(windows)))

    def _offsets(self, features: Callable[[slice], Floats], count: int) -> Floats:
        offsets = np.zeros((count, 4), np.float32)
        if self._box_filters is not None:
            for start in range(0, count, WINDOWS_AT_ONCE):
                some = features(rows := slice(start, start + WINDOWS_AT_ONCE))
                products = np.einsum("nk,ek->ne", some.reshape(len(some), -1), self._box_filters[:, :-1])
                offsets[rows] = products + self._box_filters[:, -1]
        return offsets


@lru_cache(maxsize=128)
def _windows_on(rows: int, columns: int, longest: float) -> tuple[_core.WindowScanner, Floats]:
    """The scanner of maps of this shape, and the shape features of its windows, as (heights, widths, 4)."""
    heights, widths = (_sides(min(cells, longest)) for cells in (rows, columns))
    shapes = shape_features(widths[None], heights[:, None])
    return _core.WindowScanner(rows, columns, heights.tolist(), widths.tolist()), shapes


def _sides(longest: float) -> Floats:
    steps = np.arange(ceil(log2(longest / SHORTEST_SIDE) * SIDES_AN_OCTAVE) + 1)
    return np.asarray(np.minimum(SHORTEST_SIDE * 2 ** (steps / SIDES_AN_OCTAVE), longest))


def unscored_placements(windows: Floats, features: NDArray[Any]) -> Placements:
    """The placements of a scanner's first model on these windows, which are in cells."""
    zeros = np.zeros(len(windows), np.int32)
    return Placements(
        scores=zeros.astype(np.float32),
        models=zeros,
        components=zeros,
        places=np.zeros((len(windows), 4), np.int32),
        cells=np.ones(len(windows)),
        windows=windows,
        shifts=np.zeros((len(windows), 0, 2), np.int8),
        features=features,
        offsets=np.zeros((len(windows), 4), np.float32),
    )


def _best(parts: Sequence[Placements], limit: int) -> Placements:
    """All the placements, best first, and of each model at most `limit`."""
    found = Placements(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    found = found[np.argsort(-found.scores, kind="stable")]
    if len(found) <= limit:
        return found
    kept = [np.flatnonzero(found.models == model)[:limit] for model in np.unique(found.models)]
    return found[np.sort(np.concatenate(kept))]
