import os
import pickle
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import levan
from levan.dpm.detection.scanning import Scanner
from levan.features.hog import HOG


def assert_same(found, expected):
    assert len(expected)
    for name in "boxes", "scores", "labels", "phrases", "parts", "components", "confidences":
        assert_array_equal(getattr(found, name), getattr(expected, name))


def test_results_are_sorted_typed_and_inside_the_image(model, image):
    found = levan.Detector([model]).detect(image)
    assert len(found) > 2
    assert (np.diff(found.scores) <= 0).all()
    assert found.scores.min() > model.threshold
    assert {found.boxes.dtype, found.scores.dtype, found.parts.dtype, found.confidences.dtype} == {np.dtype("f4")}
    assert ((found.boxes >= 0) & (found.boxes <= [150, 110, 150, 110])).all()
    assert found.phrases.tolist() == [model.components[index].phrase for index in found.components]
    assert_allclose(found.confidences, 1 / (1 + np.exp(-4 * found.scores - 1)), atol=1e-6)
    assert found.plot(parts=True).size == found.image_size == (150, 110)


def test_options(model, image):
    detector = levan.Detector([model])
    found = detector.detect(image)
    assert_same(detector.detect(image, max_detections=2), found[:2])
    assert_same(found[found.scores >= found.scores[1]], found[[0, 1]])
    assert len(found[0]) == 1
    assert (
        len(detector.detect(image, overlap=None)) > len(detector.detect(image, overlap=None, interval=2)) > len(found)
    )
    assert len(detector.detect(image, threshold=50)) == 0


def test_by_default_small_windows_in_a_large_photo_need_more(model, image):
    detector, large = levan.Detector([model]), np.tile(image, (9, 8, 1))
    assert_same(detector.detect(image), detector.detect(image, threshold=model.threshold))
    default, fixed = (detector.detect(large, threshold=t, overlap=None, interval=1) for t in (None, model.threshold))
    assert 0 < len(default) < len(fixed)
    assert_same(default[:20], fixed[:20])


def test_voting_does_not_depend_on_the_threshold(model, image):
    plain, voting = (levan.Detector([replace(model, voting=flag)]) for flag in (False, True))
    found = voting.detect(image, threshold=-1.5)
    assert (np.diff(found.scores) <= 0).all()
    assert found.scores[0] > plain.detect(image).scores[0]
    assert_same(voting.detect(image, threshold=found.scores[2]), found[:2])
    assert_same(voting.detect(image, overlap=None), plain.detect(image, overlap=None))


def test_sizes_select_windows(model, image):
    scanner = Scanner([replace(model, components=model.components[:2])])
    every, some = scanner.scan(image, 5), scanner.scan(image, 5, min_size=60, max_size=100)
    longer = every.windows[:, 2] - every.windows[:, 0]
    assert 0 < len(some) < len(every)
    assert_array_equal(some.scores, every.scores[(longer >= 60) & (longer <= 100)])


def test_threads_and_copies_change_nothing(model, image):
    detector = levan.Detector([model])
    expected = detector.detect(image, n_jobs=1)
    assert_same(detector.detect(image, n_jobs=3), expected)
    assert_same(pickle.loads(pickle.dumps(detector)).detect(Image.fromarray(image)), expected)
    for found in detector.detect_many([image] * 5, n_jobs=3):
        assert_same(found, expected)


def test_models_together_find_what_each_finds_alone(model, image):
    roots = tuple(type(c)(c.root, c.bias) for c in model.components)
    models = [
        model,
        replace(model, label="small", extra_octave=True, threshold=0, calibration=None),
        replace(model, label="coarse", interval=3, components=roots),
    ]
    together = levan.Detector(models).detect(image)
    for index, one in enumerate(models):
        alone, own = levan.Detector([one]).detect(image), together[together.labels == one.label]
        assert len(alone)
        assert_array_equal(own.boxes, alone.boxes)
        assert_array_equal(own.components, alone.components + 4 * index)
    assert np.isnan(together.parts[together.labels == "coarse"]).all()
    assert np.isnan(together.confidences[together.labels == "small"]).all()


def test_models_of_one_label_suppress_each_other(model, image):
    assert_same(levan.Detector([model, model]).detect(image), levan.Detector([model]).detect(image))


def test_a_mirror_component_scores_mirrored_features_alike(model, image):
    features = levan.hog(image)
    one, other = model.components[:2]
    assert_allclose(
        levan.correlate(HOG.mirror(features), other.root)[:, ::-1], levan.correlate(features, one.root), atol=1e-5
    )
    for name in "root", "parts", "anchors", "deformations", "box_regression":
        assert_array_equal(getattr(other.mirrored(), name), getattr(one, name))
    with pytest.raises(ValueError, match="read-only"):
        one.root[0] = 0


def test_a_batch_is_lazy_and_survives_a_bad_image(model, image, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    Image.fromarray(image).save(tmp_path / "good.png")
    detector = levan.Detector([model])
    bad, good = detector.detect_many(tmp_path)
    assert (len(bad), bad.source, good.error) == (0, tmp_path / "bad.jpg", None)
    assert "bad.jpg" in bad.error
    assert_same(next(detector.detect_many(iter(lambda: tmp_path / "good.png", None))), good)


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (19, 19)])
def test_a_tiny_image_has_no_detections(model, shape):
    assert len(levan.Detector([model]).detect(np.zeros((*shape, 3), np.uint8), threshold=-100)) == 0


@pytest.mark.parametrize(
    "keywords",
    [{"threshold": np.nan}, {"threshold": "0"}, {"overlap": 2}, {"interval": 0}, {"max_detections": -1}, {"n_jobs": 0}],
)
def test_a_bad_option_is_named(model, image, keywords):
    with pytest.raises(levan.InputError, match=next(iter(keywords))):
        levan.Detector([model]).detect(image, **keywords)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (levan.hog, [np.zeros((9, 9, 2), np.uint8)], "shape"),
        (levan.hog, [np.zeros((9, 9), np.uint8), 0], "cell_size"),
        (levan.hog_pyramid, [np.zeros((9, 9), np.uint8), 7], "halve"),
        (levan.correlate, [np.zeros((9, 9, 31)), np.zeros((2, 2, 32))], "features must have shape"),
        (levan.correlate, [np.full((9, 9, 32), np.inf), np.zeros((2, 2, 32))], "finite"),
        (levan.distance_transform, [np.zeros(3), [1, 0, 1, 0]], "shape"),
        (levan.distance_transform, [[["a"]], [1, 0, 1, 0]], "real numbers"),
    ],
)
def test_a_bad_array_is_named(function, arguments, cause):
    with pytest.raises(levan.InputError, match=cause):
        function(*arguments)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_reaches_into_a_scan(model):
    scanner = Scanner([model] * 200)
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        scanner.scan(np.zeros((2000, 2000, 3), np.uint8), 40, threshold=9, threads=2)  # minutes, if left to finish


def test_detecting_loads_no_heavy_library(model, tmp_path):
    levan.Detector([model]).save(tmp_path / "m.levan")
    code = (
        "import sys, numpy, levan; levan.load(sys.argv[1]).detect(numpy.zeros((50, 50), 'u1'));"
        "print({'scipy', 'sklearn', 'matplotlib', 'requests'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, "m.levan"], cwd=tmp_path, text=True).strip() == "set()"


def test_supervision(model, image):
    found = levan.Detector([model]).detect(image)
    converted = found.to_supervision(["other", "thing"])
    assert_array_equal(converted.xyxy, found.boxes)
    assert_array_equal(converted.confidence, found.confidences)
    assert (set(converted.class_id), set(converted.data["class_name"])) == ({1}, {"thing"})
