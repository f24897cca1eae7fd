"""Detections as a table, JSON, CSV, COCO, VOC and YOLO. `name` is the image's name as the file should give it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from pathlib import PurePath
from typing import Any, Protocol
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from levan.arrays import Bools, Floats, Ints
from levan.images.outlines import joined, outlines

CSV_HEADINGS = "image", "label", "score", "confidence", "x1", "y1", "x2", "y2", "phrase"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Found(Protocol):
    """What the writers read of `levan.Detections`, which lies in a higher layer."""

    @property
    def boxes(self) -> Floats: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def confidences(self) -> Floats: ...
    @property
    def labels(self) -> NDArray[np.str_]: ...
    @property
    def phrases(self) -> NDArray[np.str_]: ...
    @property
    def parts(self) -> Floats: ...
    @property
    def components(self) -> Ints: ...
    @property
    def named_parts(self) -> NDArray[np.object_]: ...
    @property
    def masks(self) -> Bools | None: ...
    @property
    def image_size(self) -> tuple[int, int]: ...
    @property
    def error(self) -> str | None: ...


def table_lines(
    results: Iterable[tuple[str, Found]], image_width: int, label_width: int, has_phrases: bool
) -> Iterator[str]:
    """A row for each detection as it comes, under a heading if there is any."""
    row = f"{{:{max(5, image_width)}}}  {{:{max(5, label_width)}}}  {{:>6}}  {{:>10}}"
    row += "  {:>5}" * 4 + "  {}" * has_phrases + "\n"
    heading = [row.format("image", "label", "score", "confidence", "x1", "y1", "x2", "y2", "phrase")]
    for name, found in results:
        for index in range(len(found.scores)):
            confidence = f"{found.confidences[index]:.2f}".replace("nan", "-")
            figures = f"{found.scores[index]:.3f}", confidence, *map(round, found.boxes[index].tolist())
            yield from heading
            parts = ", ".join(part.phrase for part in found.named_parts[index])
            yield row.format(name, found.labels[index], *figures, found.phrases[index] + f" with {parts}" * bool(parts))
            heading = []


def json_record(name: str, found: Found) -> dict[str, Any]:
    """Everything known of one image, as JSON values."""
    width, height = (None, None) if found.error else found.image_size
    columns = {
        "label": found.labels.tolist(),
        "phrase": found.phrases.tolist(),
        "score": _rounded(found.scores, 6),
        "confidence": _confidences(found),
        "box": _rounded(found.boxes),
        "component": found.components.tolist(),
        "parts": [[part for part in parts if not isnan(part[0])] for parts in _rounded(found.parts)],
    }
    if found.masks is not None:
        columns["segmentation"] = _segmentations(found)
    detections = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for detection, parts in zip(detections, found.named_parts, strict=True):
        if parts:
            detection["named_parts"] = [
                {"phrase": part.phrase, "box": _rounded(np.array(part.box)), "score": round(float(part.score), 6)}
                for part in parts
            ]
    return {"image": name, "width": width, "height": height, "error": found.error, "detections": detections}


def csv_rows(name: str, found: Found) -> list[list[object]]:
    """A row for each detection, under CSV_HEADINGS."""
    columns = found.labels.tolist(), _rounded(found.scores, 6), _confidences(found), _rounded(found.boxes)
    rows = zip(*columns, found.phrases.tolist(), strict=True)
    return [[name, label, score, confidence, *box, phrase] for label, score, confidence, box, phrase in rows]


def coco_document(results: Iterable[tuple[str, Found]], labels: Sequence[str]) -> dict[str, Any]:
    """A COCO data set whose annotations carry scores, so that they also serve as a COCO results list.

    If every image is named by a number of its own, as in COCO and VOC, that is its id. Otherwise ids count from 1.
    """
    named = [(name, _coco_entries(name, found, labels)) for name, found in results]  # which lets go of the masks
    stems = [PurePath(name).stem for name, _ in named]
    numbers = [int(stem) for stem in stems if re.fullmatch("[0-9]{1,15}", stem)]
    ids = numbers if len(set(numbers)) == len(named) else range(1, len(named) + 1)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (_, entries) in zip(ids, named, strict=True):
        if entries:
            images.append({"id": image_id} | entries[0])
            for entry in entries[1:]:
                annotations.append({"id": len(annotations) + 1, "image_id": image_id} | entry)
    categories = [{"id": index, "name": label, "supercategory": ""} for index, label in enumerate(labels, 1)]
    info = {"description": "Detections by levan"}
    return {"info": info, "licenses": [], "images": images, "categories": categories, "annotations": annotations}


def _coco_entries(name: str, found: Found, labels: Sequence[str]) -> list[dict[str, Any]]:
    """The image's entry and then its annotations, without their ids; none if it was skipped."""
    if found.error:
        return []
    boxes = np.hstack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]])
    areas = np.round(boxes[:, 2:].astype(float), 2).prod(axis=1) if found.masks is None else found.masks.sum((1, 2))
    columns = {
        "category_id": [labels.index(label) + 1 for label in found.labels],
        "bbox": _rounded(boxes),
        "area": _rounded(areas),
        "iscrowd": [0] * len(boxes),
        "segmentation": _segmentations(found),
        "score": _rounded(found.scores, 6),
    }
    image = {"file_name": name, "width": found.image_size[0], "height": found.image_size[1]}
    return [image, *(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))]


def voc_text(name: str, found: Found) -> str:
    """One image's XML. VOC's boxes are whole pixels, counted from 1, with all edges inclusive."""
    root = ElementTree.Element("annotation")
    _add(root, filename=name)
    _add(ElementTree.SubElement(root, "size"), width=found.image_size[0], height=found.image_size[1], depth=3)
    for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True):
        item = ElementTree.SubElement(root, "object")
        _add(item, name=label, pose="Unspecified", truncated=0, difficult=0, score=f"{score:.6f}")
        x1, y1, x2, y2 = map(round, box.tolist())
        _add(ElementTree.SubElement(item, "bndbox"), xmin=x1 + 1, ymin=y1 + 1, xmax=x2, ymax=y2)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def voc_results_text(name: str, found: Found, label: str) -> str:
    """One image's lines in the VOC kit's results file of `label`: its id, the score, and corners counted from 1."""
    mine = found.labels == label
    rows = zip(found.scores[mine].tolist(), found.boxes[mine].tolist(), strict=True)
    return "".join(
        f"{one_line(name)} {score:.6f} {x1 + 1:.2f} {y1 + 1:.2f} {x2:.2f} {y2:.2f}\n"
        for score, (x1, y1, x2, y2) in rows
    )


def yolo_text(found: Found, numbers: Mapping[str, int]) -> str:
    """One image's lines, best first: the class, then the centre and size or the mask's outline, as fractions.

    `numbers` gives each label's class. A label that it lacks is left out.
    """
    boxes = (found.boxes / np.tile(found.image_size, 2)).clip(0, 1)
    rows = list(np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]))
    if found.masks is not None:
        corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] * found.image_size  # for a mask of no pixels
        rings = [joined(outlines(mask) or [box]) for mask, box in zip(found.masks, corners, strict=True)]
        rows = [(ring / found.image_size).ravel() for ring in rings]
    return "".join(
        f"{numbers[label]} {' '.join(f'{value:.6f}' for value in row)}\n"
        for label, row in zip(found.labels.tolist(), rows, strict=True)
        if label in numbers
    )


def one_line(text: str) -> str:
    """`text` for a file in which a line is a record."""
    return " ".join(text.splitlines()).strip()


def coco_polygons(polygons: Iterable[Floats]) -> list[list[float]]:
    """Each as x, y, x, y and so on."""
    return [_rounded(polygon.ravel(), 1) for polygon in polygons]


def _segmentations(found: Found) -> list[list[list[float]]]:
    return [[] for _ in found.scores] if found.masks is None else [coco_polygons(outlines(m)) for m in found.masks]


def _confidences(found: Found) -> list[float | None]:
    return [None if isnan(value) else value for value in _rounded(found.confidences, 6)]


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = _NOT_XML.sub("\ufffd", str(value))


def _rounded(values: Floats, digits: int = 2) -> Any:
    return values.astype(float).round(digits).tolist()
