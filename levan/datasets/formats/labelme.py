"""LabelMe's JSON, one file an image, which AnyLabeling and X-AnyLabeling also write."""

import math
from pathlib import Path
from typing import Any

from levan.datasets.entries import BOX, ELLIPSE, OUTLINE, Entry, Shape, from_centre, to_flag, to_label
from levan.datasets.finding import own_names
from levan.datasets.formats.syntax import flat_points, json_document, size_in

_KINDS = {"rectangle": BOX} | dict.fromkeys(("polygon", "mask", "rotation", "oriented_rectangle"), OUTLINE)


def parse(path: Path, data: bytes) -> list[Entry]:
    with json_document(data, "LabelMe") as document:
        names = own_names(path, document.get("imagePath") or "")
        return [Entry(names, list(map(_shape, document["shapes"])), size_in(document, "imageWidth", "imageHeight"))]


def _shape(record: dict[str, Any]) -> Shape:
    points, kind = flat_points(record["points"]), str(record.get("shape_type") or "polygon").strip().lower()
    if kind == "circle" and len(points) == 4:  # its centre, and a point on it
        diameter = 2 * math.dist(points[:2], points[2:])
        points, kind = list(from_centre(points[0], points[1], diameter, diameter)), ELLIPSE
    flags = {name.lower() for name, value in ((record.get("flags") or {}) | record).items() if to_flag(value)}
    return Shape(
        to_label(record["label"]),
        points,
        _KINDS.get(kind, kind),
        difficult=bool(flags & {"difficult", "ignore"}),
        crowd="iscrowd" in flags,
        group="" if record.get("group_id") is None else str(record["group_id"]),
    )
