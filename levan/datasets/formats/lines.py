"""Text formats with boxes in pixels: KITTI, DOTA, and the lists of keras-yolo3."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from levan.datasets.classes import ClassLists
from levan.datasets.entries import OUTLINE, Entry, Shape, text_lines, to_number
from levan.errors import InputError

Row = TypeVar("Row")

KERAS_BOX = re.compile(r"\s+(-?[\d.]+),(-?[\d.]+),(-?[\d.]+),(-?[\d.]+),(\d+)(?!\S)")
DOTA_HEADING = re.compile("imagesource:|gsd:")


def parse_rows(data: bytes, parse_row: Callable[[str], Row]) -> list[Row]:
    """The result for each line. An error quotes its line."""
    rows = []
    for line in text_lines(data):
        try:
            rows.append(parse_row(line))
        except InputError as error:
            raise InputError(f"in {line[:60]!r}, {error}") from error
    return rows


def parse_kitti(path: Path, data: bytes) -> list[Entry]:
    """Each line has the label, three figures, the box, and seven more that place the object in space."""

    def shape(line: str) -> Shape:
        words = line.split()
        n_figures = 15 if len(words) > 15 and re.fullmatch(r"[-\d.]+", words[-15]) else 14  # with a score, or without
        if len(words) <= n_figures:
            raise InputError("expected KITTI's label and 14 numbers")
        label, corners = " ".join(words[:-n_figures]), words[-n_figures:][3:7]
        return Shape(label, _coordinates(corners), crowd=label == "DontCare")

    return [Entry([path.stem], parse_rows(data, shape))]


def parse_dota(path: Path, data: bytes) -> list[Entry]:
    """Each line has four corners, the label, and whether the object is difficult."""

    def shape(line: str) -> Shape | None:
        if DOTA_HEADING.match(line):
            return None
        words = line.split()
        if len(words) < 9:
            raise InputError("expected DOTA's four corners and a label")
        has_flag = len(words) > 9 and words[-1].isdecimal()
        label = " ".join(words[8 : -1 if has_flag else None])
        return Shape(label, _coordinates(words[:8]), OUTLINE, difficult=has_flag and words[-1] != "0")

    return [Entry([path.stem], list(filter(None, parse_rows(data, shape))))]


def parse_keras(path: Path, data: bytes, class_lists: ClassLists) -> list[Entry]:
    """Each line has an image's name, and then x1,y1,x2,y2,class for each object."""
    classes = class_lists.governing(path.parent)

    def entry(line: str) -> Entry:
        if re.search(r"\s[-\d.]+,[-\d.]+,", name := KERAS_BOX.sub("", line)):
            raise InputError("expected an image's name, and then x1,y1,x2,y2,class for each object")
        boxes = KERAS_BOX.findall(line)
        return Entry([name], [Shape(classes.name(index), _coordinates(corners)) for *corners, index in boxes])

    return parse_rows(data, entry)


def _coordinates(words: list[str]) -> list[float]:
    return [to_number(word, "a coordinate") for word in words]
