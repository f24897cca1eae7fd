"""Training and detecting with deep features, through the calls that users make."""

import pickle

import numpy as np
import pytest
from drawn import draw_picture
from PIL import Image

import levan
from levan.app.commands import show
from levan.images.boxes import iou

KINDS = "cart", "kite"


def drawn_samples(count, seed):
    rng, samples = np.random.default_rng(seed), []
    for kind in KINDS * count:
        picture, box = draw_picture(rng, kind, size=(240, 120), share=(0.25, 0.5))
        samples.append(levan.Sample(np.asarray(picture), [box], (kind,)))
    return samples


@pytest.fixture(scope="module")
def detector(network):
    return levan.train(drawn_samples(5, seed=0), features="deep")


def test_five_pictures_of_each_label_find_it_in_new_ones(detector):
    assert detector.labels == KINDS
    for sample in drawn_samples(2, seed=1):
        found = detector.detect(sample.image)
        assert found.labels.tolist() == list(sample.labels)
        assert iou(found.boxes, sample.boxes).item() > 0.6


def test_a_saved_or_pickled_detector_gives_the_same_detections(detector, tmp_path):
    detector.save(tmp_path / "both.levan")
    image = drawn_samples(1, seed=2)[0].image
    expected = detector.detect(image, threshold=-1)
    for copy in levan.load(tmp_path / "both.levan"), pickle.loads(pickle.dumps(detector)):
        found = copy.detect(image, threshold=-1, n_jobs=1)
        np.testing.assert_array_equal(found.scores, expected.scores)
        np.testing.assert_array_equal(found.boxes, expected.boxes)


def test_show_draws_and_describes_a_deep_model(detector, tmp_path, capsys):
    detector.save(tmp_path / "both.levan")
    show.command(str(tmp_path / "both.levan"), tmp_path / "both.png")
    assert "deep features, of the photo at 448 pixels" in capsys.readouterr().out
    red, _, blue = np.array(Image.open(tmp_path / "both.png").convert("RGB"), int).T
    assert (red > blue + 100).mean() > 0.01 and (blue > red + 100).mean() > 0.01
