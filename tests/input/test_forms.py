"""Every way in gives an image in any form the result of its clean equivalent. Training and learning test theirs."""

import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from drawn import draw_picture
from forms import BAD, FORMS, lists_the_bad_files, save_in_forms

import levan
from levan.app.cli import main
from levan.app.site.runs import Runs
from levan.app.site.server import create_app
from levan.images.loading import load_image

PICTURE, BOX = draw_picture(np.random.default_rng(0), "cart")
CLEAN = np.asarray(PICTURE)


@pytest.fixture
def paths(tmp_path):
    return save_in_forms([PICTURE] * len(FORMS), tmp_path / "my photos")


def run(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    assert ending.value.code == 0


def test_python(paths):
    padded = np.pad(CLEAN, ((1, 2), (3, 4), (0, 1)))[1:-2, 3:-4, :3]
    planar, backwards = CLEAN.transpose(2, 0, 1).copy().transpose(1, 2, 0), CLEAN[..., ::-1].copy()[..., ::-1]
    detector = levan.load("car")
    expected = detector.detect(CLEAN, threshold=-1.2)
    assert len(expected)
    for image in *paths, padded, planar, backwards, np.asfortranarray(CLEAN), CLEAN / 255, CLEAN.astype("u2") * 257:
        found = detector.detect(image, threshold=-1.2)
        assert np.array_equal(found.boxes, expected.boxes) and np.array_equal(found.scores, expected.scores)
        assert found.plot() == expected.plot()
        assert np.array_equal(levan.hog(image), levan.hog(CLEAN))
        assert np.array_equal(levan.hog_pyramid(image).levels[3], levan.hog_pyramid(CLEAN).levels[3])
        assert np.array_equal(load_image(image, 77), load_image(CLEAN, 77))


@pytest.mark.parametrize(
    "arrange",
    [np.asfortranarray, lambda a: a[::-1].copy()[::-1], lambda a: a.repeat(2, 1)[:, ::2], lambda a: a.astype(">f8")],
)
def test_kernels_take_any_layout(arrange):
    features = levan.hog(CLEAN)
    response = levan.correlate(features, root := features[2:7, 3:9].copy())
    assert np.array_equal(levan.correlate(arrange(features), arrange(root)), response)
    moved, clean = (levan.distance_transform(scores, [0.1, 0, 0.1, 0]) for scores in (arrange(response), response))
    assert np.array_equal(moved, clean)


def test_the_codebook(paths):
    rows = levan.VisualConcepts.load().transform([CLEAN, np.asfortranarray(CLEAN), *paths])
    assert rows[0].sum() and all((row != rows[0]).sum() == 0 for row in rows)


@pytest.mark.parametrize("form", ["table", "json", "coco", "voc", "yolo"])
def test_detect(paths, tmp_path, capsys, form):
    if sys.platform == "linux":  # where a name need not be text, as from an old archive
        paths[0].rename(paths[0].with_name(os.fsdecode(b"caf\xe9 \x1b<&>.png")))
    options = "--threshold", -1.2, "--format", form, "--out", tmp_path / "out", "--draw", tmp_path / "drawn"
    run("detect", "car", paths[0].parent, *options)
    assert lists_the_bad_files(capsys.readouterr().err)
    drawings = [path.read_bytes() for path in (tmp_path / "drawn").iterdir()]
    assert len(drawings) == len(FORMS) and len(set(drawings)) == 1


def test_evaluate(paths, capsys):
    folder, detector = paths[0].parent, levan.load("car")
    box = detector.detect(CLEAN, threshold=-1.1).boxes[0]
    rows = [f"{name};Car;{';'.join(map(str, box))}" for name in [*(path.name for path in paths), *BAD]]
    (folder / "Boxes.CSV").write_text("\r\n".join(["My boxes", "File;Class;X1;Y1;X2;Y2", *rows]), "utf-8-sig")
    run("evaluate", "car", folder, "--json")
    output = capsys.readouterr()
    result = json.loads(output.out)
    assert (result["ap"], result["n_images"]) == (1, len(FORMS)) and lists_the_bad_files(output.err)


def test_the_web_page(paths, tmp_path):
    (runs := tmp_path / "runs" / "mine").mkdir(parents=True)
    levan.Detector([replace(levan.load("car").models[0], threshold=-1.2)]).save(runs / "car.levan")
    site = create_app(Runs(runs.parent), "secret").test_client()
    site.get("/?token=secret")
    answers = [site.post("/detect?detector=learned/mine", data=path.read_bytes()).json for path in paths]
    assert answers[0]["found"] and all(answer["found"] == answers[0]["found"] for answer in answers)
    for data in BAD.values():
        assert "cannot read" in site.post("/detect?detector=learned/mine", data=data).json["error"]
    assert "20,000,000 bytes" in site.post("/detect?detector=learned/mine", data=bytes(20_000_001)).json["error"]
