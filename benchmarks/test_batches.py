"""Writing detections, and evaluating beside the detection in it."""

import json
from functools import partial

import pytest

import levan
from levan.datasets import writing
from levan.images.loading import load_image
from levan.supervised.evaluation import THRESHOLD

WRITERS = {
    "json": lambda found, labels: json.dumps(writing.json_record("a.jpg", found)),
    "coco": lambda found, labels: json.dumps(writing.coco_document([("a.jpg", found)], labels)),
    "voc": lambda found, labels: writing.voc_text("a.jpg", found),
    "yolo": lambda found, labels: writing.yolo_text(found, {label: n for n, label in enumerate(labels)}),
}


def detect_all(detector, photos, **options):
    return sum(map(len, detector.detect_many(photos, fast=True, n_jobs=1, **options)))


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
