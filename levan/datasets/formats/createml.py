"""Create ML's JSON, which Roboflow and labelImg also write. A box is its centre and size, in pixels."""

from pathlib import Path
from typing import Any

from levan.datasets.entries import Entry, Shape, from_centre, to_label
from levan.datasets.formats.syntax import json_document, numbers_in


def parse(path: Path, data: bytes) -> list[Entry]:
    with json_document(data, "Create ML") as document:
        return list(map(_entry, document))


def _entry(record: dict[str, Any]) -> Entry:
    name = record["imagefilename"] if "imagefilename" in record else record["image"]
    objects = record["annotation"] if "annotation" in record else record["annotations"]
    boxes = [from_centre(*numbers_in(each["coordinates"], "x", "y", "width", "height")) for each in objects]
    return Entry(
        [name.strip()], [Shape(to_label(each["label"]), box) for each, box in zip(objects, boxes, strict=True)]
    )
