"""Training and detecting with deep features, through the calls that users make."""

import pickle

import numpy as np
import pytest
from drawn import draw_picture
from PIL import Image

import levan
from levan.app.commands import show
from levan.features.deep.encoding import Encoding
from levan.images.boxes import iou
from levan.supervised.deep import _scene, choose_side
from levan.supervised.training_set import training_set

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


def test_ten_real_photos_give_a_good_detector_that_ignores_other_things(network, shared):
    horses = levan.read_dataset(shared / "data/voc2007", "trainval")
    detector = levan.train(horses[:10], label="horse", features="deep")
    assert levan.evaluate(detector, horses[10:30]).ap > 0.5  # 0.59 or 0.67, by the seed and the BLAS
    others = sorted((shared / "data/background").iterdir())[:8]
    assert sum(map(len, detector.detect_many(others))) <= 2


@pytest.mark.parametrize(("object_side", "side"), [(200, 448), (70, 896), (12, 1344)])
def test_small_objects_raise_the_resolution(object_side, side):
    sample = levan.Sample(np.zeros((600, 1000, 3), np.uint8), [[5, 5, 5 + object_side, 5 + object_side]], ("dot",))
    assert choose_side([training_set([sample], [(1000, 600)], "dot")]) == side


def test_components_are_refused():
    with pytest.raises(levan.InputError, match="one component"):
        levan.train(drawn_samples(5, seed=0), features="deep", components=3)


def test_a_box_stays_on_its_object_when_a_cut_out_photo_gets_a_border():
    sample = levan.Sample(np.zeros((60, 100, 3), np.uint8), [[0, 0, 100, 60]], ("dot",))
    data = training_set([sample], [(100, 60)], "dot").with_borders(0.5)
    pixels, boxes = data.photos[0].open()
    encoding = Encoding(np.zeros((pixels.shape[0] // 10, pixels.shape[1] // 10, 256), np.int8), np.zeros(256, np.int8))
    np.testing.assert_allclose(_scene(data, 0, encoding).boxes, boxes / 10)
    assert boxes.tolist() == [[50, 50, 150, 110]]
