"""CVAT's own XML, for images and for video."""

from pathlib import Path
from xml.etree.ElementTree import Element

from levan.datasets.entries import ELLIPSE, OUTLINE, Entry, Shape, from_centre, to_angle, to_flag, to_label, to_number
from levan.datasets.formats.syntax import flat_points, numbers_in, parse_xml, size_in
from levan.errors import InputError


def parse(path: Path, data: bytes) -> list[Entry]:
    root = parse_xml(data)
    entries = []
    for image in root.iterfind("image"):
        shapes = [_shape(item, item.get("label")) for item in image]
        entries.append(Entry([image.get("name", "")], shapes, size_in(image), image.get("subset", "")))
    return entries + _frames(root)


def _frames(root: Element) -> list[Entry]:
    """A track holds one object's shape in each frame. CVAT saves the frames as frame_000000.png and so on."""
    stated = {each.tag: each.text for each in root.iterfind("meta//original_size/*")}
    frames: dict[tuple[str, str], Entry] = {}
    for track in root.iterfind("track"):
        for item in track:
            if not (number := item.get("frame", "").strip()).isdecimal():
                raise InputError(f"a frame must be a number, got {number!r}")
            name, split = f"frame_{number:0>6}", track.get("subset", "")
            entry = frames.setdefault((split, name), Entry([name], [], size_in(stated), split))
            if not to_flag(item.get("outside")):
                entry.shapes.append(_shape(item, track.get("label")))
    return [frames[key] for key in sorted(frames)]


def _shape(item: Element, label: str | None) -> Shape:
    flags = {each.get("name", "").lower() for each in item.iterfind("attribute") if to_flag(each.text)}
    shape = Shape(
        to_label(label),
        difficult=bool(flags & {"difficult", "ignore"}),
        crowd=bool(flags & {"iscrowd", "is_crowd"}),
        rotation=to_angle(item.get("rotation")),
        group=item.get("group_id", "").lstrip("0"),  # 0 is no group
    )
    match item.tag:
        case "box":
            return shape._replace(points=numbers_in(item, "xtl", "ytl", "xbr", "ybr"))
        case "polygon":
            pairs = [pair.split(",") for pair in item.get("points", "").split(";") if pair.strip()]
            return shape._replace(points=flat_points(pairs), kind=OUTLINE)
        case "ellipse":
            x, y, x_radius, y_radius = numbers_in(item, "cx", "cy", "rx", "ry")
            return shape._replace(points=from_centre(x, y, 2 * x_radius, 2 * y_radius), kind=ELLIPSE)
        case "mask":
            x, y, width, height = numbers_in(item, "left", "top", "width", "height")
            return shape._replace(points=(x, y, x + width, y + height), kind=OUTLINE)
        case "cuboid":
            names = [f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"]
            return shape._replace(points=[to_number(item.get(name), name) for name in names], kind=OUTLINE)
    return shape._replace(kind=item.tag)
