"""What `levan detect` writes, and how levan and other tools read it back."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiles import BOXES, make_workspace, save_detector

import levan
from levan.app.searching import Search
from levan.files.outputs import RECORD_NAME

TRUE_ROW = "0 0.409091 0.4375 0.363636 0.5\n"  # the tile in 1.png
OTHER_ROW = "0 0.1 0.1 0.1 0.1\n"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_workspace("tile")


def boxes(path, **keywords):
    return {s.image.name: s.boxes.round().tolist() for s in levan.read_dataset(path, **keywords)}


def test_csv_is_chosen_by_its_extension_and_holds_no_formula(run):
    save_detector("=cmd|x; =1")
    run("detect tile.levan photos -o found.CSV")
    first, second = csv.DictReader(Path("found.CSV").read_text().splitlines())
    assert (first["image"], first["label"], first["confidence"]) == (str(Path("photos/1.png")), "'=cmd|x; =1", "")
    assert [float(second[key]) for key in ("x1", "y1", "x2", "y2")] == BOXES["more/2.png"]
    assert '"\'=cmd|x; =1"' in Path("found.CSV").read_text()
    assert levan.read_dataset("found.CSV")[0].labels == ("=cmd|x; =1",)


@pytest.mark.parametrize("options", ["-o x.xlsx", "-o x.csv --format json", "-o x.json --format yolo", "-o x.xml"])
def test_an_extension_that_would_mislead_is_refused(run, options):
    assert "cannot write" in run(f"detect tile.levan photos {options}", 1).err
    assert not list(Path().glob("x.*"))


def test_the_voc_kits_results_files_hold_one_split(run):
    Path("photos/boxes.csv").write_text("file,x1,y1,x2,y2,split\n1.png,1,2,30,40,val\nmore/2.png,1,2,30,40,train")
    run("detect tile.levan photos --split val --format voc-results -o results")
    name, score, *corners = Path("results/comp3_det_val_tile.txt").read_text().split()
    assert (name, list(map(float, corners))) == ("1", [41, 25, 104, 88]) and float(score) == pytest.approx(1, abs=0.01)


def test_interrupted_yolo_output_has_its_classes(run, monkeypatch):
    def stop_after_one(search, images, results=Search.results):
        yield next(results(search, images))
        raise KeyboardInterrupt

    monkeypatch.setattr(Search, "results", stop_after_one)
    run("detect tile.levan photos --format yolo -o photos", 130)
    run("detect tile.levan photos --format dataset -o set", 130)
    assert [levan.read_dataset(path)[0].labels for path in ("photos", "set")] == [("tile",)] * 2


def test_no_label_and_no_photo_disturbs_the_list_of_classes(run):
    save_detector("a\ntile", "other")
    Path("photos/1.png").rename("photos/classes.png")
    run("detect tile.levan photos --format yolo -o photos")
    assert Path("photos/classes.txt").read_text() == "a tile\nother\n"
    assert {s.image.name: s.labels for s in levan.read_dataset("photos")}["classes.png"] == ("a tile", "other")


@pytest.mark.parametrize("names", [{"classes.txt": "cat\nTile\n"}, {"data.yaml": "names: [cat, tile]"}])
def test_labelling_in_place_follows_the_users_classes(run, names):
    [(name, text)] = names.items()
    Path("photos", name).write_text(text)
    Path("photos/1.txt").write_text(OTHER_ROW)
    run("detect tile.levan photos --format yolo -o photos")
    assert Path("photos/more/2.txt").read_text().startswith("1 ") and Path("photos", name).read_text() == text
    save_detector("dog")
    assert "has no class 'dog'" in run("detect tile.levan photos --format yolo -o photos", 1).err


def test_corrected_labels_keep_their_class_when_another_detector_follows(run):
    run("detect tile.levan photos --format yolo -o photos")
    Path("photos/1.txt").write_text(OTHER_ROW)
    save_detector("dog")
    run("detect tile.levan photos --format yolo -o photos")
    assert Path("photos/classes.txt").read_text() == "tile\ndog\n"
    assert Path("photos/1.txt").read_text() == OTHER_ROW and Path("photos/more/2.txt").read_text().startswith("1 ")


def test_a_photo_that_is_labelled_in_another_format_is_left_alone(run):
    Path("photos/boxes.csv").write_text("file,label,x1,y1,x2,y2\n1.png,tile,1,2,30,40")
    assert "1 of 2 images" in run("detect tile.levan photos --format voc -o photos").err
    assert [path.name for path in Path("photos").rglob("*.xml")] == ["2.xml"]


@pytest.mark.parametrize("keeps_record", [True, False])
@pytest.mark.parametrize(
    "options",
    ["--format voc", "--format yolo", "--format coco -o f.json", "-o f.json", "-o f.csv", "--format voc-results"],
)
def test_levans_detections_are_not_the_truth(run, caplog, options, keeps_record):
    Path("photos").rename("images")
    Path("labels").mkdir()
    Path("labels/1.txt").write_text(OTHER_ROW)
    Path("classes.txt").write_text("tile")
    Image.new("RGB", (99, 99)).save("images/empty.png")
    truth = boxes(".")
    run(f"detect tile.levan images {options}")
    for record in () if keeps_record else list(Path().rglob(RECORD_NAME)):
        record.unlink()
    assert boxes(".") == boxes(".", purpose="train") == truth == {"1.png": [[9, 6, 26, 19]], "empty.png": []}
    assert "a detector's own boxes left out" in caplog.text
    assert json.loads(run("evaluate tile.levan . --json").out)["ap"] == 0


def test_photos_that_levan_labelled_among_the_users_are_neither_truth_nor_background(run):
    shutil.copy("photos/more/2.png", "photos")
    Path("photos/1.txt").write_text(TRUE_ROW)
    run("detect tile.levan photos --format yolo -o photos")
    assert boxes("photos") == {"1.png": [BOXES["1.png"]]}


@pytest.mark.parametrize("purpose", ["train", "evaluate"])
def test_of_labels_written_in_place_only_the_corrected_count(run, caplog, purpose):
    run("detect tile.levan photos --format voc -o photos")
    Path("photos/1.xml").write_text(Path("photos/1.xml").read_text().replace("<xmin>41<", "<xmin>31<"))
    assert boxes("photos", purpose=purpose) == {"1.png": [[30, 24, 104, 88]]} and "to accept one" in caplog.text


@pytest.fixture
def prelabelled(run):
    (exif := Image.Exif())[0x0112] = 6
    Image.open("photos/1.png").rotate(90, expand=True).save("photos/turned.png", exif=exif)
    Image.new("RGB", (99, 99)).save("photos/classes.gif")
    run("detect tile.levan photos -o set/data.yaml")
    return {"1": [BOXES["1.png"]], "more_2": [BOXES["more/2.png"]], "turned": [BOXES["1.png"]], "classes-2": []}


def test_a_pre_labelled_data_set_is_split_and_upright(prelabelled):
    train, val = boxes("set", purpose="train"), boxes("set", purpose="evaluate")
    assert (len(train), len(val)) == (3, 1)
    assert {Path(name).stem: rows for name, rows in (train | val).items()} == prelabelled
    assert Image.open(next(Path("set/images").rglob("turned.jpg"))).size == (176, 128)


def test_pre_labelling_again_keeps_corrections_and_namesakes(run, prelabelled):
    label = next(Path("set/labels").rglob("1.txt"))
    label.write_text(OTHER_ROW)
    assert "1 of 4 images" in run("detect tile.levan photos --format dataset -o set").err
    Path("new").mkdir()
    shutil.copy("photos/more/2.png", "new/1.png")
    run("detect tile.levan new --format dataset -o set")
    assert label.read_text() == OTHER_ROW
    assert len(found := boxes("set")) == 5 and found["1-2.png"] == [BOXES["more/2.png"]]


def test_unchanged_pre_labels_are_trained_on_but_not_scored_against_until_accepted(prelabelled):
    next(path for path in Path("set/labels/train").glob("*.txt") if path.stem in prelabelled).write_text(OTHER_ROW)
    assert len(boxes("set", purpose="train")) == 3
    with pytest.raises(levan.InputError, match="no annotations by people"):
        boxes("set", purpose="evaluate")
    Path("set/labels/val", RECORD_NAME).unlink()
    assert len(boxes("set", purpose="evaluate")) == 1


def test_supervision_opens_the_data_set(prelabelled):
    dataset = pytest.importorskip("supervision").DetectionDataset
    opened = [
        dataset.from_yolo(f"set/images/{split}", f"set/labels/{split}", "set/data.yaml") for split in ("train", "val")
    ]
    assert {Path(path).stem: found.xyxy.round().tolist() for each in opened for path, _, found in each} == prelabelled
    assert opened[0].classes == ["tile"]


def test_datumaro_opens_the_data_set_and_the_coco_file(run, prelabelled):
    dataset = pytest.importorskip("datumaro").Dataset
    shutil.copytree("photos", "images/default")
    run("detect tile.levan images/default --format coco -o annotations/instances_default.json")
    opened = dataset.import_from("set", "yolo")
    assert {item.id: [np.round(box.points).tolist() for box in item.annotations] for item in opened} == prelabelled
    opened = dataset.import_from("annotations/instances_default.json", "coco_instances")
    assert [box.points for box in opened.get("1", "default").annotations] == [BOXES["1.png"]]


def test_ultralytics_opens_the_data_set(prelabelled, monkeypatch):
    for name, value in {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": os.curdir}.items():
        monkeypatch.setenv(name, value)
    data = pytest.importorskip("ultralytics.data")
    monkeypatch.setattr(data.utils, "check_font", lambda *_: None)  # which would download one
    settings = data.utils.check_det_dataset("set/data.yaml", autodownload=False)
    records = [each for split in ("train", "val") for each in data.YOLODataset(settings[split], data=settings).labels]
    assert {Path(each["im_file"]).stem: len(each["bboxes"]) for each in records} == {
        name: len(rows) for name, rows in prelabelled.items()
    }


def test_labelimg_opens_the_labels(prelabelled):
    reader, gui = pytest.importorskip("libs.yolo_io").YoloReader, pytest.importorskip("PyQt5.QtGui")
    photo, label = next(Path("set/images").rglob("1.png")), next(Path("set/labels").rglob("1.txt"))
    [(name, corners, *_)] = reader(str(label), gui.QImage(str(photo))).get_shapes()
    assert (name, [*corners[0], *corners[2]]) == ("tile", BOXES["1.png"])
