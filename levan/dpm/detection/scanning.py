"""The engine's one entry point: every placement of some models in an image that answers a query."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levan import _core
from levan.arrays import Bytes, Floats, Ints
from levan.dpm.detection.cascade import estimator, statistics
from levan.dpm.model import Model

EVERYWHERE = (-1e12, -1e12, 1e12, 1e12)


@dataclass(frozen=True, eq=False)
class Placements:
    """Placed components, best first. Indexing with a mask or with indices selects rows of every array.

    Attributes
    ----------
    models, components : (n,)
        Which of the scanner's models, and which component of that model.
    boxes : (n,)
        Which of a latent query's boxes the placement answers.
    places : (n, 4)
        The root's octave (1 is the image's own resolution), its step within the octave, its row and its column.
    cells : (n,)
        Pixels to a root cell.
    windows : (n, 4)
        The root's box, not clipped.
    shifts : (n, most parts, 2)
        Each part's anchor minus its placement, as x and y.
    features : (n, longest) uint8
        If asked for: 255 times the HOG under the root and then each part, mirrored back for a mirror component.
    """

    scores: Floats
    models: Ints
    components: Ints
    boxes: Ints
    places: Ints
    cells: Floats
    windows: Floats
    shifts: Ints
    features: Bytes

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> "Placements":
        indices = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.arange(len(self))[rows]
        return Placements(*[array.take(indices, axis=0) for array in vars(self).values()])


class Scanner:
    """Models of one cell size, prepared to share a pyramid. Any number of threads may use it at once.

    A `fast` one scores in bytes, and only the windows that are promising or that a latent query allows.
    """

    def __init__(self, models: Sequence[Model], fast: bool = False) -> None:
        self.models, self.fast = tuple(models), fast
        mixtures = [
            (
                [(c.root, c.bias.tolist(), c.parts, c.anchors, c.deformations, c.is_mirror) for c in model.components],
                *model.overhang,
                model.extra_octave,
                model.small_penalty,
            )
            for model in models
        ]
        if fast:
            estimators = [estimator(c, model.voting) for model in models for c in model.components]
            encoders = statistics()["cell_encoder"], statistics()["patch_encoder"]
            self._engine = _core.fast_scanner(mixtures, models[0].cell_size, estimators, *encoders)
        else:
            self._engine = _core.exact_scanner(mixtures, models[0].cell_size)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scanner, (self.models, self.fast)

    def scan(
        self,
        image: Bytes,
        interval: int,
        *,
        threshold: float = -inf,
        limit: int | None = None,
        min_size: float = 0,
        max_size: float = inf,
        latent: bool = False,
        boxes: ArrayLike = (),
        overlap: float = 0,
        frame: Sequence[float] = EVERYWHERE,
        features: bool = False,
        threads: int = 1,
    ) -> Placements:
        """For each model, at most `limit` placements above `threshold` whose longer side is within the sizes.

        Without `latent`, each model gives its best component at each position, unless that window overlaps one of
        `boxes` by more than `overlap`. With it, each component gives for each box its best window that overlaps the
        box by `overlap` or more. Overlap is intersection over union, after the window is cut to `frame`.
        Levels that cannot answer cost nothing.
        """
        boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
        limit = sys.maxsize if limit is None else limit
        query = threshold, min_size, max_size, limit, latent, boxes, overlap, frame, features
        return Placements(*self._engine.scan(image, interval, *query, threads))


def training_scanner(models: Sequence[Model]) -> Scanner:
    """The quicker kind for these models. Roots alone need no finer octave, which a fast scan would compute."""
    return Scanner(models, fast=any(len(c.parts) for model in models for c in model.components))
