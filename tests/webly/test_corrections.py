import json
import shutil

import numpy as np
import pytest
from drawn import draw_folder
from PIL import Image

import levan
from levan.app.cli import main
from levan.images.boxes import iou
from levan.webly.run.correcting import PhotoSets, apply_corrections
from levan.webly.run.results import Example, Instance
from levan.webly.sources import Photo


def run_command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def example_of(run, path):
    return next(example for example in levan.read_run(run).examples if example.photo.path == path)


def test_a_dropped_phrase_stays_dropped_until_it_is_undone(world, finished, run_copy):
    corrections = levan.Corrections(run_copy)
    corrections.drop_phrase("KITE")
    for detector in levan.relearn(run_copy, n_jobs=1), world.learn(run_copy):
        assert "kite" not in {each.phrase for each in detector.components}
    run = levan.read_run(run_copy)
    assert run.verdict.n_photos < run.earlier_verdict.n_photos
    assert corrections.undo().phrase == "kite"
    levan.relearn(run_copy, n_jobs=1)
    assert (run_copy / "cart.levan").read_bytes() == (finished / "cart.levan").read_bytes()


def test_the_command_line_corrects_components_photos_and_boxes(world, finished, run_copy, capsys):
    components = levan.read_run(run_copy).components
    kite = next(each for each in components if each.phrase == "kite")
    carts = [example.photo.path for each in components if each.phrase != "kite" for example, _ in each.instances]
    box = world.boxes[carts[1]].round()
    typed = f"{carts[1]}:{','.join(map(str, box))}"
    options = "--drop-component", kite.number, "--drop-photo", carts[0], "--box", typed
    assert run_command("correct", run_copy, *options) == 0
    assert "0\tdrop component: kite" in capsys.readouterr().out
    assert run_command("relearn", run_copy, "--jobs=1") == 0

    assert "kite" not in {each.phrase for each in levan.read_run(run_copy).components}
    assert levan.read_run(run_copy).verdict.found == 1  # the kites that were kept back are no misses
    assert example_of(run_copy, carts[0]).note == "dropped by a correction"
    fixed = example_of(run_copy, carts[1])
    assert fixed.is_checked and np.multiply(fixed.instances[0].box, [160, 128] * 2) == pytest.approx(box, abs=0.01)
    redone = {path for path in run_copy.glob("stages/*/*") if not (finished / path.relative_to(run_copy)).exists()}
    assert {path.parent.name for path in redone} <= {"parts", "trials", "ids"}


def test_a_marked_false_alarm_scores_lower(finished, run_copy, tmp_path, draw):
    picture, box = draw(np.random.default_rng(5), "cart", (320, 256), (0.4, 0.4))
    wheels = box + np.array([0, 0.55, 0, 0]) * (box[3] - box[1])
    picture.paste("grey", wheels.astype(int).tolist())
    picture.save(path := tmp_path / "no wheels.png")
    before = levan.load(finished / "cart.levan").detect(path, threshold=-1.1)
    levan.Corrections(run_copy).mark_false_alarm(path, before.boxes[0])
    after = levan.relearn(run_copy, n_jobs=1).detect(path, threshold=-2)
    assert after.scores[0] < before.scores[0] - 0.1


def test_boxed_photos_are_learned_from_and_kept(world, run_copy, tmp_path):
    boxes = draw_folder(tmp_path / "boxed", "cart", 4, size=(480, 360), share=(0.2, 0.3))
    rows = [f"{path.name},{','.join(map(str, box))},wagon" for path, box in boxes.items()]
    (tmp_path / "boxed/boxes.csv").write_text("\n".join(["image,x1,y1,x2,y2,label", *rows]))
    world.learn(run_copy, boxes=tmp_path / "boxed")
    world.learn(run_copy, boxes=tmp_path / "boxed")
    assert [each.kind for each in levan.Corrections(run_copy)] == ["add boxes"]
    world.learn(run_copy)
    for path, box in boxes.items():
        (instance,) = example_of(run_copy, path).instances
        assert iou(np.multiply(instance.box, [480, 360] * 2), box)[0, 0] > 0.99
        assert instance.score > 0


def test_the_runs_own_boxes_can_be_edited_and_added(run_copy):
    document = json.loads((run_copy / "boxes.json").read_text())
    document["annotations"][0]["bbox"] = [1, 2, 30, 40]
    (run_copy / "boxes.json").write_text(json.dumps(document))
    levan.Corrections(run_copy).add_boxes(run_copy / "boxes.json")
    corrections = list(levan.Corrections(run_copy))
    assert len(corrections) == len(document["images"])
    assert ((1, 2, 31, 42),) in [each.boxes for each in corrections]


def test_a_corrected_photo_is_never_judged_and_is_known_after_a_move(world, run_copy, tmp_path):
    paths = sorted((world.root / "background").glob("*.jpg"))[:4]
    corrections = levan.Corrections(run_copy)
    corrections.set_boxes(shutil.copy(paths[0], tmp_path), [])
    corrections.drop_photo(paths[1])
    corrections.set_boxes(paths[1], [[0, 0, 80, 64], [80, 64, 999, 999]])  # which overrules the last
    corrections.mark_false_alarm(paths[3], [0, 0, 80, 64])
    located, background, kept_back, kept_back_background = ([Example(Photo(path))] for path in paths)
    located = [Example(located[0].photo, "cart", (Instance((0, 0, 1, 1), 1, 0),))]
    photos = apply_corrections(PhotoSets(located, background, kept_back, kept_back_background), [*corrections], "cart")
    assert [[each.box for each in example.instances] for example in photos.examples] == [
        [(0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1)]
    ]
    assert [(each.photo.path, each.false_alarms) for each in photos.background] == [
        (paths[0], ()),
        (paths[3], ((0, 0, 0.5, 0.5),)),
    ]
    assert (photos.kept_back, photos.kept_back_background) == (kept_back, [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--drop-phrase", "kyte"], "did you mean 'kite'"),
        (["--drop-component", "99"], "no component 99"),
        (["--drop-photo", "absent.jpg"], "cannot read the photo"),
        (["--box", "PHOTO:1,2,3"], "expected PHOTO:X1"),
        (["--box", "PHOTO:50,50,10,10"], "must cover"),
        (["--false-alarm", "PHOTO:0.1,0.1,0.9,0.9"], "must cover"),
        (["--false-alarm", "PHOTO:0,0,nan,9"], "four numbers"),
        (["--undo", "0"], "no correction 0"),
    ],
)
def test_a_wrong_correction_is_named_and_changes_nothing(run_copy, tmp_path, capsys, options, cause):
    Image.new("RGB", (99, 99)).save(photo := tmp_path / "a.png")
    options = [each.replace("PHOTO", str(photo)) for each in options]
    assert run_command("correct", run_copy, "--drop-phrase", "kite", *options) == 1
    assert cause in capsys.readouterr().err
    assert len(levan.Corrections(run_copy)) == 0


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"version": 2, "corrections": []}, "newer levan"),
        ({"version": 1, "corrections": [{"kind": "drop all"}]}, "no kind of correction"),
        ({"version": 1, "corrections": [{"kind": "drop photo", "photos": "a.jpg"}]}, "list of one path"),
        ({"version": 1, "corrections": [{"phrase": "kite"}]}, "damaged"),
    ],
)
def test_a_wrong_file_of_corrections_stops_the_run(run_copy, document, cause):
    (run_copy / "corrections.json").write_text(json.dumps(document))
    with pytest.raises(levan.InputError, match=cause):
        levan.relearn(run_copy)
