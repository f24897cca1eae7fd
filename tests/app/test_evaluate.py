"""`levan evaluate` on saved detections, on folders with no boxes, and with a report."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from tiles import BOXES, make_workspace, photo

import levan
from levan.app.commands import compare
from levan.images.identity import photo_ids


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Three photos of the tile. One box is right, one is half off, and one photo has another label's."""
    monkeypatch.chdir(tmp_path)
    make_workspace("a <tile>")
    photo(BOXES["1.png"]).rotate(0, translate=(8, 8), fillcolor="grey").save("photos/2.png")
    rows = "1.png,a <tile>,40,24,104,88", "more/2.png,a <tile>,112,40,176,104", "2.png,<b>,48,32,112,96"
    Path("photos/boxes.csv").write_text("\n".join(["file,label,x1,y1,x2,y2", *rows]))


def figures(run, line):
    return json.loads(run(f"evaluate {line} --json").out)["labels"]["a <tile>"]


@pytest.mark.parametrize(
    ("options", "saved"),
    [
        ("-o f.json", "f.json"),
        ("-o f.csv", "f.csv"),
        ("--format coco -o f.json", "f.json"),
        ("--format voc", "detections"),
        ("--format voc-results", "detections"),
    ],
)
def test_saved_detections_score_as_the_detector_does(run, options, saved):
    run(f"detect tile.levan photos {options}")
    live, read = figures(run, "tile.levan photos"), figures(run, f"{saved} photos")
    assert read["errors"] == live["errors"] == {"localisation": 1, "confusion": 1, "duplicate": 0, "background": 0}
    assert (read["default_precision"], read["default_recall"]) == (live["default_precision"], 0.5) == (1 / 3, 0.5)
    assert read["ap"] == live["ap"] > 0


def test_detections_of_a_namesake_in_another_split_do_not_count(run):
    for split, box in {"train": BOXES["more/2.png"], "val": BOXES["1.png"]}.items():
        Path("set", split).mkdir(parents=True)
        photo(box).save(f"set/{split}/a.png")
        Path(f"set/{split}/boxes.csv").write_text("file,label,x1,y1,x2,y2\na.png,a <tile>," + ",".join(map(str, box)))
    run("detect tile.levan set -o f.csv")
    shutil.copytree("set", "copy")
    run(f"detect tile.levan {Path('copy').absolute()} -o g.csv")
    assert [figures(run, f"{name} set")["default_precision"] for name in ("f.csv", "g.csv")] == [1, 1]


def test_detections_that_cannot_be_scored_are_refused(run):
    run("detect tile.levan photos --format yolo")
    assert "lacks a score" in run("evaluate detections photos", 1).err
    Path("f.csv").write_text("image,label,score,x1,y1,x2,y2\nother.png,a <tile>,1,2,3,40,50")
    assert "none of the images" in run("evaluate f.csv photos", 1).err
    assert "no such file" in run("evaluate absent.json photos", 1).err


def test_a_folder_with_no_boxes_has_its_detections_counted(run):
    Path("photos/boxes.csv").unlink()
    Image.new("RGB", (99, 99)).save("photos/empty.png")
    counted = figures(run, "tile.levan photos --report page.html")
    assert (counted["image_share"], counted["detections_per_image"], counted["ap"]) == (0.75, 0.75, None)
    assert run("evaluate tile.levan photos").out.splitlines()[1].split()[-3:] == ["75.0", "3", "0.75"]
    assert Path("page.html").read_text().count('<figure class="">') == 3


def test_the_report_shows_each_kind_of_error_and_keeps_labels_as_text(run):
    run("evaluate tile.levan photos --report page.html --metric coco")
    page = Path("page.html").read_text()
    strips = dict(part.split('"', 1) for part in page.split('<h3 class="key ')[1:])
    assert {kind: text.count('<figure class="">') for kind, text in strips.items()} == {
        "localisation": 1,
        "confusion": 1,
        "duplicate": 0,
        "background": 0,
        "missed": 1,
    }
    assert "on &lt;b&gt;" in strips["confusion"] and "overlap 0.33" in strips["localisation"] and "<tile>" not in page
    assert "among the inputs" in run("evaluate tile.levan photos/boxes.csv --plot photos/1.png --overwrite", 1).err


def test_scoring_a_model_on_its_training_photos_says_so(run):
    assert "trained on" not in "".join(run("evaluate tile.levan photos"))
    model = replace(levan.load("tile.levan").models[0], training_photos=photo_ids([photo(BOXES["1.png"])]))
    levan.Detector([model]).save("tile.levan")
    output = run("evaluate tile.levan photos --report page.html")
    assert "trained on 1 of the 3 images" in output.err
    assert "trained on 33%" in output.out and "trained on 33%" in Path("page.html").read_text()


def test_compare_prints_each_classs_ap_and_the_time_beside_the_references_models(run, shared, monkeypatch):
    samples = levan.read_dataset(shared / "data/voc2007", "trainval")[:6]
    rows = [(s.image, label, *box) for s in samples for label, box in zip(s.labels, s.boxes, strict=True)]
    Path("voc.csv").write_text("\n".join(["file,label,x1,y1,x2,y2", *(",".join(map(str, row)) for row in rows)]))
    monkeypatch.setattr(compare, "VOC2007_TEST_IMAGES", 6)
    lines = run(f"compare voc.csv horse,person horse --reference {shared}/reference/models").out.splitlines()
    ours, theirs = (
        f"{100 * levan.evaluate(levan.load(model), 'voc.csv').ap:.1f}"
        for model in ("horse", shared / "reference/models/horse_final.mat")
    )
    assert lines[0].split() == ["class", "horse,person", "horse", "voc-release5", "published"]
    assert lines[1].split() == ["horse", ours, ours, theirs, "58.1"] and lines[2].split()[2] == "-"
    assert lines[4].startswith("ms an image") and min(map(float, lines[4].split()[3:])) > 0
    assert "horse_final.mat" in run("compare voc.csv horse --reference photos", 1).err
