import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from forms import lists_the_bad_files, save_in_forms
from PIL import Image

import levan
from levan.app.cli import main
from levan.images.boxes import iou
from levan.images.identity import photo_ids
from levan.runs import store
from levan.webly.hog import tasks
from levan.webly.similar import similar_phrases
from levan.webly.sources import FolderSource, Gathered


def saved(run):
    return {path.relative_to(run / "stages").as_posix() for path in run.glob("stages/*/*.safetensors")}


def stages_redone(run, before):
    return sorted(name.split("/")[0] for name in saved(run) - saved(before))


def fates(run):
    return {name: entry["fate"] for name, entry in json.loads((run / "graph.json").read_text())["phrases"].items()}


def same_model(run, other):
    return (run / "cart.levan").read_bytes() == (other / "cart.levan").read_bytes()


def test_it_finds_new_objects_and_names_their_phrase(finished, draw):
    detector, rng = levan.load(finished / "cart.levan"), np.random.default_rng(1)
    for kind in ["cart", "kite"] * 4:
        picture, box = draw(rng, kind, (320, 256), (0.3, 0.45))
        found = detector.detect(picture)
        assert found.scores[0] > 0.8 and (found.scores[1:] < 0.5).all()
        assert iou(found.boxes, box)[0, 0] > 0.6
        assert found.phrases[0].endswith(kind)
        assert found.labels[0] == "cart"
    assert not any(len(detector.detect(draw(rng, None, (320, 256))[0])) for _ in range(4))
    assert all(len(component.parts) for component in detector.components)


def test_it_finds_objects_smaller_than_its_roots(finished, draw):
    picture, box = draw(np.random.default_rng(2), "cart", (320, 256), (0.17, 0.17))
    assert iou(levan.load(finished / "cart.levan").detect(picture, threshold=-1).boxes[0], box)[0, 0] > 0.6


def test_objects_that_fill_their_photos(world, tmp_path, draw):
    (tmp_path / "close").mkdir()
    for path in world.root.glob("images/*_cart/*.jpg"):
        if "last" not in path.parent.name:
            close_up = Image.open(path).crop((world.boxes[path] + [-2, -2, 2, 2]).tolist())
            close_up.save(tmp_path / "close" / f"{path.parent.name}{path.name}")
    detector = world.learn(tmp_path / "one", images=tmp_path / "close")
    picture, box = draw(np.random.default_rng(3), "cart", (320, 256), (0.3, 0.45))
    assert iou(detector.detect(picture).boxes[0], box)[0, 0] > 0.6
    assert len(detector.detect(close_up))
    world.learn(tmp_path / "shared out", images=tmp_path / "close", n_jobs=3)  # one superngram gets all the threads
    assert same_model(tmp_path / "one", tmp_path / "shared out")


def test_photos_in_any_form_give_the_same_detector(world, finished, tmp_path, capsys):
    for folder in [*(world.root / "images").iterdir(), world.root / "background"]:
        pictures = map(Image.open, sorted(folder.glob("[0-9]*")))
        save_in_forms(pictures, tmp_path / folder.relative_to(world.root), bad=folder.name == "last_cart")
    folders = [f"--{name}={tmp_path / name}" for name in ("images", "background", "out")]
    with pytest.raises(SystemExit):
        main(["learn", "cart", "--jobs=1", *folders])
    assert lists_the_bad_files(capsys.readouterr().err)
    assert same_model(tmp_path / "out", finished)


def test_clutter_is_pruned_and_a_split_phrase_merged(finished):
    assert fates(finished) == {"kite": "learned", "last cart": "pruned", "red cart": "learned", "toy cart": "learned"}
    assert len(list(finished.glob("stages/roots/*"))) == 2
    (first, likeness), (second, unlikeness) = similar_phrases(finished, "Red_Cart")
    assert (first, second) == ("toy cart", "kite")
    assert likeness > 0.8 > 0.3 > unlikeness


def test_the_exported_boxes_lie_on_the_objects(finished, world):
    coco = json.loads((finished / "boxes.json").read_text())
    paths = {image["id"]: (finished / image["source"]).resolve() for image in coco["images"]}
    overlaps = []
    for annotation in coco["annotations"]:
        path, (x, y, width, height) = paths[annotation["image_id"]], annotation["bbox"]
        assert annotation["phrase"] == path.parent.name.replace("_", " ")
        overlaps.append(iou([x, y, x + width, y + height], world.boxes[path])[0, 0])
    assert len(overlaps) > 45
    assert np.mean(overlaps) > 0.7


def test_supervision_opens_the_exported_boxes_with_their_photos(finished):
    supervision = pytest.importorskip("supervision")
    opened = supervision.DetectionDataset.from_coco(str(finished), str(finished / "boxes.json"))
    assert len(opened) > 45 and all(image.size and len(found) for _, image, found in opened)


def test_excluding_a_phrase_relearns_nothing_else(world, finished, run_copy):
    detector = world.learn(run_copy, exclude=["KITE"])
    assert stages_redone(run_copy, finished) == ["graph", "ids", "trials"]
    assert fates(run_copy)["kite"] == "excluded"
    carts = [each for each in levan.load(finished / "cart.levan").components if each.phrase != "kite"]
    assert all(np.array_equal(a.root, b.root) for a, b in zip(detector.components, carts, strict=True))
    assert "kite" not in (run_copy / "boxes.json").read_text()


def test_changes_redo_only_what_depends_on_them(world, finished, run_copy, tmp_path):
    images = shutil.copytree(world.root / "images", tmp_path / "moved")
    world.learn(run_copy, images=images)
    assert stages_redone(run_copy, finished) == []
    assert same_model(run_copy, finished)

    shutil.copy(images / "kite/01.jpg", images / "kite/02.jpg")
    detector = world.learn(run_copy, images=images, parts=False)
    redone = ["graph", "ids", "images", "parts", "parts", "phrases", "pools", "roots", "trials"]
    assert stages_redone(run_copy, finished) == redone
    assert not any(len(component.parts) for component in detector.components)


def test_an_interrupted_and_a_killed_run_resume_to_the_same_model(world, finished, tmp_path):
    folders = "--images", world.root / "images", "--background", world.root / "background", "--out", tmp_path
    for stage, how, status in ("phrases", signal.SIGINT, 130), ("roots", signal.SIGKILL, -9):
        process = subprocess.Popen(
            [sys.executable, "-m", "levan", "learn", "cart", *folders, "--jobs", "2"], stderr=subprocess.PIPE
        )
        while process.poll() is None and not any(tmp_path.glob(f"stages/{stage}/*.safetensors")):
            time.sleep(0.005)
        process.send_signal(how)
        errors = process.communicate(timeout=60)[1]  # which also waits for the workers, who hold the pipe
        assert process.returncode == status
        assert how == signal.SIGKILL or b"Traceback" not in errors
    assert not (tmp_path / "cart.levan").exists()
    world.learn(tmp_path, n_jobs=2)
    assert same_model(tmp_path, finished)


def test_a_full_disk_stops_the_run_and_a_damaged_stage_is_redone(world, finished, run_copy, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    victim = min(run_copy.glob("stages/roots/*"))
    victim.write_bytes(victim.read_bytes()[:100])
    with monkeypatch.context() as patch, pytest.raises(levan.LevanError, match=r"No space left.*resume"):
        patch.setattr(store, "atomic_write", full)
        world.learn(run_copy)
    world.learn(run_copy)
    assert same_model(run_copy, finished)


def test_a_failed_phrase_is_reported_and_the_others_go_on(world, run_copy, monkeypatch, caplog):
    find_roots = tasks.find_roots
    monkeypatch.setattr(tasks, "find_roots", lambda *work: 1 / 0 if "kite" in str(work[1]) else find_roots(*work))
    assert all(each.phrase != "kite" for each in world.learn(run_copy).components)
    assert "kite failed: ZeroDivisionError" in caplog.text
    assert fates(run_copy)["kite"] == "failed"


@pytest.mark.parametrize("query", ["thumbnails", "images"])
def test_a_refusal_is_not_a_verdict(world, finished, run_copy, query):
    source = FolderSource(world.root / "images", "cart")
    answer = getattr(source, query)
    setattr(source, query, lambda name, count: Gathered(refusal="HTTP 429") if name == "kite" else answer(name, count))
    world.learn(run_copy, images=source)
    assert fates(run_copy)["kite"] == "refused"
    world.learn(run_copy)
    assert same_model(run_copy, finished)


def test_the_budget_limits_superngrams(world, run_copy):
    world.learn(run_copy, max_phrases=1)
    assert fates(run_copy)["kite"] == "over the budget"


def test_a_flat_folder_is_one_phrase_even_with_the_run_inside(world, tmp_path):
    images = shutil.copytree(world.root / "images/red_cart", tmp_path / "flat")
    for _ in range(2):
        detector = world.learn(images / "run", images=images, parts=False)
        assert fates(images / "run") == {"cart": "learned"}
    assert {each.phrase for each in detector.components} == {"cart"}


def test_a_list_of_phrases_keeps_the_folders_own_default(world, run_copy):
    detector = world.learn(run_copy, phrases=["red cart", "toy cart"])
    assert detector.models[0].provenance["settings"]["images_per_phrase"] == 600


def test_repeated_backgrounds_add_up(world, finished, run_copy, tmp_path):
    options = [f"--images={world.root / 'images'}", f"--out={run_copy}", "--jobs=1"]
    for half, pattern in ("first", "0*"), ("second", "[12]*"):
        (tmp_path / half).mkdir()
        options.append(f"--background={tmp_path / half}")
        for path in (world.root / "background").glob(pattern):
            shutil.copy(path, tmp_path / half)
    with pytest.raises(SystemExit):
        main(["learn", "cart", *options])
    assert stages_redone(run_copy, finished) == [] and len(levan.read_run(run_copy).examples) > 50


def test_the_model_records_its_photos_and_sizes_and_claims_no_more_than_it_knows(world, finished):
    (model,) = levan.load(finished / "cart.levan").models
    run = levan.read_run(finished)
    assert np.isin(photo_ids(example.photo.path for example in run.examples), model.training_photos).all()
    assert model.photo_side == 500
    assert model.calibration is None  # eight photos were kept back
    assert {each.phrase for each in model.components} == {"kite", ""}  # red and toy carts cannot be told apart


@pytest.mark.parametrize(("images", "background"), [("all", "all/other"), ("all/carts", "all")])
def test_a_folder_inside_the_other_keeps_its_photos_to_itself(world, finished, run_copy, tmp_path, images, background):
    for name, source in sorted({images: "images", background: "background"}.items()):
        shutil.copytree(world.root / source, tmp_path / name)
    world.learn(run_copy, images=tmp_path / images, background=tmp_path / background)
    assert same_model(run_copy, finished) and fates(run_copy) == fates(finished)
    with pytest.raises(levan.InputError, match="same folder"):
        world.learn(run_copy, images=tmp_path / "all", background=tmp_path / "all")


def test_clutter_alone_gives_an_error_and_a_report(world, tmp_path):
    with pytest.raises(levan.LevanError, match=r"nothing was learned.*roots are noise"):
        world.learn(tmp_path, images=world.root / "images/last_cart")
    assert "No detector was learned" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "cart.levan").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"images": "no such folder"}, "cannot list the folder"),
        ({"images": ["a.jpg"]}, "folder or a Source"),
        ({"background": []}, "0 usable images"),
        ({"background": [np.zeros((9, 9))]}, "list of image files"),
        ({"exclude": "kyte"}, "did you mean 'kite'"),
        ({"features": "sift"}, "features must be"),
        ({"boxes": [3]}, "boxes must be"),
        ({"max_phrases": 0}, "max_phrases"),
        ({"random_state": -1}, "random_state"),
        ({"out": Path(__file__)}, "not a folder"),
    ],
)
def test_bad_input_is_named(world, options, cause):
    with pytest.raises(levan.InputError, match=cause):
        world.learn(**{"out": None} | options)


@pytest.mark.parametrize(
    ("folder", "phrase", "status", "text"),
    [
        ("", "toy cart", 0, "\tred cart\n"),
        ("", "last cart", 1, "pruned"),
        ("stages", "kite", 1, "not the folder of a run"),
    ],
)
def test_the_similar_command(finished, capsys, folder, phrase, status, text):
    with pytest.raises(SystemExit) as stop:
        main(["similar", str(finished / folder), phrase])
    assert stop.value.code == status
    assert text in capsys.readouterr()[status]
