"""The boxes that placements stand for: those of their parts, and the object's as the parts predict it."""

from collections.abc import Sequence

import numpy as np

from levan.arrays import Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.model import Model

ROWS_AT_ONCE = 4096


class Geometry:
    """For the placements of one scanner's models. Each component has room for the greatest number of parts."""

    def __init__(self, models: Sequence[Model]) -> None:
        components = [component for model in models for component in model.components]
        most = max(len(component.parts) for component in components)
        self._starts = np.cumsum([0, *(len(model.components) for model in models)])
        self._parts = np.full((len(components), most, 4), np.nan)  # at rest, in root cells
        self._regressions = np.zeros((len(components), 4, 2 * most + 3))
        for row, component in enumerate(components):
            anchors = component.anchors
            self._parts[row, : len(anchors)] = np.hstack([anchors, anchors + component.parts.shape[2:0:-1]]) / 2
            if component.box_regression is not None:
                self._regressions[row][:, [*range(2 * len(anchors) + 2), -1]] = component.box_regression

    def components(self, found: Placements) -> Ints:
        """Each placement's component, counted through all the models."""
        return np.asarray(self._starts[found.models] + found.components)

    def part_boxes(self, found: Placements) -> Floats:
        """The (n, most parts, 4) boxes of the parts; NaN where a component has fewer."""
        boxes = self._parts[self.components(found)]
        boxes -= np.tile(found.shifts, 2) / 2
        boxes *= found.cells[:, None, None]
        boxes += found.windows[:, None, [0, 1, 0, 1]]
        return boxes

    def regression_inputs(self, found: Placements, clipped: Floats) -> tuple[Floats, Floats]:
        """What box prediction reads, and the (n, 4) lengths that its outputs are fractions of."""
        # The reference measures from the first pixel to the last, so a box of one pixel has no length.
        spans = clipped[:, 2:] - clipped[:, :2] - 1
        spans[spans == 0] = 1
        filters = np.concatenate([found.windows[:, None], self.part_boxes(found)], axis=1) - clipped[:, None]
        inputs = np.ones((len(found), 2 * filters.shape[1] + 1))
        inputs[:, :-1] = ((filters[..., :2] + filters[..., 2:]) / (2 * spans[:, None])).reshape(inputs[:, :-1].shape)
        inputs[np.isnan(inputs)] = 0
        return inputs, spans[:, [0, 1, 0, 1]]

    def predicted_boxes(self, found: Placements, clipped: Floats) -> Floats:
        """The objects' boxes, from the clipped windows. A component that cannot predict keeps its window."""
        sides = found.windows[:, 2:] - found.windows[:, :2]
        boxes = clipped + found.offsets * np.tile(sides, 2)
        for start in range(0, len(found), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            some = found[rows]
            inputs, spans = self.regression_inputs(some, clipped[rows])
            boxes[rows] += np.einsum("nij,nj->ni", self._regressions[self.components(some)], inputs) * spans
        return boxes
