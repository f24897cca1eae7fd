import re

import pytest
from letters import scene
from PIL import Image

import levan
from levan.app.cli import main
from levan.dpm.training.calibration import Outcomes
from levan.files.cache import cache_folder
from levan.images.identity import photo_ids
from levan.supervised import bundle, training
from levan.supervised.checkpoints import Checkpoints
from levan.supervised.options import Options


def samples(seeds):
    drawn = [(letter, *scene(seed, (110, 100), letter=letter)) for seed in seeds for letter in ["FU"[seed % 2]]]
    return [levan.Sample(pixels, boxes, [letter]) for letter, pixels, boxes in drawn]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("letters")
    rows = ["filename,class,xmin,ymin,xmax,ymax", "0.png,rare,0,0,50,50"]
    for number, sample in enumerate(samples(range(12))):
        Image.fromarray(sample.image).save(folder / f"{number}.png")
        rows.append(f"{number}.png,{sample.labels[0]},{','.join(map(str, sample.boxes[0]))}")
    (folder / "boxes.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def detector(folder):
    return levan.train(folder)


def test_a_data_set_gives_one_detector_of_its_labels(detector):
    assert detector.labels == ("F", "U")
    assert levan.evaluate(detector, samples(range(100, 112))).ap > 0.9
    assert levan.evaluate(detector, samples(range(100, 112)), context=True).ap > 0.9
    assert [model.provenance["held out"]["objects"] for model in detector.models] == [6, 6]


def test_an_interrupted_run_resumes(folder, detector, tmp_path, monkeypatch, caplog):
    started, recipe = [], training.train_hog

    def interrupted_once(data, options):
        started.append(data.label)
        if started == ["F", "rare", "U"]:
            raise KeyboardInterrupt
        return recipe(data, options)

    monkeypatch.setattr(training, "train_hog", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        levan.train(folder)
    levan.train(folder).save(tmp_path / "resumed")
    detector.save(tmp_path / "whole")
    assert started == ["F", "rare", "U", "rare", "U"]
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert "skipped: training needs at least 5 boxes, but there are 1 usable boxes of 'rare'" in caplog.text
    assert not list((cache_folder() / "training").iterdir())


def test_only_the_same_run_is_resumed(detector):
    def checkpoints(some, labels=("F", "U"), **options):
        return Checkpoints(some, photo_ids(each.image for each in some), labels, Options(**options))

    first = samples(range(2))
    moved = [first[0], levan.Sample(first[1].image, first[1].boxes + 1, first[1].labels)]
    checkpoints(first).save(detector.models[0], Outcomes(n_objects=2))
    model, held_out = checkpoints(first, n_jobs=1).load("F")
    assert (model.label, held_out.n_objects) == ("F", 2)
    others = checkpoints(moved), checkpoints(first, mirror=False), checkpoints(first, ["F"])
    assert not any([checkpoints(first).load("U"), *(other.load("F") for other in others)])
    (path,) = (cache_folder() / "training").glob("*/*.levan")
    path.write_bytes(path.read_bytes()[:-400] + bytes(400))
    assert checkpoints(first).load("F") is None
    checkpoints(first).remove()


def test_the_bundle_command_recalibrates_into_the_folder_it_is_given(shared, tmp_path, monkeypatch):
    some = levan.read_dataset(shared / "data/voc2007", "trainval")[:25]
    monkeypatch.setattr(bundle, "read_dataset", lambda *_: some)
    bundle.main(["VOC2007", "horse", "person", "--recalibrate", "--out", str(tmp_path / "new")])
    (old,), (new,) = levan.load("horse").models, levan.load(tmp_path / "new/horse.levan").models
    assert (new.components[0].root == old.components[0].root).all()
    assert new.calibration not in (None, old.calibration)
    assert (new.context.labels, len(new.training_photos)) == (("horse", "person"), 25)


def test_repeated_labels_and_backgrounds_add_up(folder, tmp_path, capsys):
    options = ["--label", "U", "--label", "f", "--label", "U", "--out", str(tmp_path / "out.levan")]
    for seed in range(2):
        (tmp_path / str(seed)).mkdir()
        Image.fromarray(scene(seed, height=(8, 9))[0]).save(tmp_path / f"{seed}/plain.png")
        options += ["--background", str(tmp_path / str(seed))]
    with pytest.raises(SystemExit) as stop:
        main(["train", str(folder), *options])
    assert not stop.value.code
    models = levan.load(tmp_path / "out.levan").models
    assert [(model.label, model.provenance["data"]["photos"]) for model in models] == [("U", 14), ("f", 14)]
    assert re.search(r"held-out AP.*\nU +[\d.]+ +6 +14\nf +[\d.]+ +6 +14\nmean +[\d.]+\nSaved", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"label": ["F", "G"]}, r"labels are F \(6\), U \(6\), rare \(1\): 'G' is not among them"),
        ({"label": "rare"}, "at least 5 boxes"),
        ({"label": []}, "list of labels is empty"),
        ({"features": "sift"}, "features must be"),
    ],
)
def test_what_cannot_work_stops_at_once(folder, keywords, cause):
    with pytest.raises(levan.InputError, match=cause):
        levan.train(folder, **keywords)


def test_images_need_boxes(folder):
    with pytest.raises(levan.InputError, match="or images and their boxes"):
        levan.train([folder / "0.png"])
