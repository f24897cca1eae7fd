"""The commands as users run them, with a small made-up model that finds one fixed texture."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tiles import BOXES, make_workspace

import levan
from levan.app.timing import score_difference
from levan.images.boxes import iou


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_workspace("a <tile>")


def test_the_table_has_a_row_for_each_detection(run):
    heading, *rows = run("detect tile.levan photos").out.splitlines()
    assert heading.split() == ["image", "label", "score", "confidence", "x1", "y1", "x2", "y2"]
    assert {row.split()[0]: list(map(int, row.split()[-4:])) for row in rows} == {
        f"photos/{name}": box for name, box in BOXES.items()
    }


def test_the_search_options_reach_the_detector(run, monkeypatch):
    asked, detect_many = {}, levan.Detector.detect_many
    monkeypatch.setattr(levan.Detector, "detect_many", lambda *a, **k: asked.update(k) or detect_many(*a, **k))
    assert "2 detections" in run("detect tile.levan photos --fast --min-size 30 --max-size 90").err
    assert (asked["fast"], asked["min_size"], asked["max_size"]) == (True, 30, 90)


def test_the_sizes_that_are_searched_are_mentioned_once(run):
    assert "--min-size" not in run("detect tile.levan photos").err
    levan.Detector([replace(levan.load("tile.levan").models[0], photo_side=88)]).save("tile.levan")
    assert run("detect tile.levan photos").err.count("about 128 pixels or more; --min-size reaches") == 1
    reaching = run("detect tile.levan photos --min-size 60").err
    assert reaching.count("--min-size reaches objects of 60") == 1 and "2 detections" in reaching


def test_confidence_replaces_the_threshold(run):
    assert "not calibrated" in run("detect tile.levan photos --confidence 0.5", 1).err
    levan.Detector([replace(levan.load("tile.levan").models[0], calibration=(5, -3))]).save("tile.levan")
    assert "2 detections" in run("detect tile.levan photos --confidence 0.8").err
    assert "a lower --confidence" in run("detect tile.levan photos --confidence 0.99").err


def test_a_bad_image_is_reported_and_keeps_its_place(run):
    Path("photos/0.jpg").write_text("<html>")
    Path("photos/.DS_Store").write_text("litter")
    output = run("detect tile.levan photos --format json")
    bad, good, _ = json.loads(output.out)
    assert "not an image" in bad["error"] and bad["detections"] == []
    assert (good["width"], good["detections"][0]["box"]) == (176, BOXES["1.png"])
    assert "skipped: cannot read photos/0.jpg" in output.err and "1 skipped" in output.err


def test_pycocotools_reads_and_scores_the_coco_output(run):
    run("detect tile.levan photos --format coco --out found.json")
    truth = COCO("found.json")
    assert [image["file_name"] for image in truth.loadImgs([1, 2])] == list(BOXES)
    assert truth.imgToAnns[2][0]["bbox"] == [80, 40, 64, 64]
    scoring = COCOeval(truth, truth.loadRes(json.loads(Path("found.json").read_text())["annotations"]), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("options", ["voc --out photos", "yolo --out photos", "coco --out photos/found.json"])
def test_what_is_written_reads_back_and_evaluates(run, options):
    run(f"detect tile.levan photos --format {options}")
    samples = levan.read_dataset("photos")
    assert np.allclose([sample.boxes[0] for sample in samples], list(BOXES.values()), atol=0.01)
    assert {sample.labels for sample in samples} == {("a <tile>",)}
    assert json.loads(run("evaluate tile.levan photos --json --plot curve.svg").out)["ap"] == 1
    assert "<svg" in Path("curve.svg").read_text()


def test_drawing_twice_replaces_only_drawings(run):
    Image.open("photos/1.png").save("photos/1.bmp")
    for _ in range(2):
        assert "in 3 images" in run("detect tile.levan photos --draw photos/drawn").err
    assert sorted(path.name for path in Path("photos/drawn").rglob("*.jpg")) == ["1-2.jpg", "1.jpg", "2.jpg"]
    red, _, blue = Image.open("photos/drawn/1.jpg").getpixel((40, 60))
    assert red > blue + 100


@pytest.mark.parametrize(("name", "form"), [("drawn.JPG", "JPEG"), ("drawn.png", "PNG")])
def test_the_names_of_single_outputs_give_their_form(run, name, form):
    for _ in range(2):
        run(f"detect tile.levan photos/1.png --draw {name} --out found.json")
    assert Image.open(name).format == form and json.loads(Path("found.json").read_text())[0]["detections"]
    assert "name a folder" in run(f"detect tile.levan photos --draw {name}", 1).err
    assert "name the model first" in run("detect photos/1.png tile.levan", 1).err


def test_photos_and_labels_are_never_replaced_unasked(run):
    Image.open("photos/1.png").save("1.jpg")
    Path("photos/1.txt").write_text("mine")
    before = Path("1.jpg").read_bytes()
    assert "among the inputs" in run("detect tile.levan 1.jpg --draw . --overwrite", 1).err
    assert "--overwrite" in run("detect tile.levan photos --draw .", 1).err
    assert "1 of 2 images" in run("detect tile.levan photos --format yolo --out photos").err
    assert Path("photos/more/2.txt").read_text().startswith("0 ")
    assert Path("1.jpg").read_bytes() == before and Path("photos/1.txt").read_text() == "mine"
    run("detect tile.levan photos --format yolo --out photos --overwrite")
    assert Path("photos/1.txt").read_text().startswith("0 ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("detect absent.levan photos", "absent.levan"),
        ("detect photos/1.png photos", "1.png"),
        ("detect tile.levan absent.jpg", "absent.jpg: No such file"),
        ("detect tile.levan photos --overlap 7", "overlap"),
        ("detect tile.levan photos --draw tile.levan", "cannot write"),
        ("evaluate tile.levan photos --split test", "no annotations"),
        ("evaluate tile.levan photos --plot curve", ".png"),
        ("train absent --out x.levan", "absent"),
        ("train photos --out photos", "it is a folder"),
        ("show tile.levan --out tile.levan", ".png"),
        ("benchmark tile.levan --reference photos", "not a copy of voc-release5"),
    ],
)
def test_errors_are_one_line(run, line, cause):
    output = run(line, 1)
    [message] = output.err.splitlines()
    assert message.startswith("error: ") and cause in message and not output.out


def test_show_prints_the_origin_and_draws(run):
    output = run("show tile.levan,tile.levan").out
    assert output.count("8x8 cells, 0 parts") == 2 and "images: 1" in output
    assert Image.open("models.png").height > 2 * 8 * 30


def test_benchmark_times_each_image(run):
    rows = [line.split() for line in run("benchmark tile.levan photos --repeats 1").out.splitlines()[2:]]
    assert [row[0] for row in rows] == [*BOXES, "mean"] and rows[0][1] == "176x128"


def test_a_window_that_one_side_lacks_counts_as_a_difference():
    assert score_difference(np.array([0.5, 0.1]), np.array([0.1, 0.5]), -1) == 0
    assert score_difference(np.array([0.5]), np.array([0.5, -0.25]), -1) == 0.75


@pytest.mark.skipif("VOC_RELEASE5" not in os.environ, reason="set VOC_RELEASE5 to a compiled copy of the reference")
def test_benchmark_agrees_with_a_working_reference(run):
    output = run(f"benchmark horse photos --reference {os.environ['VOC_RELEASE5']} --threshold -1.5 --repeats 1").out
    assert float(output.split()[-1]) < 1e-4


def test_train_names_the_labels_then_trains(run):
    rows = [f"{name},{','.join(map(str, box))},tile" for name, box in BOXES.items()]
    Path("photos/boxes.csv").write_text("\n".join([*rows, "1.png,0,0,30,30,corner"]))
    refusal = run("train photos --out x.levan", 1).err
    assert "1 usable boxes of 'corner'" in refusal and "2 usable boxes of 'tile'" in refusal
    assert "'horse' is not among them" in run("train photos --label horse --out x.levan", 1).err

    texture, random = Image.open("photos/1.png").crop(BOXES["1.png"]), np.random.default_rng(1)
    for index in range(12):
        picture = Image.fromarray(random.integers(0, 256, (16, 22), np.uint8)).resize((176, 128)).convert("RGB")
        x, y = random.integers(0, 60, 2).tolist()
        picture.paste(texture, (x, y))
        picture.save(f"photos/extra{index}.png")
        rows.append(f"extra{index}.png,{x},{y},{x + 64},{y + 64},tile")
    Path("photos/boxes.csv").write_text("\n".join(rows[1:]))
    run("train photos --out x.levan --no-mirror --components 1 --jobs 1")
    detector = levan.load("x.levan")
    assert detector.labels == ("tile",) and len(detector.components) == 1
    assert iou(detector.detect("photos/1.png").boxes[0], BOXES["1.png"]) > 0.7


def test_detect_loads_no_heavy_library():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from levan.app.cli import main; main()"
    command = [sys.executable, "-c", script, "detect", "tile.levan", "photos", "--draw", "drawn"]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert "levan.dpm.detection.detector" in loaded and not {
        "sklearn",
        "scipy",
        "matplotlib",
        "requests",
        "joblib",
        "dask",
    } & set(loaded)


def test_ctrl_c_ends_a_batch_without_a_traceback():
    for index in range(3000):
        Path(f"photos/copy{index}.png").symlink_to("1.png")
    command = [sys.executable, "-um", "levan", "detect", "tile.levan", "photos"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        rows, errors = process.communicate()
    assert process.returncode == 130 and "Traceback" not in errors and rows.count("\n") < 3000
