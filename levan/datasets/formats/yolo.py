"""YOLO's text, one file an image: boxes, outlines, turned boxes and poses, all as fractions of the image."""

from math import nan
from pathlib import Path

from levan.datasets.classes import ClassLists
from levan.datasets.entries import OUTLINE, Entry, Shape, from_centre, to_number
from levan.datasets.finding import folder_of
from levan.datasets.formats.lines import parse_rows
from levan.errors import InputError


def parse(path: Path, data: bytes, class_lists: ClassLists) -> list[Entry]:
    classes = class_lists.governing(folder_of(path))

    def shape(line: str) -> Shape:
        first, *rest = line.split()
        values = [to_number(value.replace(",", "."), "a coordinate") for value in rest]
        if len(values) < 4:
            raise InputError("expected a class, a centre x and y, a width and a height")
        label = classes.name(first)
        if min(values[:2]) > 2 or min(values[2:4]) > 2:
            raise InputError("coordinates must be fractions of the image, not pixels")
        if len(values) >= 6 and not (classes.has_key_points or _is_pose(values) or _is_tracked(values)):
            has_score = len(values) % 2
            return Shape(label, values[: len(values) - has_score], OUTLINE, score=values[-1] if has_score else nan)
        return Shape(label, from_centre(*values[:4]), score=values[4] if len(values) in (5, 6) else nan)

    return [Entry([path.stem], parse_rows(data, shape), is_relative=True)]


def _is_pose(values: list[float]) -> bool:
    """Whether the box is followed by x, y and visibility of each key point. No outline has a coordinate of 2."""
    visibilities = values[6::3]
    is_no_outline = 2 in visibilities or len(values) % 2 == 1
    return len(values) % 3 == 1 and set(visibilities) <= {0, 1, 2} and is_no_outline


def _is_tracked(values: list[float]) -> bool:
    """Whether the box is followed by a confidence and the number of a track."""
    return len(values) == 6 and values[5] > 1.5
