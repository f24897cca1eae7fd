"""PASCAL VOC's XML, one file an image, and the dialects of CVAT, Roboflow, roLabelImg and LabelMe."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from levan.datasets.entries import BOX, OUTLINE, Entry, Shape, from_centre, to_angle, to_flag, to_label, to_number
from levan.datasets.finding import own_names
from levan.datasets.formats.syntax import parse_xml
from levan.errors import InputError

_AXES = "x", "y"
_SIZE = "width", "height"
_CORNERS = "xmin", "ymin", "xmax", "ymax"


def parse(path: Path, data: bytes, actions: bool = False) -> list[Entry]:
    """With `actions`, a person's box also stands for each thing that they do."""
    if (root := parse_xml(data)).tag != "annotation":
        raise InputError(f"VOC's XML starts with <annotation>, and this with <{root.tag}>")
    names = own_names(path, root.findtext("filename", ""), root.findtext("path", ""))
    is_labelme = root.find("imagesize") is not None
    size = _numbers(root.find("imagesize"), "ncols", "nrows") if is_labelme else _numbers(root.find("size"), *_SIZE)
    objects = [item for item in root.iter("object") if not to_flag(item.findtext("deleted"))]
    shapes = [shape for item in objects for shape in _shapes(item, actions)]
    return [Entry(names, shapes, (size[0], size[1]), counts_from_one=not is_labelme)]


def _numbers(element: Element | None, *names: str) -> list[float]:
    if element is None:
        return [math.nan] * len(names)
    return [to_number(element.findtext(name), name) for name in names]


def _shapes(item: Element, actions: bool) -> Iterator[Shape]:
    labels = [to_label(item.findtext("name"))]
    if actions:
        labels += [action.tag for action in item.iterfind("actions/*") if to_flag(action.text)]
    attributes = {each.findtext("name"): each.findtext("value") for each in item.iter("attribute")}
    difficult = to_flag(item.findtext("difficult"))
    crowd = to_flag(item.findtext("iscrowd"))
    rotation = to_angle(attributes.get("rotation"))
    score = to_number(item.findtext("score"), "score")
    for points, kind, turn in _geometry(item):
        for label in labels:
            yield Shape(label, points, kind, difficult, crowd, turn or rotation, score=score)


def _geometry(item: Element) -> list[tuple[Sequence[float], str, float]]:
    """The points, kind and rotation of each of the object's shapes."""
    if (turned := item.find("robndbox")) is not None:
        x, y, width, height, radians = _numbers(turned, "cx", "cy", "w", "h", "angle")
        return [(from_centre(x, y, width, height), BOX, math.degrees(radians))]
    if boxes := item.findall("bndbox") or item.findall("segm/box"):
        return [(_numbers(box, *_CORNERS), BOX, 0) for box in boxes]
    if (polygon := item.find("polygon")) is not None:  # of <pt><x/><y/></pt>, or of <x1/><y1/><x2/>...
        values = [to_number(each.text, each.tag) for each in polygon.iter() if each.tag.rstrip("0123456789") in _AXES]
        return [(values, OUTLINE, 0)]
    return [([math.nan] * 4, BOX, 0)]
