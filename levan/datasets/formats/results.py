"""Formats that hold only detections: levan's JSON, COCO's results list and the VOC kit's results files."""

from collections.abc import Mapping
from pathlib import Path

from levan.datasets.entries import Entry, Shape, to_label, to_number
from levan.datasets.formats import coco
from levan.datasets.formats.lines import parse_rows
from levan.datasets.formats.syntax import json_document, size_in
from levan.errors import InputError


def parse_levan_json(path: Path, data: bytes) -> list[Entry]:
    """An image that was skipped is not annotated."""
    with json_document(data, "levan") as document:
        entries = []
        for record in document if isinstance(document, list) else [document]:
            shapes = [
                Shape(to_label(each["label"]), _corners(each["box"]), score=to_number(each["score"], "a score"))
                for each in record["detections"]
            ]
            entries.append(Entry([record["image"].strip()], shapes, size_in(record), is_annotated=not record["error"]))
        return entries


def parse_coco_results(path: Path, data: bytes, categories: Mapping[str, str]) -> list[Entry]:
    """The images have only ids, and `categories` gives the names of the labels' ids."""
    with json_document(data, "COCO") as document:
        entries: dict[str, Entry] = {}
        if document and not categories:
            raise InputError("a COCO results list has only ids: score it against the COCO file that gives them")
        for record in document:
            image_id, category = coco.to_id(record["image_id"]), coco.to_id(record["category_id"])
            if image_id not in entries:
                entries[image_id] = Entry([image_id], id=image_id)
            entries[image_id].shapes.append(coco.shape_of(record, categories.get(category, category)))
        return list(entries.values())


def parse_voc_results(data: bytes, label: str) -> list[Entry]:
    """Each line has an image's id, a score, and a box whose pixels count from 1."""
    entries: dict[str, Entry] = {}

    def add(line: str) -> None:
        name, *figures = line.rsplit(maxsplit=5)
        if len(figures) != 5:
            raise InputError("expected an image, a score and four coordinates")
        if name not in entries:
            entries[name] = Entry([name], counts_from_one=True)
        entries[name].shapes.append(Shape(label, _corners(figures[1:]), score=to_number(figures[0], "a score")))

    parse_rows(data, add)
    return list(entries.values())


def _corners(values: list[str] | list[float]) -> list[float]:
    if len(values) != 4:
        raise InputError(f"a box must be [x1, y1, x2, y2], got {values!r}")
    return [to_number(value, "a coordinate") for value in values]
