"""Scoring a COCO results list, from the two files to the twelve figures, beside pycocotools."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import levan

DETECTIONS = 100  # an image, half of them near objects


@pytest.fixture(scope="module")
def files(shared, tmp_path_factory):
    """The true boxes of the test sample as COCO, and made-up detections."""
    folder, random = tmp_path_factory.mktemp("scoring"), np.random.default_rng(0)
    samples = levan.read_dataset(shared / "data/voc2007", "test")
    labels = sorted({label for sample in samples for label in sample.labels})
    truths, results = [], []
    for image_id, sample in enumerate(samples):
        (folder / sample.image.name).symlink_to(sample.image)
        boxes = np.hstack([sample.boxes[:, :2], sample.boxes[:, 2:] - sample.boxes[:, :2]]).astype(float)
        records = [{"image_id": image_id, "category_id": labels.index(label)} for label in sample.labels]
        for record, box, is_crowd in zip(records, boxes.tolist(), sample.difficult.tolist(), strict=True):
            truths.append(record | {"id": len(truths) + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": is_crowd})
        for rank, index in enumerate(random.integers(len(boxes), size=DETECTIONS)):
            box = np.abs(boxes[index] + random.normal(0, 0.25, 4) * np.tile(boxes[index, 2:], 2)).round(2).tolist()
            label = {"category_id": int(random.integers(len(labels)))} if rank % 2 else {}
            results.append(records[index] | label | {"bbox": box, "score": random.random()})
    images = [{"id": image_id, "file_name": sample.image.name} for image_id, sample in enumerate(samples)]
    categories = [{"id": number, "name": label} for number, label in enumerate(labels)]
    document = {"info": {}, "images": images, "annotations": truths, "categories": categories}
    (folder / "truth.json").write_text(json.dumps(document))
    (folder / "results.json").write_text(json.dumps(results))
    return folder / "results.json", folder / "truth.json"


def with_levan(files):
    return list(levan.evaluate(*files, metric="coco").coco.values())


def with_pycocotools(files):
    truth = COCO(files[1])
    scoring = COCOeval(truth, truth.loadRes(str(files[0])), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    return scoring.stats


def test_scoring_a_results_list(measure, files):
    peers = {"pycocotools": with_pycocotools}
    [figures] = measure("score 100,000 saved detections", "levan", with_levan, [files], peers)
    assert figures == pytest.approx(with_pycocotools(files), abs=1e-3)
