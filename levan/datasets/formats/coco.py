"""COCO's JSON, one file a split, with the habits of CVAT and Label Studio."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from levan.datasets.entries import BOX, OUTLINE, UNNAMED, Entry, Shape, to_angle, to_flag, to_label, to_number
from levan.datasets.formats.syntax import json_document, size_in
from levan.errors import InputError

_FLAGS = {"ignore", "difficult", "iscrowd", "is_crowd"}
_CVAT_LICENCES = [{"name": "", "id": 0, "url": ""}]


def parse(path: Path, data: bytes) -> list[Entry]:
    with json_document(data, "COCO") as document:
        if not isinstance(document, dict) or not document.keys() >= {"images", "annotations"}:
            raise InputError('a COCO file is an object with "images" and "annotations", and this is not')
        labels, entries = category_names(document), _images(document)
        is_cvat = document.get("licenses") == _CVAT_LICENCES
        for annotation in document["annotations"]:
            image_id, category = to_id(annotation["image_id"]), to_id(annotation.get("category_id", UNNAMED))
            if image_id not in entries or (labels and category not in labels):
                what = f"image {image_id!r}" if image_id not in entries else f"category {category!r}"
                raise InputError(f"an annotation refers to {what}, which is not listed")
            entries[image_id].shapes.append(shape_of(annotation, labels.get(category, category), is_cvat))
        return list(entries.values())


def category_names(document: dict[str, Any]) -> dict[str, str]:
    """Each category's name by its id."""
    names: dict[str, str] = {}
    for category in document.get("categories") or []:
        if names.setdefault(to_id(category["id"]), name := to_label(category["name"])) != name:
            raise InputError(f"two categories have the id {category['id']!r}")
    return names


def to_id(value: object) -> str:
    """Ids come as numbers and as strings, also within one file."""
    return str(value).strip().removesuffix(".0")


def shape_of(annotation: dict[str, Any], label: str, is_cvat: bool = False) -> Shape:
    attributes = annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else {}
    raised = {flag for each in (annotation, attributes) for flag in each.keys() & _FLAGS if to_flag(each[flag])}
    # CVAT marks every mask as a crowd, since COCO allows run lengths for nothing else.
    if (is_cvat or "occluded" in attributes) and not to_flag(attributes.get("iscrowd")):
        raised.discard("iscrowd")
    points, kind = _geometry(annotation)
    # The box of a mask, which is how CVAT saves a turned ellipse, already bounds it.
    is_turned = "rotation" in attributes and not isinstance(annotation.get("segmentation"), dict)
    return Shape(
        label,
        points,
        kind,
        difficult="ignore" in raised or "difficult" in raised,
        crowd="iscrowd" in raised or "is_crowd" in raised,
        rotation=to_angle(attributes["rotation"]) if is_turned else 0,
        area=to_number(annotation.get("area"), "an area"),
        score=to_number(annotation.get("score"), "a score"),
    )


def _geometry(annotation: dict[str, Any]) -> tuple[Sequence[float], str]:
    box, outlines = annotation.get("bbox"), annotation.get("segmentation")
    if outlines and isinstance(outlines, list) and box in (None, [], [0] * 4):
        values = [value for outline in outlines for value in outline] if isinstance(outlines[0], list) else outlines
        return [to_number(value, "a coordinate") for value in values], OUTLINE
    if outlines and box is None:
        return (), "mask"
    box = annotation["bbox"] or [None] * 4
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"a bbox must be [x, y, width, height], got {box!r}")
    x, y, width, height = [to_number(value, "a bbox value") for value in box]
    return (x, y, x + width, y + height), BOX


def _images(document: dict[str, Any]) -> dict[str, Entry]:
    info = document.get("info")
    # Label Studio shows photos upright, and states the size that they are stored at.
    is_upright = isinstance(info, dict) and "label studio" in str(info.get("contributor")).lower()
    entries = {}
    for image in document["images"]:
        if (image_id := to_id(image["id"])) in entries:
            raise InputError(f"two images have the id {image['id']!r}")
        name = image["coco_url"] if "coco_url" in image and "file_name" not in image else image["file_name"]
        entries[image_id] = Entry([name.strip()], [], size_in(image), is_upright=is_upright, id=image_id)
    return entries
