"""From placements to boxes, as in the reference's PASCAL evaluation: clip, suppress, predict, clip, suppress."""

import numpy as np
from numpy.typing import NDArray

from levan import _core
from levan.arrays import Floats, Ints
from levan.dpm.model import USUAL_SLOPE, Component, Model
from levan.dpm.scanning import Placements

# A model's own threshold suits photos of up to this many pixels.
USUAL_PIXELS = 640 * 480


def default_thresholds(model: Model, found: Placements, size: tuple[int, int]) -> Floats:
    """The score that each placement must exceed by default.

    The fine levels of a large photo hold more windows than any level of a usual one, and as many more false alarms.
    The odds that a window needs rise by that factor.
    """
    finest_cell = model.cell_size / (2 if model.extra_octave else 1)
    crowding = size[0] * size[1] / USUAL_PIXELS * (finest_cell / found.cells) ** 2
    slope = model.calibration[0] if model.calibration else USUAL_SLOPE
    return np.asarray(model.threshold + np.log(np.maximum(crowding, 1)) / slope)


def finish(
    model: Model, found: Placements, size: tuple[int, int], overlap: float | None, predict_boxes: bool
) -> tuple[Placements, Floats, Floats]:
    """The placements of one model that survive in an image of this width and height, their boxes, and their parts'."""
    boxes = clip(found.windows, size)
    kept = _survivors(boxes, overlap)
    found, boxes = found[kept], boxes[kept]
    parts = np.full((*found.shifts.shape[:2], 4), np.nan)
    for index in set(found.components.tolist()):
        component, rows = model.components[index], found.components == index
        own = found[rows]
        parts[rows, : len(component.parts)] = part_boxes(component, own)
        if predict_boxes and component.box_regression is not None:
            inputs, spans = regression_inputs(component, own, boxes[rows])
            boxes[rows] += inputs @ component.box_regression.T * spans
    boxes = clip(boxes, size)
    kept = _survivors(boxes, overlap)
    return found[kept], boxes[kept], parts[kept]


def suppress_by_label(boxes: Floats, labels: NDArray[np.str_], overlap: float) -> Ints:
    """Which of these sorted boxes survive when those of one label compete, whichever model found them."""
    groups = [np.flatnonzero(labels == label) for label in set(labels.tolist())]
    return np.sort(np.concatenate([np.zeros(0, int), *(rows[_survivors(boxes[rows], overlap)] for rows in groups)]))


def clip(boxes: Floats, size: tuple[int, int]) -> Floats:
    """`boxes` cut to an image of this width and height. A box outside it becomes empty."""
    return np.minimum(np.maximum(boxes, 0), size * 2)


def part_boxes(component: Component, found: Placements) -> Floats:
    """The (n, parts, 4) boxes of the parts in placements of one component."""
    cells = found.cells[:, None, None] / 2
    corners = found.windows[:, None, :2] + (component.anchors - found.shifts[:, : len(component.parts)]) * cells
    return np.concatenate([corners, corners + cells * component.parts.shape[2:0:-1]], axis=2)


def regression_inputs(component: Component, found: Placements, clipped: Floats) -> tuple[Floats, Floats]:
    """What box prediction reads, and the (n, 4) lengths that its outputs are fractions of."""
    # The reference measures from the first pixel to the last, so a box of one pixel has no length.
    spans = clipped[:, 2:] - clipped[:, :2] - 1
    spans[spans == 0] = 1
    filters = np.concatenate([found.windows[:, None], part_boxes(component, found)], axis=1) - clipped[:, None]
    offsets = (filters[..., :2] + filters[..., 2:]) / (2 * spans[:, None])
    return np.column_stack([offsets.reshape(len(found), -1), np.ones(len(found))]), np.hstack([spans, spans])


def _survivors(boxes: Floats, overlap: float | None) -> Ints:
    rows = np.flatnonzero((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]))
    return rows if overlap is None else rows[_core.suppress(boxes[rows], overlap)]
