"""The XML of dlib's imglab."""

from pathlib import Path
from xml.etree.ElementTree import Element

from levan.datasets.entries import Entry, Shape, to_flag, to_label
from levan.datasets.formats.syntax import numbers_in, parse_xml, size_in


def parse(path: Path, data: bytes) -> list[Entry]:
    images = parse_xml(data).iter("image")
    return [Entry([image.get("file", "")], list(map(_shape, image.iter("box"))), size_in(image)) for image in images]


def _shape(box: Element) -> Shape:
    """A box's `angle` is that of the object within it, so the box stands as it is."""
    x, y, width, height = numbers_in(box, "left", "top", "width", "height")
    difficult = to_flag(box.get("ignore")) or to_flag(box.get("difficult"))
    return Shape(
        to_label(box.findtext("label") or box.get("label")), (x, y, x + width, y + height), difficult=difficult
    )
