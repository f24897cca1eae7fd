"""Post-processing against a plain NumPy version."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from levan.dpm.detection.postprocessing import PostProcessor
from levan.dpm.detection.scanning import Scanner
from levan.images.boxes import areas, clip, intersections, iou

SIZE, INTERVAL = (150, 110), 3


def plain_parts(component, placed, row):
    corners = (component.anchors - placed.shifts[row, : len(component.parts)]) / 2
    boxes = np.hstack([corners, corners + np.array(component.parts.shape[2:0:-1]) / 2])
    return boxes * placed.cells[row] + placed.windows[row, [0, 1, 0, 1]]


def plain_prediction(component, placed, row, box):
    window, spans = placed.windows[row], box[2:] - box[:2] - 1
    edges = np.vstack([window, plain_parts(component, placed, row)]) - box
    inputs = np.append((edges[:, :2] + edges[:, 2:]) / 2 / spans, 1)
    shifts = 0 if component.box_regression is None else component.box_regression @ inputs * np.tile(spans, 2)
    return box + shifts + placed.offsets[row] * np.tile(window[2:] - window[:2], 2)


def plain_nms(boxes, rows, overlap, max_iou, nesting=False):
    kept = []
    for row in rows:
        covered = intersections(boxes[row], boxes[kept]) / areas(boxes[row]) * (not nesting)
        if overlap is None or ((covered <= overlap).all() and (iou(boxes[row], boxes[kept]) <= max_iou).all()):
            kept.append(row)
    return np.array(kept)


@pytest.mark.parametrize(
    ("voting", "nesting", "overlap"),
    [(False, False, 0.43), (True, False, 0.43), (True, False, 0.71), (True, False, None), (True, True, 0.43)],
)
def test_against_numpy(model, image, voting, nesting, overlap):
    model = replace(model, voting=voting, nesting=nesting)
    placed = Scanner([model]).scan(image, INTERVAL, threshold=-1.3, limit=400)
    offsets = np.random.default_rng(0).normal(0, 0.05, (len(placed), 4)).astype(np.float32)
    placed = replace(placed, offsets=offsets, scores=placed.scores - np.median(placed.scores) - np.float32(1))
    votes, boxes, scores = voting and overlap, clip(placed.windows, SIZE), placed.scores.copy()
    rows = np.flatnonzero(areas(boxes))
    rows = rows if votes else plain_nms(boxes, rows, overlap, 1)
    for row in rows:
        boxes[row] = clip(plain_prediction(model.components[placed.components[row]], placed, row, boxes[row]), SIZE)
    voters, max_iou = rows[areas(boxes[rows]) > 0], overlap / (2 - overlap) if votes else 1
    rows = plain_nms(boxes, voters, overlap, max_iou, nesting)
    if votes:
        before = boxes.copy()
        for row in rows:
            near = voters[(voters > row) & (placed.scores[voters] > -1) & (iou(before[row], before[voters])[0] > 0.4)]
            weights = np.exp((placed.scores[near] - placed.scores[row]) / 0.15) * 5 / INTERVAL
            boxes[row] = (before[row] + weights @ before[near]) / (1 + weights.sum())
            scores[row] += 0.15 * np.log1p(weights.sum())
        rows = plain_nms(
            boxes, rows[np.argsort(-scores[rows], kind="stable")], overlap, max_iou if nesting else 1, nesting
        )

    post = PostProcessor([model])
    found, found_boxes = post.finish(placed, SIZE, overlap, True, INTERVAL)
    assert len(rows) > 2
    assert_array_equal(found.places, placed.places[rows])
    assert_allclose(found.scores, scores[rows], atol=1e-5)
    assert_allclose(found_boxes, boxes[rows], atol=1e-3)
    parts = plain_parts(model.components[found.components[0]], found, 0)
    assert_allclose(post.part_boxes(found, len(parts) + 1)[0], [*parts, [np.nan] * 4])


def test_placements_of_other_models_are_refused(model, image):
    placed = Scanner([model]).scan(image, INTERVAL, limit=5)
    with pytest.raises(ValueError, match="not one of these"):
        PostProcessor([model]).finish(replace(placed, components=placed.components + 99), SIZE, 0.5, True, INTERVAL)
