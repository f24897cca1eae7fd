import logging
import weakref

import numpy as np
import pytest
from forms import BAD, save_in_forms
from letters import scene, scenes
from PIL import Image, ImageDraw

import levan
from levan.app.cli import main
from levan.datasets.samples import Sample
from levan.dpm.training import photos
from levan.images.loading import load_image
from levan.supervised.hog import prepare
from levan.supervised.training_set import Split, training_set


def ap(detector, **keywords):
    images, boxes = scenes(range(100, 110), **keywords)
    return levan.evaluate(detector, [Sample(image, own, ["F"]) for image, own in zip(images, boxes, strict=True)]).ap


@pytest.fixture(scope="module")
def detector():
    return levan.train(*scenes(range(12)), label="F", n_jobs=2)


def test_photos_that_all_hold_the_object_suffice(detector):
    assert ap(detector) > 0.9
    assert ap(detector, flipped=True) > 0.9
    found = detector.detect(scene(200)[0])
    assert len(found) == 1
    assert np.isnan(found.confidences[0])  # twelve photos cannot calibrate it
    assert detector.models[0].provenance["data"]["boxes"] == 12


def test_the_thread_count_does_not_change_the_model(detector, tmp_path):
    detector.save(tmp_path / "two")
    levan.train(*scenes(range(12)), label="F", n_jobs=1).save(tmp_path / "one")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_without_mirroring_only_one_facing_is_found():
    detector = levan.train(*scenes(range(12)), label="F", mirror=False)
    assert len(detector.components) == 1
    own, mirrored = (detector.detect(scene(200, flipped=f)[0], threshold=-2).scores[0] for f in (False, True))
    assert own > mirrored + 0.3


def test_objects_smaller_than_a_root():
    small = {"size": (90, 70), "height": (30, 38)}
    assert ap(levan.train(*scenes(range(10), **small), label="F"), **small) > 0.9


def test_objects_that_fill_their_photos():
    images, boxes = scenes(range(8), size=(52, 68), height=(66, 68))
    detector = levan.train(images, boxes, label="F", background=[scene(seed, height=(8, 9))[0] for seed in range(8)])
    assert ap(detector) > 0.8


@pytest.mark.parametrize("upright", [False, True])
def test_thin_boxes_train(upright):
    def bar(seed):
        picture, (x, y) = Image.fromarray(scene(seed, (260, 90), (8, 9))[0]), (5 + 3 * seed, 5 + 4 * seed)
        ImageDraw.Draw(picture).rectangle((x, y, x + 199, y + 13), "white", "black", 2)
        if upright:
            return Sample(picture.transpose(Image.Transpose.TRANSPOSE), [[y, x, y + 14, x + 200]], ["bar"])
        return Sample(picture, [[x, y, x + 200, y + 14]], ["bar"])

    detector = levan.train([bar(seed) for seed in range(0, 12, 2)])
    assert detector.models[0].provenance["data"]["boxes"] == 6
    assert levan.evaluate(detector, [bar(seed) for seed in range(1, 12, 2)]).ap > 0.9


def test_photos_with_no_hard_negative_train():
    def badge(top):
        picture = Image.new("RGB", (160, 130), "grey")
        ImageDraw.Draw(picture).ellipse((50, top, 113, top + 63), "white", "black", 6)
        return Sample(picture, [[50, top, 114, top + 64]], ["badge"])

    detector = levan.train([badge(top) for top in range(0, 64, 10)])
    assert levan.evaluate(detector, [badge(15), badge(45)]).ap == 1


def test_confidences_need_enough_photos(caplog):
    assert levan.train(*scenes(range(6))).models[0].calibration is None
    assert "no confidences: calibrating takes 20 objects and 15 photos, and there were 6 and 6" in caplog.text


def test_a_photo_whose_object_has_no_place_gives_no_negatives():
    sample = Sample("a.jpg", [[np.nan, 0, 9, 9], [1, 2, 30, 40]], ["F", "F"])
    data = training_set([sample], [(200, 100)], "F")
    assert data.photos[0].boxes[data.photos[0].is_crowd].tolist() == [[0, 0, 200, 100]]
    assert data.usable[0].tolist() == [False, True]


def test_odd_boxes_and_images_are_counted_and_skipped(tmp_path, caplog):
    images, boxes = scenes(range(8))
    boxes[0] += [[5, 5, 5, 40], [np.nan, 0, 9, 9], [900, 900, 990, 990], [0, 0, 140, 10], [3, 3, 20, 54]]
    Image.fromarray(images[1]).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:1500])
    with caplog.at_level(logging.INFO):
        detector = levan.train(
            [*images, tmp_path / "gone.jpg", tmp_path / "cut.jpg"], boxes + [boxes[1]] * 2, label="F"
        )
    assert detector.models[0].provenance["data"]["boxes left out"] == {
        "empty, outside the image or not a number": 3,
        "over 9 times as long as wide, unlike the others": 1,
        "in an image that cannot be read": 1,
        "under 1200 pixels in area": 1,
    }
    assert "Training should take about 1 min" in caplog.text
    assert "gone.jpg" in caplog.text
    assert caplog.text.count("cut.jpg") == 1
    assert ap(detector) > 0.8


@pytest.mark.parametrize(
    ("n_photos", "step", "expected"), [(3, 1, [1] * 3), (30, 1, [6] * 5), (5000, 2, [1000]), (5000, 200, [1000] * 5)]
)
def test_cross_validation_goes_on_until_it_has_enough_objects(n_photos, step, expected):
    samples = [Sample("", [[0, 0, 9, 9]], ["other" if number % step else "F"]) for number in range(n_photos)]
    data, split = training_set(samples, [(9, 9)] * n_photos, "F"), Split(np.arange(n_photos))
    assert [len(fold) for fold in split.folds(data.enough_to_validate(split.order))] == expected


def test_a_large_photo_is_shrunk_with_its_boxes():
    sample = Sample(np.zeros((1500, 2000), np.uint8), [[500, 250, 1000, 1250]], ["F"])
    pixels, boxes = prepare(training_set([sample], [(2000, 1500)], "F")).data.photos[0].open()
    assert (pixels.shape, boxes.tolist()) == ((480, 640, 3), [[160, 80, 320, 400]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"boxes": [[]] * 5 + [[[0, 0, 60, 60]]]}, "at least 5 boxes, but there are 1 usable"),
        ({"boxes": [[]]}, "6 images but 1"),
        ({"boxes": [[[1, 2, 3]]] * 6}, "shape"),
        ({"boxes": [[[0.1, 0.1, 0.5, 0.5]]] * 6}, "pixels in area"),
        ({"images": "photos/"}, "must be a list"),
        ({"memory_gb": 0.1}, "memory"),
        ({"components": 9}, "components"),
        ({"background": "no such folder"}, "no such folder"),
    ],
)
def test_what_cannot_work_stops_at_once(change, cause):
    images, boxes = scenes(range(6))
    with pytest.raises(levan.InputError, match=cause):
        levan.train(**{"images": images, "boxes": boxes} | change)


def test_a_detector_that_finds_nothing_is_said_to(caplog):
    levan.train([np.full((130, 130, 3), 128, np.uint8)] * 5, [[[40, 40, 90, 90]]] * 5)
    assert "finds no object even in its training photos" in caplog.text


def test_few_photos_are_in_memory_at_once(tmp_path, monkeypatch):
    alive, counts = weakref.WeakValueDictionary(), []

    def load_and_count(*arguments):
        pixels = alive[len(counts)] = load_image(*arguments)
        counts.append(len(alive))
        return pixels

    images, boxes = scenes(range(8), size=(90, 90))
    monkeypatch.setattr(photos, "load_image", load_and_count)
    levan.train(save_in_forms(map(Image.fromarray, images), tmp_path), boxes, n_jobs=1)
    assert len(counts) > 100 and max(counts) <= 3


def test_the_command_trains_alike_from_photos_in_any_form(detector, tmp_path, capsys):
    images, boxes = scenes(range(12))
    paths = save_in_forms(map(Image.fromarray, images), tmp_path)
    rows = [f"{path.name},F,{','.join(map(str, box))}" for path, (box,) in zip(paths, boxes, strict=True)]
    rows += [f"{name},F,10,10,60,70" for name in BAD if "cut" not in name]
    (tmp_path / "boxes.csv").write_text("\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows]), "utf-8")
    with pytest.raises(SystemExit) as stop:
        main(["train", str(tmp_path / "boxes.csv"), "--label", "F", "--out", str(tmp_path / "f.levan")])
    assert not stop.value.code
    detector.save(tmp_path / "clean.levan")
    assert (tmp_path / "f.levan").read_bytes() == (tmp_path / "clean.levan").read_bytes()
    assert [line[:17] for line in capsys.readouterr().err.splitlines()[-3:]] == ["warning: skipped:"] * 3


def test_thirty_real_photos_give_a_useful_calibrated_detector(shared):
    """This gives an AP of about 0.5, and the floor leaves room for another machine's rounding."""
    horses = [sample.only("horse") for sample in levan.read_dataset(shared / "data/voc2007", "trainval")]
    background = sorted((shared / "data/background").glob("*.jpg"))
    detector = levan.train(horses[:30], background=background[:30])
    assert levan.evaluate(detector, horses[-80:] + [Sample(path) for path in background[-40:]], fast=True).ap > 0.42
    (model,) = detector.models
    assert model.calibration and model.photo_side == 500 and len(model.training_photos) == 60
