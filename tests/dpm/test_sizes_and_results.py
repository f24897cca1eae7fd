"""What detections mean: at any size of photo, beside any other models, and in each form that they take."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import levan
from levan.dpm.detection import detector as detector_module
from levan.dpm.detection.sizes import scaled_side, usual_scale
from levan.images.boxes import areas, intersections, iou
from levan.images.loading import LazyImage, load_image


def enlarged(image, factor):
    return Image.fromarray(image).resize((factor * image.shape[1], factor * image.shape[0]), Image.Resampling.BICUBIC)


def test_a_large_photo_gives_the_detections_of_the_usual_one(model, image):
    detector, large = levan.Detector([replace(model, photo_side=150)]), np.asarray(enlarged(image, 8))
    usual, found = detector.detect(load_image(large, 150)), detector.detect(large)
    assert len(usual) and found.image_size == (1200, 880)
    assert_array_equal(found.scores, usual.scores)
    assert_array_equal(found.confidences, usual.confidences)
    assert_allclose(found.boxes, 8 * usual.boxes)
    assert_allclose(found.parts, 8 * usual.parts)
    frame = LazyImage((1200, 880), lambda size: load_image(large, max(size)))
    assert_array_equal(detector.detect(frame).boxes, found.boxes)


def test_min_size_reaches_smaller_windows_and_a_model_with_no_range_searches_all(model, image):
    def shortest(model, **keywords):
        found = levan.Detector([model]).detect(large, overlap=None, predict_boxes=False, threshold=0, **keywords)
        return np.median(np.sort((found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1))[:200])

    large, ranged = np.tile(image, (4, 4, 1)), replace(model, photo_side=150)
    assert shortest(ranged, min_size=8) < shortest(model) < shortest(ranged) / 2


def test_a_panorama_is_not_shrunk_to_a_strip(model, image):
    panorama = np.tile(image, (1, 12, 1))
    assert len(levan.Detector([replace(model, photo_side=220)]).detect(panorama)) > 12
    assert scaled_side((10**6, 100), usual_scale(replace(model, photo_side=500), (10**6, 100))) == 10_000


def test_twelve_megapixels_of_real_photos(shared):
    detector = levan.load("person")
    for name in "000034", "000061":
        photo = Image.open(shared / f"reference/golden/{name}.png").convert("RGB")
        photo.resize((8 * photo.width, 8 * photo.height), Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG")
        usual, found = detector.detect(photo, threshold=-0.6), detector.detect(file.getvalue(), threshold=-0.6)
        assert abs(len(found) - len(usual)) <= 2
        assert iou(8 * usual.boxes[:1], found.boxes).max(initial=not len(usual)) > 0.7


@pytest.mark.parametrize("overlap", [0.2, 0.5, 0.7])
def test_the_overlap_rule_holds_after_voting(model, image, overlap):
    found = levan.Detector([replace(model, voting=True)]).detect(np.tile(image, (2, 2, 1)), overlap=overlap)
    covered = intersections(found.boxes, found.boxes) / areas(found.boxes)[:, None]
    assert len(found) > 5 and np.tril(covered, -1).max() <= overlap + 1e-6


@pytest.mark.parametrize("keywords", [{}, {"min_size": 20}, {"fast": True}])
def test_a_label_does_not_depend_on_the_other_models(model, image, keywords):
    model = replace(model, voting=True, photo_side=150)
    larger = tuple(type(c)(np.tile(c.root, (2, 2, 1)), c.bias) for c in model.components)
    other = replace(model, label="other", components=larger, threshold=-2)
    alone = levan.Detector([model]).detect(image, **keywords)
    together = levan.Detector([other, model, other, replace(other, photo_side=None)]).detect(image, **keywords)
    assert len(alone)
    assert_array_equal(together[together.labels == model.label].boxes, alone.boxes)


@pytest.mark.parametrize("voting", [False, True])
def test_max_detections_gives_the_best_from_few_windows(model, image, voting, monkeypatch):
    detector, large = levan.Detector([replace(model, voting=voting)]), np.tile(image, (2, 2, 1))
    monkeypatch.setattr(detector_module, "FIRST_LIMIT", 1)
    every = detector.detect(large, threshold=-9)
    for count in 0, 1, 7, 10**6:
        assert_array_equal(detector.detect(large, threshold=-9, max_detections=count).boxes, every.boxes[:count])


def test_a_photo_too_large_for_the_memory_is_named_and_skipped(model, image, tmp_path, monkeypatch):
    monkeypatch.setattr(detector_module, "usable_memory", lambda: 5_000_000)
    enlarged(image, 8).save(tmp_path / "large.jpg")
    large, small = levan.Detector([model]).detect_many([tmp_path / "large.jpg", image])
    assert "large.jpg: there is not enough memory" in large.error and len(small)


def test_confidence_cuts_by_the_figure_shown(model, image):
    detector, large = levan.Detector([model]), np.tile(image, (6, 5, 1))
    every = detector.detect(large, threshold=-1, interval=2)
    for least in 0.2, float(every.confidences[3]):
        assert_array_equal(
            detector.detect(large, confidence=least, interval=2).boxes, every.boxes[every.confidences >= least]
        )
    for models, confidence, cause in (
        ([replace(model, calibration=None)], 0.5, "not calibrated"),
        ([model], 80, "0 to 1"),
    ):
        with pytest.raises(levan.InputError, match=cause):
            levan.Detector(models).detect_many([image], confidence=confidence)


def test_huge_numbers_are_understood_or_refused(model, image):
    detector = levan.Detector([model])
    assert not len(detector.detect(image, threshold=10**400)) and not len(detector.detect(image, min_size=10**400))
    with pytest.raises(levan.InputError, match="overlap"):
        detector.detect(image, overlap=10**400)


def test_class_ids_and_colours_are_the_same_in_every_image(model, image):
    found = levan.Detector([replace(model, label="absent", threshold=99), model]).detect(image)[:1]
    assert found.class_ids.tolist() == found.to_supervision().class_id.tolist() == [1]
    assert (np.asarray(found.plot()) == (0x4C, 0xC9, 0xF0)).all(axis=2).any()


def test_in_a_notebook(model, image):
    detector = levan.Detector([model])
    found = detector.detect(image)
    assert len(repr(detector.models)) < 200 and len(repr(detector.components)) < 400
    assert Image.open(io.BytesIO(found._repr_jpeg_())).size == (150, 110)
    assert levan.Detections(source="absent.jpg", error="absent")._repr_jpeg_() is None
    assert len(json.loads(json.dumps(found.to_dict()))["detections"]) == len(found) == len(found.crops())
    assert_allclose(found.crops()[0].size, found.boxes[0, 2:] - found.boxes[0, :2], atol=2)
