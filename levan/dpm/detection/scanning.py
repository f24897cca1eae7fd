"""The one entry point for scoring windows: every placement of some models in an image that answers a query."""

import sys
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levan.arrays import Bytes
from levan.dpm.detection.hog_scanning import HogEngine
from levan.dpm.detection.placements import EVERYWHERE, Engine, Placements, Query
from levan.dpm.detection.window_scanning import WindowEngine
from levan.dpm.model import Model

# By the name of the features. Each is built from the models and `fast`.
ENGINES: dict[str, Callable[[Sequence[Model], bool], Engine]] = {"hog": HogEngine, "deep": WindowEngine}


class Scanner:
    """Models prepared to share their feature maps and cell size. Any number of threads may use it at once.

    A `fast` one may pass over windows that are not promising. A `cached` one keeps costly maps on disk, for photos
    that will be scanned again.
    """

    def __init__(self, models: Sequence[Model], fast: bool = False, cached: bool = False) -> None:
        self.models, self.fast, self.cached = tuple(models), fast, cached
        self._engine = ENGINES[models[0].features.name](models, fast)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scanner, (self.models, self.fast, self.cached)

    def scan(
        self,
        image: Bytes,
        interval: int,
        *,
        threshold: ArrayLike = -inf,
        target: ArrayLike | None = None,
        limit: int | None = None,
        min_size: ArrayLike = 0,
        max_size: ArrayLike = inf,
        latent: bool = False,
        boxes: ArrayLike = (),
        overlap: float = 0,
        frame: Sequence[float] = EVERYWHERE,
        features: bool = False,
        threads: int = 1,
    ) -> Placements:
        """For each model, at most `limit` placements above `threshold` whose longer side is within the sizes.

        Without `latent`, each model gives its best component at each position, unless that window overlaps one of
        `boxes` by more than `overlap`. With it, `boxes` is one box, and each component gives its best window that
        overlaps it by `overlap` or more. Overlap is intersection over union, after the window is cut to `frame`.
        Levels that cannot answer cost nothing, and `limit` bounds the memory at any threshold.

        A fast scan looks only for objects whose final score, after any voting, could exceed `target`; around those it
        reports the windows above `threshold`. These two and the sizes are each one number, or one for each model.
        """
        boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
        limit = sys.maxsize if limit is None else limit
        bounds = np.empty((len(self.models), 4))
        for column, values in enumerate([threshold, threshold if target is None else target, min_size, max_size]):
            bounds[:, column] = values
        query = Query(interval, bounds, limit, latent, boxes, overlap, frame, features, self.cached)
        return self._engine.scan(image, query, threads)


def training_scanner(models: Sequence[Model], exact: bool = False) -> Scanner:
    """The quicker kind for these models. Roots alone need no finer octave, which a fast scan would compute."""
    has_parts = any(len(component.parts) for model in models for component in model.components)
    return Scanner(models, fast=has_parts and not exact, cached=True)
