"""The files that a run leaves for other programs: the boxes that it found, and the graph of its phrases."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from levan.arrays import Bools
from levan.datasets.writing import coco_document, coco_polygons
from levan.dpm.detection.detections import Detections
from levan.images.loading import image_size
from levan.images.outlines import outlines
from levan.webly.run.folder import Places
from levan.webly.run.gathered import gather_photos
from levan.webly.run.results import Example, RunResult
from levan.webly.similar import VERSION as GRAPH_VERSION
from levan.webly.sources import Photo


def boxes_text(folder: Path, result: RunResult, masks: Mapping[Photo, Sequence[Bools]]) -> str:
    """The instances in each training photo with their outlines, as COCO. File names are relative to the run's folder.

    Other tools look for photos only below that folder, so those from elsewhere are gathered in it.
    """
    examples = [example for example in result.examples if example.instances]
    gathered = gather_photos(folder, [example.photo.path for example in examples])
    named = [(gathered[each.photo.path], _as_detections(each, result.concept)) for each in examples]
    document = coco_document(named, [result.concept])
    for image, example in zip(document["images"], examples, strict=True):
        image["source"] = Places(folder).name_of(example.photo.path)
    rows = [(example.phrase, mask) for example in examples for mask in masks[example.photo]]
    for annotation, (phrase, mask) in zip(document["annotations"], rows, strict=True):
        corner, size = np.reshape(annotation["bbox"], (2, 2))
        polygons = [corner + polygon * size / mask.shape[::-1] for polygon in outlines(mask)]
        area = round(float(size.prod() * mask.mean()), 2)
        annotation |= {"phrase": phrase, "segmentation": coco_polygons(polygons), "area": area}
    document["info"]["description"] = "Model-labelled boxes that levan found in its training images"
    return json.dumps(document)


def graph_text(result: RunResult) -> str:
    """Each phrase's outcome and nearest others, for `similar_phrases`."""
    phrases = {
        each.name: {"fate": each.fate, "similar": [(name, round(likeness, 3)) for name, likeness in each.similar]}
        for each in result.phrases
    }
    return json.dumps({"version": GRAPH_VERSION, "phrases": phrases})


def _as_detections(example: Example, concept: str) -> Detections:
    size = image_size(example.photo.path)
    boxes = np.array([instance.box for instance in example.instances]) * np.tile(size, 2)
    scores = np.array([instance.score for instance in example.instances])
    return Detections(boxes, scores, np.array([concept] * len(scores)), source=example.photo.path, image_size=size)
