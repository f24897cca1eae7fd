"""The rules that turn what any format says of an image into boxes on the upright picture.

In order: fractions become pixels; each shape, however turned and whatever the order of its corners, gives its bounds;
the pieces of one object are joined; boxes drawn at another size or EXIF rotation are moved; repeats are dropped.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, pairwise
from operator import mul
from pathlib import Path

import numpy as np

from levan.datasets.entries import BOX, ELLIPSE, OUTLINE, UNNAMED, Entry, Shape, from_centre, warn_of
from levan.datasets.samples import Sample, label_key
from levan.errors import InputError
from levan.images.boxes import iou
from levan.images.loading import image_orientation, image_size
from levan.runs.progress import track

logger = logging.getLogger(__name__)

Size = tuple[float, float]

# How far sizes may differ in shape, and boxes reach past a size, as a share of it.
_SLACK = 0.02
_SAME_PIXELS = 0.5  # within one file
_SAME_OBJECT = 0.5  # the overlap of two files' boxes
_NO_BOX = (math.nan,) * 4


class Findings:
    """What was set aside or changed on the way, so that each kind is told once."""

    def __init__(self) -> None:
        self.unreadable: list[str] = []
        self.n_moved = 0
        self._examples: dict[tuple[str, str], list[object]] = defaultdict(list)

    def note(self, noun: str, what: str, example: object) -> None:
        self._examples[noun, what].append(example)

    def log(self) -> None:
        if self.n_moved:
            logger.info("Fitted the boxes of %d images that were annotated at another size or rotation", self.n_moved)
        for (noun, what), examples in self._examples.items():
            warn_of(examples, noun, what)


def to_samples(annotations: Mapping[Path, Sequence[Entry]], findings: Findings) -> list[Sample]:
    """A sample for each image that can be read, and of which every annotated label has a box."""
    everything = (shape for entries in annotations.values() for entry in entries for shape in entry.shapes)
    boxed_labels = set(map(label_key, {shape.label for shape in everything if _has_extent(shape)}))
    samples = []
    for image, entries in track(annotations.items(), "Checking images"):
        try:
            size = image_size(image)
        except InputError as error:
            findings.unreadable.append(str(error))
            logger.warning("skipped: %s", error)
            continue
        boxes: list[Shape] = []
        for entry in entries:
            boxes += _novel(to_boxes(entry, image, size, findings), boxes, image, findings)
        boxes = _distinct(boxes, image, findings)
        unboxed = [shape for entry in entries for shape in entry.shapes if not _has_extent(shape)]
        for what in (*(f"a {shape.kind}" for shape in unboxed), *(what for entry in entries for what in entry.unused)):
            findings.note("shape", "not used as a box", f"{what} in {image}")
        if unboxed and _would_be_background(unboxed, boxes, boxed_labels):
            findings.note("image", "left out, as an object there has a mark and no box", image)
            continue
        if any(box.points is _NO_BOX for box in boxes):
            findings.note("image", "with a box that lacks a coordinate", image)
        if len(boxed_labels) > 1 and any(box.label == UNNAMED for box in boxes):
            findings.note("image", f"with a box that has no label of its own, and is read as {UNNAMED!r}", image)
        columns = ("points", "label", "difficult", "crowd", "area")
        samples.append(Sample(image, *([getattr(box, name) for box in boxes] for name in columns)))  # type: ignore[arg-type]
    return samples


def to_boxes(entry: Entry, image: Path, size: tuple[int, int], findings: Findings) -> list[Shape]:
    """The entry's objects as upright boxes x1, y1, x2, y2 in pixels of the upright image, whose size is `size`."""
    stated = entry.size if entry.size and 0 < entry.size[0] < math.inf and 0 < entry.size[1] < math.inf else size
    if stated != size and entry.is_upright and _is_sideways(stated, size):
        stated = stated[::-1]
    shapes: Iterable[Shape] = filter(_has_extent, entry.shapes)
    if entry.is_relative:
        shapes = (_scaled(shape, *stated) for shape in shapes)
    boxes = _joined([_bounded(shape, entry.counts_from_one) for shape in shapes])
    if stated == size or not boxes:
        return boxes
    if (moved := _reframed(boxes, stated, size, image_orientation(image), entry.is_relative)) is None:
        sizes = f"{image} is {size[0]}x{size[1]}, not {stated[0]:g}x{stated[1]:g}"
        findings.note("image", "not of the annotated size, so the boxes may be misplaced", sizes)
        return boxes
    findings.n_moved += 1
    return moved


def _has_extent(shape: Shape) -> bool:
    if shape.kind == OUTLINE:
        return len(shape.points) >= 4 and len(shape.points) % 2 == 0
    return shape.kind in (BOX, ELLIPSE) and len(shape.points) in (4, 8)


def _would_be_background(unboxed: list[Shape], boxes: list[Shape], boxed_labels: set[str]) -> bool:
    """Whether a point, a line or a tag shows that the image has an object of a label of which it has no box."""
    marked = {label_key(shape.label) for shape in unboxed}
    return not boxed_labels or bool((marked & boxed_labels) - {label_key(box.label) for box in boxes})


def _scaled(shape: Shape, x_scale: float, y_scale: float) -> Shape:
    return Shape(shape.label, list(map(mul, shape.points, cycle((x_scale, y_scale)))), *shape[2:])


def _bounded(shape: Shape, counts_from_one: bool) -> Shape:
    if not math.isfinite(sum(shape.points, shape.rotation)):
        return shape._replace(points=_NO_BOX)
    xs, ys = shape.points[::2], shape.points[1::2]
    corners = min(xs) - counts_from_one, min(ys) - counts_from_one, max(xs), max(ys)
    if shape.rotation and shape.kind != OUTLINE and len(xs) == 2:
        corners = _turned(corners, shape.rotation, shape.kind == ELLIPSE, (xs[0], ys[0]) * shape.turns_on_corner)
    return Shape(shape.label, corners, *shape[2:])


def _turned(
    corners: Sequence[float], degrees: float, is_ellipse: bool, pivot: Sequence[float]
) -> tuple[float, float, float, float]:
    """The bounds of a box or an ellipse that is turned clockwise about `pivot`, or if that is empty, its centre."""
    x1, y1, x2, y2 = corners
    x, y, width, height = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
    cos, sin = (round(function(math.radians(degrees)), 12) for function in (math.cos, math.sin))
    if pivot:
        dx, dy = x - pivot[0], y - pivot[1]
        x, y = pivot[0] + cos * dx - sin * dy, pivot[1] + sin * dx + cos * dy
    if is_ellipse:
        return from_centre(x, y, math.hypot(cos * width, sin * height), math.hypot(sin * width, cos * height))
    return from_centre(x, y, abs(cos * width) + abs(sin * height), abs(sin * width) + abs(cos * height))


def _joined(boxes: list[Shape]) -> list[Shape]:
    """One box for each group that has an outline, such as the two halves of a horse behind a post."""
    groups = {(box.group, label_key(box.label)) for box in boxes if box.group and box.kind == OUTLINE}
    if not groups:
        return boxes
    joined: dict[object, Shape] = {}
    for index, box in enumerate(boxes):
        key = (box.group, label_key(box.label))
        if key not in groups or box.points is _NO_BOX:
            joined[index] = box
        else:
            first = joined.setdefault(key, box)
            joined[key] = _bounded(first._replace(points=(*first.points, *box.points), rotation=0), False)
    return list(joined.values())


def _has_shape_of(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] - first[1] * second[0]) < _SLACK * first[1] * second[0]


def _is_sideways(stated: Size, size: Size) -> bool:
    return not _has_shape_of(stated, size) and _has_shape_of(stated[::-1], size)


@np.errstate(all="ignore")
def _reframed(boxes: list[Shape], stated: Size, size: Size, orientation: int, is_relative: bool) -> list[Shape] | None:
    """Boxes drawn on a picture of the `stated` size, moved to the upright image. None if nothing explains that size.

    The image may have been resized since, or squashed, which shows where the boxes no longer fit it; or the tool
    ignored its EXIF rotation, which shows where the size is the unrotated one.
    """
    corners = np.array([box.points for box in boxes])
    fractions = corners / (stated * 2)
    is_sideways = _is_sideways(stated, size)
    fit_image = not (corners / (size * 2) > 1 + _SLACK).any()
    if (fractions > 1 + _SLACK).any() and not is_relative:  # they were not drawn at that size
        return boxes if is_sideways and fit_image else None
    if orientation >= 5 and (is_sideways or stated == size[::-1]):
        xs, ys = fractions[:, 1::2], fractions[:, ::2]
        xs, ys = 1 - xs[:, ::-1] if orientation in (6, 7) else xs, 1 - ys[:, ::-1] if orientation in (7, 8) else ys
        fractions = np.stack([xs, ys], axis=2).reshape(-1, 4)
    elif not (is_relative or _has_shape_of(stated, size)) and (is_sideways or fit_image):
        return None
    growth = size[0] / stated[0] * size[1] / stated[1]
    return [
        box if box.points is _NO_BOX else box._replace(points=tuple(row), area=box.area * growth)
        for box, row in zip(boxes, (fractions * (size * 2)).tolist(), strict=True)
    ]


def _novel(boxes: list[Shape], earlier: list[Shape], image: Path, findings: Findings) -> list[Shape]:
    """The boxes of objects that no earlier file has boxed, however differently."""
    if not earlier:
        return boxes
    overlaps = np.nan_to_num(iou([box.points for box in boxes], [box.points for box in earlier]))
    novel = []
    for box, row in zip(boxes, overlaps, strict=True):
        near = (earlier[index] for index in np.flatnonzero(row >= _SAME_OBJECT))
        if any(label_key(other.label) == label_key(box.label) and other.crowd == box.crowd for other in near):
            findings.note("label", "not used, as another file has a box of the same object", image)
        else:
            novel.append(box)
    return novel


def _distinct(boxes: list[Shape], image: Path, findings: Findings) -> list[Shape]:
    """The boxes less those that repeat an earlier one of their label. An object is difficult if all its boxes are."""
    lefts = sorted(box.points[0] for box in boxes if box.points is not _NO_BOX)
    if all(second - first > _SAME_PIXELS for first, second in pairwise(lefts)):
        return boxes
    kept: list[Shape] = []
    by_left_edge: dict[tuple[str, float], list[int]] = defaultdict(list)
    for box in boxes:
        key, left = label_key(box.label), box.points[0] // 1
        near = (index for step in (-1, 0, 1) for index in by_left_edge.get((key, left + step), ()))
        twin = next((index for index in near if _is_same(box, kept[index])), None)
        if twin is None:
            by_left_edge[key, left].append(len(kept))
            kept.append(box)
        else:
            kept[twin] = kept[twin]._replace(difficult=kept[twin].difficult and box.difficult)
            findings.note("label", "not used, as another gives the same box", image)
    return kept


def _is_same(first: Shape, second: Shape) -> bool:
    are_close = all(abs(a - b) <= _SAME_PIXELS for a, b in zip(first.points, second.points, strict=True))
    return are_close and first.crowd == second.crowd
