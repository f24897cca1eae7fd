from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import levan
from levan.datasets.precision import average_precision
from levan.dpm.detection.context import Rescorer
from levan.dpm.detection.options import Options
from levan.dpm.model import Context
from levan.dpm.training.calibration import Outcomes
from levan.dpm.training.context import with_context


@pytest.fixture
def models(model):
    """Scores of "a" rise to the right of the image and with the best "b"; those of "b" fall by 0.25."""
    first, second = model.components[:2], model.components[2:]
    settings = {"calibration": (2.0, 0.5), "max_confidence": 0.9, "threshold": 0.0}
    return [
        replace(model, label="a", components=first, context=Context(("b", "a"), [1, *[0] * 7, 0.5, 0, 0]), **settings),
        replace(model, label="b", components=second, context=Context(("a",), [*[0] * 9, -0.25]), **settings),
    ]


def test_scores_move_with_the_box_and_the_best_of_each_label(models, image):
    detector = levan.Detector(models)
    plain = detector.detect(image, threshold=-1)
    best_b = 1 / (1 + np.exp(-6 * (plain.scores[plain.labels == "b"].max() + 0.3)))
    centres = plain.boxes[:, ::2].mean(axis=1) / image.shape[1] - 0.5
    expected = plain.scores + np.where(plain.labels == "a", centres + 0.5 * best_b, -0.25)
    order = np.argsort(-expected)[: (expected > -1).sum()]
    found = detector.detect(image, threshold=-1, context=True)
    assert set(found.labels) == {"a", "b"}
    assert_allclose(found.scores, expected[order], atol=1e-5)
    assert_array_equal(found.boxes, plain.boxes[order])
    assert_allclose(found.confidences, 0.9 / (1 + np.exp(-2 * found.scores - 0.5)), atol=1e-4)


def test_cuts_apply_to_the_new_scores(models, image):
    detector = levan.Detector(models)
    every = detector.detect(image, threshold=-1, context=True)
    middle = len(every) // 2
    cuts = [
        ({}, (every.scores > 0).sum()),
        ({"threshold": every.scores[middle]}, middle),
        ({"confidence": every.confidences[middle]}, middle + 1),
        ({"threshold": -1, "max_detections": 2}, 2),
    ]
    for keywords, count in cuts:
        assert_array_equal(detector.detect(image, context=True, **keywords).scores, every.scores[:count])


def test_context_survives_saving_and_ignores_other_labels(models, model, image, tmp_path):
    levan.Detector([replace(model, label="other"), *models[::-1]]).save(tmp_path / "three.levan")
    (found,) = levan.load(tmp_path / "three.levan").detect_many([image], threshold=-1, context=True)
    expected = levan.Detector(models).detect(image, threshold=-1, context=True)
    assert_allclose(found.scores[found.labels != "other"], expected.scores, atol=1e-6)


def test_an_image_with_nothing_in_it(models):
    assert not levan.Detector(models).detect(np.zeros((1, 1, 3), np.uint8), context=True, threshold=9)


def test_context_needs_its_labels(models, model, image):
    with pytest.raises(levan.InputError, match="1 are not loaded, such as b"):
        levan.Detector(models[:1]).detect(image, context=True)
    with pytest.raises(levan.InputError, match="has no context"):
        levan.Detector([model]).detect_many([image], context=True)


@pytest.mark.parametrize(("labels", "weights"), [(("a",), [0] * 9), (("a", "a"), [0] * 11), (("a",), [np.nan] * 10)])
def test_a_wrong_context_is_refused(labels, weights):
    with pytest.raises(levan.InputError, match="context"):
        Context(labels, weights)


def test_training_learns_that_one_label_comes_with_another(model):
    rng, n = np.random.default_rng(0), 600
    has_table = rng.random(n) < 0.3
    has_bottle = has_table & (rng.random(n) < 0.8)
    scores = np.array([has_bottle * 0.2 + rng.normal(-0.6, 0.15, n), has_table + rng.normal(-0.8, 0.05, n)], "f4")
    boxes = np.tile([0.2, 0.2, 0.6, 0.6], (n, 1))
    outcomes = [
        Outcomes(own, truth, np.arange(n), np.zeros(n, int), boxes, truth.sum(), np.arange(n))
        for own, truth in zip(scores, (has_bottle, has_table), strict=True)
    ]
    models = [replace(model, label=label, components=model.components[:1]) for label in ("bottle", "table")]
    rescorer, labels = Rescorer(with_context(models, outcomes)), np.array(["bottle", "table"])

    def rescored_bottle(pair):
        columns = boxes[:2], pair, labels, labels, np.zeros((2, 0, 4)), np.arange(2), np.full(2, np.nan)
        found = rescorer.rescore(levan.Detections(*columns, source="", image_size=(1, 1)), Options(threshold=-99))
        return found.scores[found.labels == "bottle"][0]

    before, after = (average_precision(own, has_bottle) for own in (scores[0], [*map(rescored_bottle, scores.T)]))
    assert after > before + 0.15
