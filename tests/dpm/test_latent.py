from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import levan
from levan.dpm.detection.postprocessing import PostProcessor
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.calibration import fit_calibration
from levan.dpm.training.examples import LEAST_DEFORMATION, Examples, with_weights
from levan.dpm.training.latent import LatentSVM
from levan.dpm.training.mining import Mining, mine
from levan.dpm.training.parts import add_parts
from levan.dpm.training.photos import Photo
from levan.dpm.training.regression import fit_box_regression
from levan.dpm.training.roots import facing_away, lda_root, root_shape
from levan.features.hog import HOG
from levan.images.boxes import iou


def test_an_example_times_the_weights_is_the_engines_score(model, image):
    template = model.components[0]
    weights = np.random.default_rng(0).normal(0, 0.02, template.root.size + template.parts.size + 15)
    star = with_weights(template, weights)
    model = replace(model, components=(star, star.mirrored()))
    found = Scanner([model]).scan(image, 2, features=True)
    examples = Examples(star, HOG)
    examples.add(model, 0, found, np.arange(len(found)))
    assert set(found.components) == {0, 1}
    assert_allclose(np.hstack([examples.codes / 255, examples.extras]) @ weights, found.scores, atol=0.01)


@pytest.mark.parametrize("box", [(20, 20, 90, 70), (0, 0, 150, 110), (100, 0, 150, 60)])
def test_latent_search_is_the_best_overlapping_window(model, image, box):
    frame = (0, 0, 150, 110)
    found = Scanner([model]).scan(image, 5, latent=True, boxes=[box], overlap=0.6, frame=frame)
    assert len(found)
    for index, component in enumerate(model.components):
        every = Scanner([replace(model, components=(component,), padding=model.overhang)]).scan(image, 5)
        fitting = every[iou(every.windows.clip(0, frame[2:] * 2), box)[:, 0] >= 0.6]
        assert_allclose(found.scores[found.components == index], fitting.scores[:1], atol=1e-5)


def test_negatives_keep_away_from_boxes(model, image):
    scanner, box = Scanner([model]), (20, 20, 90, 70)
    every, away = scanner.scan(image, 3), scanner.scan(image, 3, boxes=[box], overlap=0.2, limit=500)
    assert_array_equal(away.scores, every.scores[iou(every.windows, box)[:, 0] <= 0.2][:500])


def test_mining_separates_within_a_bounded_cache(model, image):
    rng = np.random.default_rng(2)
    photos = [Photo(rng.integers(0, 256, (80, 80, 3), np.uint8)) for _ in range(6)] + [Photo("missing.jpg")]
    svm = LatentSVM(model, cost=0.1, cache_bytes=1e6)
    svm.replace_positives(
        [(7, Scanner([model]).scan(image, 5, latent=True, boxes=[(20, 20, 90, 70)], overlap=0.5, features=True))]
    )
    for _ in range(4):
        mine(svm, photos, range(7), Mining())
    scanner = Scanner([svm.model])
    assert 0 < svm.negative_count < 1e6 / 4352
    assert svm.positive_counts == [2, 2, 2, 2]
    assert scanner.scan(image, 5).scores[0] > 0.5 > -0.8 > scanner.scan(photos[0].image, 4).scores[0]
    assert min(c.deformations[:, ::2].min() for c in svm.model.components) >= LEAST_DEFORMATION * 0.999
    assert_array_equal(svm.model.components[1].root, HOG.mirror(svm.model.components[0].root))


def test_windows_inside_a_crowd_are_no_negatives(model, image):
    counts = []
    for is_crowd in False, True:
        svm = LatentSVM(model, cost=0.1)
        svm.replace_positives([(1, Scanner([model]).scan(image, 1, limit=1, features=True))])
        photo = Photo(image, np.array([[-500.0, -500, 900, 900]]), is_crowd=np.array([is_crowd]))
        mine(svm, [photo], [0], Mining())
        counts.append(svm.negative_count)
    assert counts[0] > counts[1] == 0


def test_a_model_without_a_photo_is_the_one_that_never_saw_it(model, image):
    photos = [Photo(np.random.default_rng(seed).integers(0, 256, (80, 80, 3), np.uint8)) for seed in range(2)]
    scanner, svms = Scanner([model]), [LatentSVM(model, cost=0.1) for _ in range(2)]
    positives = [
        (number, scanner.scan(image[::step].copy(), 1, limit=1, features=True)) for number, step in enumerate([1, -1])
    ]
    for count, svm in enumerate(svms, 1):
        svm.replace_positives(positives[:count])
        for number in range(count):
            svm.add_negatives(number, scanner.scan(photos[number].image, 2, limit=20, features=True))
        svm.optimise()
    never_saw, saw, without = (
        np.concatenate([each.root.ravel() for each in one.components])
        for one in (svms[0].model, svms[1].model, svms[1].without([1]))
    )
    assert np.linalg.norm(without - never_saw) < 0.3 * np.linalg.norm(saw - never_saw)


def test_box_regression_learns_a_shift_and_its_mirror_image(model, image):
    found, size = Scanner([model]).scan(image, 3), (150, 110)
    found = found[(found.windows > 10).all(axis=1) & (found.windows[:, 2:] < (130, 100)).all(axis=1)]
    truths = found.windows.copy()
    truths[:, ::2] += (0.1 * (truths[:, 2] - truths[:, 0]) * (-1) ** found.components)[:, None]
    fitted = fit_box_regression(model, ((found[[i]], truths[i], size) for i in range(len(found))))
    assert_allclose(PostProcessor([fitted]).finish(found, size, None, True, 10)[1], truths, atol=0.5)


def test_a_whitened_root_finds_its_example(image):
    scene = np.kron(image[:20, :25], np.ones((8, 8, 1), np.uint8))
    box = (48, 32, 112, 80)
    assert root_shape(np.array([[64.0, 48.0]])) == (6, 8)
    root = lda_root(HOG.windows(scene, box, (6, 8)))
    assert_allclose(levan.Detector([Model("x", (root,))]).detect(scene).boxes[0], box)


def test_examples_are_split_by_which_way_they_face():
    rng = np.random.default_rng(0)
    sides = rng.random(40) < 0.5
    away = facing_away(np.outer(2 * sides - 1, rng.normal(size=200)) + rng.normal(0, 2, (40, 200)), rng)
    assert len(set(away == sides)) == 1


def test_parts_cover_the_strongest_weights():
    root = np.zeros((6, 9, 32))
    root[:3, :3, 0] = root[3:, 6:, 1] = 1
    (star,) = add_parts(Model("x", (Component(root),)), 2, np.random.default_rng(0)).components
    assert sorted(star.anchors.tolist()) == [[0, 0], [12, 6]]


@pytest.mark.parametrize("ceiling", [0.8, 1])
def test_calibration_recovers_the_curve(model, ceiling):
    rng = np.random.default_rng(0)
    scores = rng.uniform(-1, 2, 40_000)
    curve = fit_calibration(scores, rng.random(40_000) < ceiling / (1 + np.exp(-3 * scores - 0.5)))
    assert curve[:2] == pytest.approx((3, 0.5), abs=0.15)
    assert curve.ceiling == pytest.approx(ceiling, abs=0.015)
    threshold = curve.applied_to(model).threshold
    assert ceiling / (1 + np.exp(-3 * threshold - 0.5)) == pytest.approx(0.5, abs=0.02)


def test_confidences_stay_under_the_ceiling(model, image):
    detector = levan.Detector([replace(model, calibration=(9.0, 3.0), max_confidence=0.8)])
    found = detector.detect(image, threshold=-1)
    assert_allclose(found.confidences, 0.8 / (1 + np.exp(-9 * found.scores - 3)), rtol=1e-4)
    cut = float(np.median(found.confidences))
    assert_array_equal(detector.detect(image, confidence=cut).scores, found.scores[found.confidences >= cut])
    assert not detector.detect(image, confidence=0.81)
