"""Masks of detections: finding them, keeping them in a model's file, and writing them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import levan
from levan.datasets.writing import coco_document, yolo_text
from levan.dpm.appearance import SHAPE_SIZE, Appearance
from levan.dpm.detection.masks import object_mask
from levan.errors import InputError
from levan.images.outlines import joined, outlines
from levan.images.segmentation import resampled

SIZE = 200, 150
BOX = np.array([50, 30, 150, 120]) / (SIZE * 2)


def filled(*polygons):
    from matplotlib.path import Path

    centres = np.indices(SIZE[::-1]).reshape(2, -1).T[:, ::-1] + 0.5
    inside = [Path(np.reshape(polygon, (-1, 2))).contains_points(centres) for polygon in polygons]
    return np.any(inside, axis=0).reshape(SIZE[::-1])


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(scope="module")
def car():
    return levan.load("car").models[0]


@pytest.fixture(scope="module")
def found():
    """Two detections: one whose mask has two pieces, and one whose mask is empty."""
    masks = np.zeros((2, *SIZE[::-1]), bool)
    masks[0, 30:120, 50:80] = masks[0, 60:90, 100:150] = True
    boxes, labels = np.float32([[50, 30, 150, 120], [0, 0, 10, 10]]), np.array(["car"] * 2)
    columns = boxes, np.float32([1, 0]), labels, labels, np.zeros((2, 0, 4)), np.zeros(2, int), np.float32([0.9, 0.5])
    return levan.Detections(*columns, source=Image.new("RGB", SIZE), image_size=SIZE, masks=masks)


def test_a_mask_follows_the_colours_in_its_box(car):
    picture = Image.fromarray(np.random.default_rng(0).integers(90, 160, (*SIZE[::-1], 3), np.uint8))
    diamond = [100, 30, 150, 75, 100, 120, 50, 75]
    ImageDraw.Draw(picture).polygon(diamond, "red")
    object_mask(car, 0, np.asarray(picture), None, BOX, mask := np.zeros(SIZE[::-1], bool))
    assert overlap(mask, filled(diamond)) > 0.9


def test_where_colours_say_nothing_the_shape_decides_and_is_mirrored(car, tmp_path):
    shapes = np.zeros((car.mirror_pairs[-1] + 1, SHAPE_SIZE, SHAPE_SIZE))
    shapes[..., : SHAPE_SIZE // 2] = 1
    levan.Detector([replace(car, appearance=Appearance(shapes))]).save(tmp_path / "car.levan")
    (model,) = levan.load(tmp_path / "car.levan").models
    for component, left in (0, 50), (1, 100):
        object_mask(
            model, component, np.zeros((*SIZE[::-1], 3), np.uint8), None, BOX, mask := np.zeros((150, 200), bool)
        )
        assert overlap(mask, filled([left, 30, left + 50, 30, left + 50, 120, left, 120])) > 0.8


def test_each_detection_gets_a_mask_within_its_box(car):
    pixels = np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
    detector, keywords = levan.Detector([car]), {"threshold": -3, "max_detections": 4}
    found, plain = detector.detect(pixels, masks=True, **keywords), detector.detect(pixels, **keywords)
    assert plain.masks is None and np.array_equal(found.boxes, plain.boxes)
    assert found.masks.shape == (4, *SIZE[::-1]) and found.masks.dtype == bool
    for mask, box in zip(found.masks, found.boxes, strict=True):
        ys, xs = np.nonzero(mask)
        assert xs.min() > box[0] - 1 and ys.min() > box[1] - 1 and xs.max() < box[2] and ys.max() < box[3]
    assert np.array_equal(found[[2]].masks, found.masks[[2]])
    assert detector.detect(pixels, threshold=99, masks=True).masks.shape == (0, *SIZE[::-1])


@pytest.mark.parametrize(
    "fields",
    [
        {"shapes": np.ones((99, 24, 24))},
        {"shapes": np.ones((3, 9))},
        {"token_weights": np.ones(129)},
        {"variations": 3},
    ],
)
def test_an_appearance_that_does_not_fit_is_refused(car, fields):
    with pytest.raises(InputError):
        replace(car, appearance=Appearance(**fields))


def test_outlines_give_the_mask_back(found):
    polygons = outlines(found.masks[0])
    assert len(polygons) == 2 and np.array_equal(filled(*polygons), found.masks[0])
    assert overlap(filled(joined(polygons)), found.masks[0]) > 0.99


def test_masks_are_drawn_carried_and_written(found):
    drawn = np.asarray(found.plot())
    assert drawn[100, 65].any() and not drawn[100, 120].any()
    assert np.array_equal(found.to_supervision().mask, found.masks)
    annotation, empty = json.loads(json.dumps(coco_document([("a.jpg", found)], ["car"])))["annotations"]
    assert np.array_equal(filled(*annotation["segmentation"]), found.masks[0]) and empty["segmentation"] == []
    assert annotation["area"] == found.masks[0].sum()
    assert found.to_dict()["detections"][0]["segmentation"] == annotation["segmentation"]
    first, second = (np.array(line.split()[1:], float) for line in yolo_text(found, {"car": 0}).splitlines())
    assert overlap(filled(first.reshape(-1, 2) * SIZE), found.masks[0]) > 0.99 and len(second) == 8


def test_resampling_keeps_a_ramp():
    ramp = np.tile(np.arange(40.0) + 0.5, (8, 1))
    assert np.allclose(resampled(ramp, (3, 5), (0.25, 0, 0.75, 1)), [12, 16, 20, 24, 28], atol=0.01)
