import pickle
from dataclasses import replace

import numpy as np
import pytest
import tiles
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw

import levan
from levan.dpm.detection import cascade, cascade_statistics
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.latent import LatentSVM
from levan.dpm.training.mining import Mining, mine
from levan.dpm.training.photos import Photo
from levan.errors import InputError
from levan.images.boxes import iou
from levan.images.listing import list_images
from levan.images.loading import load_image


@pytest.fixture(scope="module")
def horses(shared):
    return list_images(shared / "data/phrases/horse/bay_horse")[:20]


@pytest.mark.parametrize("source", ["horse", "reference/models/horse_final.mat"])
def test_finds_the_same_objects_with_the_same_scores(shared, horses, source):
    detector = levan.load(shared / source if "/" in source else source)
    pairs = [
        (
            detector.detect(path, threshold=-0.5, max_size=600),
            detector.detect(path, threshold=-0.6, max_size=600, fast=True),
        )
        for path in horses
    ]
    errors = [
        np.where(iou(exact.boxes, fast.boxes) > 0.7, fast.scores, -9).max(axis=1, initial=-9) - exact.scores
        for exact, fast in pairs
    ]
    errors = np.concatenate(errors)
    assert len(errors) >= 8
    assert np.mean(abs(errors) < 0.1) >= 0.9
    assert np.median(abs(errors)) < 0.02


def test_depends_on_neither_threads_nor_other_models(horses):
    alone, together = levan.load("horse"), pickle.loads(pickle.dumps(levan.load(["bottle", "car", "horse", "sofa"])))
    expected = alone.detect(horses[0], threshold=-1, fast=True, n_jobs=1)
    (found,) = together.detect_many([horses[0]], threshold=-1, fast=True, n_jobs=3)
    assert len(expected)
    assert_array_equal(found.scores[found.labels == "horse"], expected.scores)
    assert_array_equal(found.boxes[found.labels == "horse"], expected.boxes)


@pytest.mark.parametrize("source", ["horse", "reference/models/horse_final.mat"])
def test_a_threshold_above_the_default_only_shortens_the_list(shared, horses, source):
    detector = levan.load(shared / source if "/" in source else source)
    usual = [detector.detect(path, fast=True).scores for path in horses[:8]]
    higher = np.median(np.concatenate(usual))
    for path, scores in zip(horses, usual, strict=False):
        assert_array_equal(detector.detect(path, threshold=higher, fast=True).scores, scores[scores > higher])


def ring(side, box):
    picture = Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(picture).ellipse(box, outline="black", width=max((box[2] - box[0]) // 10, 2))
    return picture


@pytest.fixture(scope="module")
def rings():
    """A root alone, for which a drawn ring scores 1 and a blank page -1."""
    pattern = levan.hog(ring(80, (10, 10, 70, 70)))
    root = np.dstack([pattern[..., :31] - pattern[..., :31].mean(), np.zeros((8, 8))])
    return Model("ring", (Component(root * 2 / np.vdot(root, pattern), np.full(2, -1)),))


def test_works_on_drawings_with_a_model_that_would_fire_on_any_photo(rings):
    root = rings.components[0].root + np.r_[np.full(31, 0.02), 0]
    pattern = levan.hog(ring(80, (10, 10, 70, 70)))
    greedy = replace(rings, components=(replace(rings.components[0], root=root * 1.2 / np.vdot(root, pattern)),))
    for model in rings, greedy:
        exact, fast = (
            levan.Detector([model]).detect(ring(240, (90, 50, 170, 130)), threshold=-0.4, fast=f) for f in (False, True)
        )
        assert_allclose(fast.boxes[0], exact.boxes[0])
        assert_allclose(fast.scores[0], exact.scores[0], atol=0.05)


@pytest.mark.parametrize("left", [40, 48, 56])
@pytest.mark.parametrize("top", [24, 32])
def test_finds_a_texture_that_matches_at_one_window_only(tmp_path, monkeypatch, left, top):
    """Half of these lie between the windows at which the prefilter starts."""
    monkeypatch.chdir(tmp_path)
    tiles.save_detector("tile")
    box = [left, top, left + 64, top + 64]
    assert levan.load("tile.levan").detect(tiles.photo(box), fast=True).boxes.tolist() == [box]


@pytest.mark.parametrize("fast", [False, True])
def test_min_size_enlarges_the_image_for_small_objects(rings, fast):
    detector, picture = levan.Detector([rings]), ring(200, (120, 40, 148, 68))
    picture.paste(ring(100, (10, 10, 90, 90)), (0, 100))
    usual, found = (detector.detect(picture, threshold=0.2, min_size=size, fast=fast) for size in (None, 24))
    assert (len(usual), len(found)) == (1, 2)
    assert iou(found.boxes, np.array([[120, 40, 148, 68]])).max() > 0.7
    assert usual.scores[0] in found.scores
    assert len(detector.detect(picture, threshold=0.2, min_size=24, max_size=40, fast=fast)) == 1
    assert len(detector.detect(picture, threshold=0.2, min_size=1e-9, fast=fast)) == 2


@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (300, 25), (41, 41)])
def test_tiny_images_and_no_threshold(model, image, shape):
    pixels, detector = np.resize(image, (*shape, 3)), levan.Detector([model])
    found = detector.detect(pixels, threshold=-np.inf, overlap=None, fast=True)
    assert len(found) <= len(detector.detect(pixels, threshold=-np.inf, overlap=None))
    assert found.parts.shape[1:] == (3, 4)


def test_fast_must_be_true_or_false(model, image):
    with pytest.raises(InputError, match="fast must be True or False"):
        levan.Detector([model]).detect(image, fast="no")


def test_measured_statistics_have_the_form_of_the_shipped_ones(horses, tmp_path):
    cascade_statistics.write_statistics(levan.load("horse").components, horses[:3], tmp_path / "statistics")
    measured, shipped = cascade.load_file(tmp_path / "statistics"), cascade.statistics()
    assert {name: array.shape for name, array in measured.items()} == {name: a.shape for name, a in shipped.items()}
    assert_allclose(measured["cell_encoder"].T @ measured["cell_decoder"], np.eye(32), atol=1e-3)
    assert np.corrcoef(measured["mean"], shipped["mean"])[0, 1] > 0.95


def test_fast_mining_finds_negatives_and_lowers_their_scores(horses):
    model = replace(levan.load("horse").models[0], voting=False)
    svm, photos = LatentSVM(model, cost=0.01), [Photo(path, max_side=300) for path in horses[:4]]
    pixels = [photo.open()[0] for photo in photos]
    positive = load_image(horses[5], 300)
    svm.replace_positives([(0, Scanner([model], fast=True).scan(positive, 3, limit=1, features=True))])
    before = max(Scanner([model]).scan(image, 4, limit=1).scores[0] for image in pixels)
    mine(svm, photos, range(4), Mining(fast=True))
    assert svm.negative_count > 10
    assert max(Scanner([svm.model]).scan(image, 4, limit=1).scores[0] for image in pixels) < before - 0.5
