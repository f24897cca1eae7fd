"""What a scan is asked and what it answers, for every kind of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from levan import _core
from levan.arrays import Bytes, Floats, Ints

EVERYWHERE = (-1e12, -1e12, 1e12, 1e12)


@dataclass(frozen=True, eq=False)
class Query:
    """Which placements are wanted. `Scanner.scan` explains the fields."""

    interval: int
    bounds: Floats  # for each model: threshold, target, min_size, max_size
    limit: int
    latent: bool
    boxes: Floats
    overlap: float
    frame: Sequence[float]
    features: bool
    cached: bool

    def native(self) -> _core.Query:
        """The query as every engine's C++ takes it."""
        return _core.Query(
            bounds=self.bounds,
            limit=self.limit,
            latent=self.latent,
            boxes=self.boxes,
            overlap=self.overlap,
            frame=self.frame,
            features=self.features,
        )


@dataclass(frozen=True, eq=False)
class Placements:
    """Placed components, best first. Indexing with a mask or with indices selects rows of every array.

    Attributes
    ----------
    models, components : (n,)
        Which of the scanner's models, and which component of that model.
    places : (n, 4)
        What tells a window from the others in its image. With HOG: the root's octave (1 is the image's own
        resolution), its step within the octave, its row and its column.
    cells : (n,)
        Pixels to a root cell.
    windows : (n, 4)
        The root's box, not clipped.
    shifts : (n, most parts, 2)
        Each part's anchor minus its placement, as x and y.
    features : (n, longest)
        If asked for: the features under the root and then each part, mirrored back for a mirror component. They are
        float32, or uint8 that stand for 255ths, as HOG's do.
    offsets : (n, 4)
        How far the component's `box_filters` move x1, y1, x2 and y2, as fractions of the window; 0 if it has none.
    """

    scores: Floats
    models: Ints
    components: Ints
    places: Ints
    cells: Floats
    windows: Floats
    shifts: Ints
    features: NDArray[Any]
    offsets: Floats

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> "Placements":
        indices = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.arange(len(self))[rows]
        return Placements(*[array.take(indices, axis=0) for array in vars(self).values()])


class Engine(Protocol):
    """Scores the windows of some models on one kind of features."""

    def scan(self, image: Bytes, query: Query, threads: int) -> Placements: ...
