"""Label Studio's JSON and JSON-MIN: a list of tasks, whose regions are in percent of the upright image."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from levan.datasets.entries import ELLIPSE, OUTLINE, UNNAMED, Entry, Shape, from_centre, to_angle, to_label
from levan.datasets.finding import IMAGE_NAME
from levan.datasets.formats.syntax import flat_points, json_document, numbers_in, size_in
from levan.errors import InputError

Record = dict[str, Any]


def parse(path: Path, data: bytes) -> list[Entry]:
    with json_document(data, "Label Studio") as document:
        entries: dict[object, Entry] = {}
        for index, task in enumerate(document if isinstance(document, list) else [document]):
            entry = _full_task(task) if isinstance(task.get("data"), dict) else _minimal_task(task)
            key = str(task.get("id", f"#{index}")), entry.names[0]
            if key in entries:  # JSON-MIN repeats a task for each of its annotations
                entry.unused = [*entries[key].unused, "an earlier annotation"]
            entries[key] = entry
        return list(entries.values())


def _full_task(task: Record) -> Entry:
    """Of several people's annotations, the one marked as ground truth counts, or else the last."""
    annotations = task.get("annotations") or task.get("completions") or []
    done = [each for each in annotations if not each.get("was_cancelled")]
    chosen: Record = max(reversed(done), key=lambda each: bool(each.get("ground_truth")), default={})
    regions: dict[object, Record] = {}
    for index, result in enumerate(chosen.get("result") or []):
        # A region and its label may be two results with one id.
        regions.setdefault(result.get("id", index), {}).update(result | result.get("value", {}))
    entry = _entry(task["data"], [region for region in regions.values() if region.get("type") != "relation"])
    entry.is_annotated, entry.unused = bool(done), ["another annotation of the same task"] * (len(done) - 1)
    return entry


def _minimal_task(task: Record) -> Entry:
    lists = [value for value in task.values() if isinstance(value, list)]
    return _entry(task, [region for each in lists for region in each if isinstance(region, dict)])


def _entry(fields: Record, regions: list[Record]) -> Entry:
    texts = [value for value in (fields.get("image"), *fields.values()) if isinstance(value, str)]
    # Addresses are /data/upload/1/NAME, /data/local-files/?d=NAME, or those of a cloud store with a query after NAME.
    names = [re.sub(r"^.*\?d=|\?.*$", "", text) for text in texts]
    if not (name := next(filter(IMAGE_NAME.search, names), names[0] if "image" in fields and names else "")):
        raise InputError("a task names no image")
    sizes = (size_in(region, "original_width", "original_height") for region in regions if "original_width" in region)
    shapes = [shape for region in regions for shape in _shapes(region)]
    return Entry([name], shapes, next(sizes, None), is_relative=True, is_upright=True)


def _shapes(region: Record) -> Iterator[Shape]:
    shape = Shape(UNNAMED, kind=str(region.get("type", "region")).removesuffix("labels") or "label")
    if "points" in region and region.get("closed", True):
        shape = Shape(UNNAMED, flat_points(region["points"]), OUTLINE)
    elif "radiusX" in region:
        x, y, x_radius, y_radius = numbers_in(region, "x", "y", "radiusX", "radiusY")
        shape = Shape(UNNAMED, from_centre(x, y, 2 * x_radius, 2 * y_radius), ELLIPSE)
    elif region.keys() >= {"x", "y", "width", "height"}:
        x, y, width, height = numbers_in(region, "x", "y", "width", "height")
        shape = Shape(UNNAMED, (x, y, x + width, y + height), turns_on_corner=True)
    shape = shape._replace(points=[value / 100 for value in shape.points], rotation=to_angle(region.get("rotation")))
    keys = [key for key in region if key.endswith("labels") and region[key]] or ["choices"]
    labels = region.get(keys[0]) or [None]
    for label in labels if isinstance(labels, list) else [labels]:
        yield shape._replace(label=to_label(label))
