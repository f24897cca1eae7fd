"""What users do with many photos, in Python and as whole processes, each beside the detection in it."""

import json
import os
import subprocess
import sys
import time
from functools import partial

import pytest

import levan
from levan.datasets import writing
from levan.images.listing import list_images
from levan.images.loading import load_image
from levan.supervised.evaluation import THRESHOLD

WRITERS = {
    "json": lambda found, labels: json.dumps(writing.json_record("a.jpg", found)),
    "coco": lambda found, labels: json.dumps(writing.coco_document([("a.jpg", found)], labels)),
    "voc": lambda found, labels: writing.voc_text("a.jpg", found),
    "yolo": lambda found, labels: writing.yolo_text(found, {label: n for n, label in enumerate(labels)}),
}


def with_children():
    return time.process_time() + sum(os.times()[2:4])


def detect_all(detector, photos, **options):
    return sum(map(len, detector.detect_many(photos, fast=True, n_jobs=1, **options)))


def run(*arguments, folder):
    command = [sys.executable, "-m", "levan", *map(str, arguments), "--fast", "--jobs", "1"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("form", WRITERS)
def test_writing(measure, photos, form):
    detector = levan.load("voc")
    results = list(detector.detect_many(photos, threshold=THRESHOLD, fast=True))
    job = f"write {sum(map(len, results)) // len(results)} detections as {form}"
    assert all(measure(job, "levan", partial(WRITERS[form], labels=detector.labels), results))


@pytest.mark.parametrize("model", ["person", "voc"])
def test_evaluating(measure, shared, model):
    detector, samples = levan.load(model), levan.read_dataset(shared / "data/voc2007", "test")[:100]
    photos = [load_image(sample.image) for sample in samples]
    alone = {"detection": lambda _: detect_all(detector, photos, threshold=THRESHOLD)}
    evaluate = partial(levan.evaluate, detector, fast=True, n_jobs=1)
    assert measure(f"evaluate {model}, 100 photos", "levan", evaluate, [samples], alone)[0].ap


@pytest.mark.benchmark(timer=with_children)
@pytest.mark.parametrize(("size", "count"), [("small", 100), ("camera", 2)])
@pytest.mark.parametrize("options", ["", "--draw drawn"])
def test_a_folder_on_the_command_line(measure, shared, camera_photos, tmp_path, size, count, options):
    (tmp_path / "photos").mkdir()
    for path in (paths := list_images(shared / "data/background" if size == "small" else camera_photos)[:count]):
        (tmp_path / "photos" / path.name).symlink_to(path)
    alone = partial(detect_all, levan.load("person"), list(map(load_image, paths)))
    command = partial(run, "detect", "person", "photos", *options.split(), folder=tmp_path)
    job = f"levan detect, {count} {size} photos {options}"
    assert b"person" in measure(job, "levan", lambda _: command(), [None], {"detection": lambda _: alone()})[0].stdout


@pytest.mark.benchmark(timer=with_children)
def test_evaluating_on_the_command_line(measure, shared, tmp_path):
    dataset = shared / "data/voc2007"
    photos = [load_image(sample.image) for sample in levan.read_dataset(dataset, "trainval")]
    alone = partial(detect_all, levan.load("horse"), photos, threshold=THRESHOLD)
    command = partial(run, "evaluate", "horse", dataset, "--split", "trainval", folder=tmp_path)
    job = f"levan evaluate, {len(photos)} photos"
    assert b"horse" in measure(job, "levan", lambda _: command(), [None], {"detection": lambda _: alone()})[0].stdout
