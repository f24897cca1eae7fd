import logging
import weakref

import numpy as np
import pytest
from forms import BAD, save_in_forms
from PIL import Image, ImageDraw

import levan
from levan.app.cli import main
from levan.datasets.samples import Sample
from levan.dpm.training import photos
from levan.images.loading import load_image
from levan.supervised.hog import prepare
from levan.supervised.training_set import training_set


def scene(seed, size=(150, 120), height=(56, 80), flipped=False):
    """Clutter with a letter F in it, and the F's box."""
    rng = np.random.default_rng(seed)
    picture = Image.fromarray(rng.integers(60, 200, (9, 11, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    for _ in range(8):
        pen.line((rng.random(4) * (size * 2)).tolist(), tuple(rng.integers(0, 256, 3)), 2)
    h = int(rng.integers(*height))
    w = h * 3 // 4
    x, y = int(rng.integers(size[0] - w + 1)), int(rng.integers(size[1] - h + 1))
    for left, top, right, bottom in [(0, 0, 0.3, 1), (0, 0, 1, 0.2), (0, 0.4, 0.75, 0.6)]:
        pen.rectangle((x + left * w, y + top * h, x + right * w - 1, y + bottom * h - 1), "white")
    if flipped:
        return np.asarray(picture)[:, ::-1], [[size[0] - x - w, y, size[0] - x, y + h]]
    return np.asarray(picture), [[x, y, x + w, y + h]]


def scenes(seeds, **keywords):
    return [list(column) for column in zip(*(scene(seed, **keywords) for seed in seeds), strict=True)]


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
