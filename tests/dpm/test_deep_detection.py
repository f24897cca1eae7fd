"""The bundled deep detectors, and what holds for any deep model in detection."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import levan
from levan.dpm.files.storage import bundled_files
from levan.features.deep.channels import Deep
from levan.features.deep.encoding import encode, encoded_shape
from levan.features.network import Network
from levan.images.boxes import iou
from levan.images.loading import load_image

FORMATS = Path(__file__).with_name("formats")
CART = load_image(Path(__file__).parents[1] / "features/reference/cart.png")


@pytest.fixture(scope="module")
def voc(network):
    return levan.load("voc", features="deep")


@pytest.fixture(scope="module")
def cyclists(shared):
    return load_image(shared / "reference/golden/000084.png")


def test_twenty_calibrated_detectors_ship_in_4_megabytes():
    models = levan.load("voc", features="deep").models
    assert len({model.label for model in models}) == 20
    assert all(model.features.name == "deep" and model.calibration and model.context for model in models)
    assert sum(path.stat().st_size for path in bundled_files("deep").values()) < 4e6
    with pytest.raises(levan.InputError, match="'hog' or 'deep'"):
        levan.load("person", features="sift")


def test_the_bundled_detectors_are_accurate(voc, shared):
    assert levan.evaluate(voc, levan.read_dataset(shared / "data/voc2007", "test")[:25]).ap > 0.7


def test_labels_share_one_pass_and_do_not_depend_on_each_other_or_on_hog_models(voc, cyclists, monkeypatch):
    passes, tokens_on = [], Network.tokens_on
    monkeypatch.setattr(Network, "tokens_on", lambda *given: passes.append(1) or tokens_on(*given))
    deep = [model for model in voc.models if model.label != "car"]
    together = levan.Detector([*deep, *levan.load("car").models]).detect(cyclists, threshold=-1)
    assert len(passes) == 1
    for alone in levan.load("bicycle", features="deep"), levan.load("car"):
        expected, found = alone.detect(cyclists, threshold=-1), together[together.labels == alone.labels[0]]
        assert len(expected)
        np.testing.assert_array_equal(found.boxes, expected.boxes)
        np.testing.assert_array_equal(found.scores, expected.scores)


@pytest.mark.parametrize(("copies", "overlap"), [(1, 0.5), (2, 0.2)])
def test_the_overlap_rule_holds_for_the_final_boxes(network, cyclists, copies, overlap):
    found = levan.load(["person"] * copies, features="deep").detect(cyclists, threshold=-np.inf, overlap=overlap)
    assert len(found) > 10
    assert np.triu(iou(found.boxes, found.boxes), 1).max() <= overlap / (2 - overlap) + 1e-6


def test_a_fast_scan_and_a_larger_photo_give_about_the_same_object(network, cyclists):
    detector = levan.load("bicycle", features="deep")
    best = detector.detect(cyclists).boxes[0]
    assert iou(detector.detect(cyclists, fast=True).boxes, best).max() > 0.7
    assert iou(detector.detect(Image.fromarray(cyclists).resize((2000, 1500))).boxes / 4, best).max() > 0.85


def test_min_size_reaches_a_small_object(network, shared):
    detector, photo = levan.load("car", features="deep"), load_image(shared / "reference/golden/000034.png")
    scene = np.full((700, 1400, 3), 128, np.uint8)
    small = load_image(photo, 220)
    scene[300 : 300 + len(small), 900 : 900 + small.shape[1]] = small
    box = detector.detect(photo).boxes[0] * 220 / max(photo.shape) + [900, 300, 900, 300]
    usual, finer = (detector.detect(scene, threshold=-1, min_size=size) for size in (None, 40))
    assert iou(finer.boxes[0], box).item() > max(iou(usual.boxes, box).max(initial=0), 0.5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (700, 2)])
def test_any_shape_of_image_can_be_searched(network, shape):
    (model,) = levan.load("cat", features="deep").models
    detector = levan.Detector([replace(model, features=replace(model.features, side=56))])
    found = detector.detect(np.zeros((*shape, 3), np.uint8), threshold=-np.inf)
    assert len(found) and (found.boxes >= 0).all() and (found.boxes[:, 2:] <= shape[::-1]).all()


def test_tiles_join_where_they_belong(network, monkeypatch):
    picture = np.asarray(Image.fromarray(CART).resize((252, 196)))
    whole = encode(picture, 252).codes.astype(float)
    monkeypatch.setattr("levan.features.deep.encoding.WHOLE_PATCHES", 0)
    monkeypatch.setattr("levan.features.deep.encoding.TILE_SIDE", 9)
    tiled = encode(picture, 252, threads=2).codes
    assert tiled.shape[:2] == encoded_shape(picture.shape, 252) == (14, 18)
    shifts = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    assert max(shifts, key=lambda shift: (np.roll(tiled, shift, (0, 1)) * whole).sum()) == (0, 0)


def test_mirrored_features_are_those_of_the_mirrored_photo(voc, cyclists):
    features, box = voc.models[1].features, np.array([100, 80, 400, 340])
    plain = features.windows(cyclists, box, (6, 6))
    flipped = features.windows(cyclists[:, ::-1].copy(), [500 - box[2], box[1], 500 - box[0], box[3]], (6, 6))
    assert np.linalg.norm(features.mirror(plain) - flipped) < 0.3 * np.linalg.norm(plain - flipped)


@pytest.mark.parametrize(
    "fields", [{"side": 10**9}, {"side": "448"}, {"hidden": np.zeros((3, 3))}, {"scene": np.full(257, 1e9)}]
)
def test_features_that_cannot_be_are_refused(fields):
    with pytest.raises(levan.InputError):
        Deep(**fields)


def test_a_deep_model_has_one_component():
    (model,) = levan.load("cat", features="deep").models
    for components in model.components * 2, (replace(model.components[0], root=np.ones((5, 6, 84)), box_filters=None),):
        with pytest.raises(levan.InputError, match="one component of 6 x 6"):
            replace(model, components=components)


def test_a_stored_deep_model_keeps_its_scores(network):
    found = levan.load(FORMATS / "version-2-deep.levan").detect(CART)
    np.testing.assert_allclose(found.scores, [1.330], atol=0.05)
    np.testing.assert_allclose(found.boxes, [[26.1, 23.9, 109.0, 83.1]], atol=1.5)


def test_a_fast_scan_of_a_blank_picture_finds_nothing(voc):
    assert not len(voc.detect(np.full((60, 120, 3), 128, np.uint8), fast=True))
