"""COCO's JSON, one file a split."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from levan.datasets.entries import UNNAMED, Box, Entry, Splits, reading, to_flag, to_number
from levan.datasets.folder import Folder
from levan.errors import InputError


def find_splits(folder: Folder) -> Splits:
    paths = folder.annotations(".json")
    # COCO itself, and CVAT, keep captions and key points for the same images in files beside these.
    paths = [path for path in paths if path.name.lower().startswith("instances")] or paths
    paths = [path for path in paths if folder.is_file or _mentions_images(path)]
    return {split: _entries(folder, members, split) for split, members in folder.by_split(paths, True).items()}


def _mentions_images(path: Path) -> bool:
    with reading(path) as data:
        return b'"images"' in data and b'"file_name"' in data


def _entries(folder: Folder, paths: list[Path], split: str) -> Iterator[Entry]:
    for path in paths:
        with reading(path) as data:
            document = json.loads(data)
            if not isinstance(document, dict) or not document.keys() >= {"images", "annotations"}:
                raise InputError('a COCO file is an object with "images" and "annotations", and this is not')
            try:
                entries = _document_entries(document)
            except KeyError as error:
                raise InputError(f"a record lacks {error}") from error
            except (TypeError, AttributeError) as error:
                raise InputError(f"a record does not follow COCO's form: {error}") from error
            for entry in entries:
                entry.image = folder.find_image(entry.name, path, split)
        yield from entries


def _document_entries(document: dict[str, Any]) -> list[Entry]:
    labels = {_id(category["id"]): category["name"].strip() for category in document.get("categories") or []}
    entries = {}
    for image in document["images"]:
        if _id(image["id"]) in entries:
            raise InputError(f"two images have the id {image['id']!r}")
        size = to_number(image.get("width"), "width"), to_number(image.get("height"), "height")
        entries[_id(image["id"])] = Entry(image["file_name"].strip(), None, size=size)
    for annotation in document["annotations"]:
        image_id, category = _id(annotation["image_id"]), _id(annotation.get("category_id", UNNAMED))
        if image_id not in entries or (labels and category not in labels):
            what = f"image {image_id!r}" if image_id not in entries else f"category {category!r}"
            raise InputError(f"an annotation refers to {what}, which is not listed")
        box = annotation["bbox"] or [None] * 4
        if not isinstance(box, list) or len(box) != 4:
            raise InputError(f"a bbox must be [x, y, width, height], got {box!r}")
        x, y, width, height = (to_number(value, "a bbox value") for value in box)
        difficult = any(to_flag(annotation.get(flag)) for flag in ("iscrowd", "ignore", "difficult"))
        entries[image_id].boxes.append(Box(labels.get(category, category), (x, y, x + width, y + height), difficult))
    return list(entries.values())


def _id(value: object) -> str:
    """Ids come as numbers and as strings, also within one file."""
    return str(value).strip().removesuffix(".0")
