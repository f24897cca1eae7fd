"""The boxes that placements stand for: those of their parts, and the object's as the parts predict it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from levan.arrays import Floats
from levan.dpm.model import Model
from levan.dpm.scanning import Placements


class _Tables(NamedTuple):
    """A row for each component, with room for the model's greatest number of parts."""

    parts: Floats  # (components, parts, 4) in root cells, at rest; NaN for no part
    regressions: Floats  # (components, 4, 2 * parts + 3); 0 for no part or no regression


_tables: WeakKeyDictionary[Model, _Tables] = WeakKeyDictionary()


def part_boxes(model: Model, found: Placements) -> Floats:
    """The (n, most parts, 4) boxes of the parts; NaN where a component has fewer."""
    resting = _tables_of(model).parts[found.components]
    moves = found.shifts[:, : resting.shape[1], [0, 1, 0, 1]] / 2
    return np.asarray(found.windows[:, None, [0, 1, 0, 1]] + (resting - moves) * found.cells[:, None, None])


def regression_inputs(model: Model, found: Placements, clipped: Floats) -> tuple[Floats, Floats]:
    """What box prediction reads, and the (n, 4) lengths that its outputs are fractions of."""
    # The reference measures from the first pixel to the last, so a box of one pixel has no length.
    spans = clipped[:, 2:] - clipped[:, :2] - 1
    spans[spans == 0] = 1
    filters = np.concatenate([found.windows[:, None], part_boxes(model, found)], axis=1) - clipped[:, None]
    inputs = np.ones((len(found), 2 * filters.shape[1] + 1))
    inputs[:, :-1] = ((filters[..., :2] + filters[..., 2:]) / (2 * spans[:, None])).reshape(inputs[:, :-1].shape)
    inputs[np.isnan(inputs)] = 0
    return inputs, spans[:, [0, 1, 0, 1]]


def predicted_boxes(model: Model, found: Placements, clipped: Floats) -> Floats:
    """The objects' boxes, from the clipped windows. A component that has not learned to predict keeps its window."""
    inputs, spans = regression_inputs(model, found, clipped)
    return np.asarray(
        clipped + np.einsum("nij,nj->ni", _tables_of(model).regressions[found.components], inputs) * spans
    )


def _tables_of(model: Model) -> _Tables:
    if model not in _tables:
        count, most = len(model.components), max(len(component.parts) for component in model.components)
        parts, regressions = np.full((count, most, 4), np.nan), np.zeros((count, 4, 2 * most + 3))
        for row, component in enumerate(model.components):
            anchors = component.anchors
            parts[row, : len(anchors)] = np.hstack([anchors, anchors + component.parts.shape[2:0:-1]]) / 2
            if component.box_regression is not None:
                regressions[row][:, [*range(2 * len(anchors) + 2), -1]] = component.box_regression
        _tables[model] = _Tables(parts, regressions)
    return _tables[model]
