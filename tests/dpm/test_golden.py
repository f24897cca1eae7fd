"""Every stage against the outputs of voc-release5."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain import plain_resize

import levan
from levan import _core
from levan.dpm.detection.scanning import Scanner
from levan.features.hog import HOG
from levan.images.loading import load_image

PHOTOS = ["000034", "000061", "000084"]
MODELS = [
    *["aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"],
    *["horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor", "inriaperson"],
]
TO_REFERENCE = np.array([1, 1, 0, 0])


@pytest.fixture(scope="module")
def golden(shared):
    folder = shared / "reference" / "golden"
    return cache(lambda name: load_image(folder / f"{name}.png") if name in PHOTOS else np.load(folder / f"{name}.npz"))


def test_resize_is_exact_to_the_last_bit(golden):
    """test_kernels.py holds the pyramid to this plain version."""
    stored = golden("resize")
    image = np.ascontiguousarray(stored["input"])
    for index, scale in enumerate(stored["scales"].ravel()):
        assert_array_equal(plain_resize(image, scale), stored[f"out_{index}"])
    assert_array_equal(plain_resize(np.ascontiguousarray(stored["out_0"]), 0.5), stored["out_0_then_half"])


@pytest.mark.parametrize("name", ["even", "odd", "odd_down", "half", "grey", "ties", "flat", "tiny", "float"])
def test_hog(golden, name):
    stored = golden("features")
    image = np.ascontiguousarray(stored[f"{name}_input"])
    for size in (8, 4, 2) if name in ("odd_down", "ties") else (8, 4):
        features = _core.hog(image, size) if name == "float" else levan.hog(image, size)
        assert_allclose(features, stored[f"{name}_sbin{size}"], atol=1e-6, strict=True)


def test_mirrored_features(golden):
    assert_array_equal(HOG.mirror(golden("features")["even_sbin8"]), golden("features")["even_sbin8_flipped"])


@pytest.mark.parametrize("photo", PHOTOS)
@pytest.mark.parametrize(("model", "interval"), [("horse", 10), ("inriaperson", 10), ("person_grammar", 8)])
def test_pyramid(golden, model, interval, photo):
    prefix = f"{model}__{photo}__"
    stored = {key.removeprefix(prefix): golden("pyramid")[key] for key in golden("pyramid") if key.startswith(prefix)}
    padding = tuple(stored["pad_yx"].astype(int) + 1)
    levels, scales = levan.hog_pyramid(golden(photo), 8, interval, extra_octave=model != "horse", padding=padding)
    assert_array_equal([level.shape[:2] for level in levels], stored["shapes"])
    assert_array_equal(scales, stored["scales"])
    assert_allclose([level.sum((0, 1), np.float64) for level in levels], stored["sums"], atol=1e-3)
    for index, level in enumerate(levels):
        if f"level{index}" in stored:
            assert_allclose(level, stored[f"level{index}"], atol=1e-6)


def test_responses(golden):
    stored = golden("responses")
    for index in range(6):
        pairs = [("root", stored[f"root_filter_{index}"]), ("part", stored["part_filters"][index])]
        for kind, filters in pairs:
            responses = levan.correlate(stored[f"{kind}_feat"], filters)
            rows, columns = responses.shape[-2:]
            assert_allclose(responses, stored[f"{kind}_response"][index][..., :rows, :columns], atol=5e-6)


def test_distance_transform(golden):
    stored = {key: golden("responses")[key] for key in golden("responses")}
    ties = levan.distance_transform(stored["ties_input"], stored["ties_def"])
    assert_array_equal(ties, [stored["ties_dt"], stored["ties_dt_iy"], stored["ties_dt_ix"]])
    for at in np.ndindex(6, 8):
        scores, rows, columns = levan.distance_transform(stored["part_response"][at], stored["part_def"][at])
        assert_allclose(scores, stored["part_dt"][at], atol=1e-6)
        assert_array_equal([rows, columns], [stored["part_dt_iy"][at], stored["part_dt_ix"][at]])


@pytest.mark.parametrize("name", MODELS)
def test_detections(shared, golden, name):
    detector = levan.load(shared / "reference" / "models" / f"{name}_final.mat")
    for photo in PHOTOS:
        keys = ["thresh", "thresh_gap", "raw_count", "raw", "nms", "nms_parts", "eval", "eval_parts"]
        stored = {key: golden("detections")[f"{name}__{photo}__{key}"] for key in keys}
        threshold = float(stored["thresh"])

        raw = Scanner(detector.models).scan(golden(photo), 10, threshold=threshold)
        assert abs(len(raw) - stored["raw_count"]) <= (stored["thresh_gap"] < 2e-6)
        for *box, component, score in stored["raw"]:
            same = (abs(raw.windows + TO_REFERENCE - box).max(axis=1) < 1e-6) & (raw.components == component - 1)
            assert raw.scores[same] == pytest.approx([score], abs=1e-5)

        for key, predict_boxes in [("nms", False), ("eval", True)]:
            found = detector.detect(golden(photo), threshold=threshold, predict_boxes=predict_boxes)
            assert_array_equal(found.components + 1, stored[key][:, 4])
            assert_allclose(found.scores, stored[key][:, 5], atol=1e-5)
            assert_allclose(found.boxes + TO_REFERENCE, stored[key][:, :4], atol=0.01)
            assert_allclose(found.parts + TO_REFERENCE, stored[f"{key}_parts"][:, 1:], atol=0.01)


def test_a_grammar_is_refused(shared):
    with pytest.raises(levan.InputError, match="only mixtures of star models"):
        levan.load(shared / "reference" / "models" / "person_grammar_final.mat")
