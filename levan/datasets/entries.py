"""What every annotation parser gives, and how it gets there from bytes and text."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from levan.errors import InputError

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 30
UNNAMED = "object"
BOX, OUTLINE, ELLIPSE = "box", "outline", "ellipse"
COMMENT = re.compile(r"#(\s|$)")


class Shape(NamedTuple):
    """One annotated object, in the file's own coordinates.

    Attributes
    ----------
    points
        x, y, x, y...: two opposite corners of a box or of an ellipse's bounds, or every corner of an outline.
    kind
        BOX, OUTLINE or ELLIPSE; or the name of something that gives no box, such as "point" or "tag".
    rotation
        Degrees clockwise, about the centre, or with `turns_on_corner` about the first point.
    group
        Outlines of one label that share it are pieces of one object.
    area, score
        The pixels within the object's outline, and a detector's score, where the file states them.
    """

    label: str
    points: Sequence[float] = ()
    kind: str = BOX
    difficult: bool = False
    crowd: bool = False
    rotation: float = 0.0
    turns_on_corner: bool = False
    group: str = ""
    area: float = math.nan
    score: float = math.nan


@dataclass(eq=False)
class Entry:
    """What one file says of one image.

    Attributes
    ----------
    names
        What the image may be called, the most trusted first.
    size
        The width and height that the file states.
    is_relative
        Coordinates are fractions of the image.
    counts_from_one
        Pixels are numbered from 1, and all edges are inclusive.
    is_upright
        Coordinates follow the EXIF rotation, even if `size` does not.
    is_annotated
        False for an image that the file lists though nobody has looked at it.
    unused
        A name for each thing that the parser passed over.
    id
        The number by which a COCO results list refers to the image.
    """

    names: Sequence[str]
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[float, float] | None = None
    split: str = ""
    is_relative: bool = False
    counts_from_one: bool = False
    is_upright: bool = False
    is_annotated: bool = True
    unused: Sequence[str] = ()
    id: str = ""


@contextmanager
def reading(path: Path, limit: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """The bytes of `path`. An error raised while they are in use is given the file's name."""
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"it has {size:,} bytes, over the limit of {limit:,}")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (it is quicker)
            data = file.read()
        yield data
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path}: its encoding is not UTF-8; save it as UTF-8 text") from error
    except (OSError, ValueError, SyntaxError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def text_lines(data: bytes) -> list[str]:
    """The lines that are neither blank nor comments, stripped."""
    lines = map(str.strip, data.decode("utf-8-sig").splitlines())
    return [line for line in lines if line and not COMMENT.match(line)]


def read_lines(path: Path) -> list[str]:
    with reading(path) as data:
        return text_lines(data)


def to_number(value: object, what: str) -> float:
    """`value` as a number, and NaN if it is absent."""
    if type(value) is float:
        return value
    try:
        return math.nan if value is None else float(str(value))
    except ValueError:
        if not str(value).strip():
            return math.nan
        raise InputError(f"{what} must be a number, got {value!r}") from None


def to_angle(value: object) -> float:
    """A rotation, which is 0 if it is absent."""
    return to_number(value, "the rotation") if value else 0.0


def to_flag(value: object) -> bool:
    return value is not None and str(value).strip().lower() in ("1", "1.0", "true", "yes", "y")


def to_label(value: object) -> str:
    return ("" if value is None else str(value).strip()) or UNNAMED


def from_centre(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    """Two opposite corners of a box."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def warn_of(examples: Sequence[object], noun: str, what: str) -> None:
    """Logs how many things `what` holds for, and names the first few."""
    if examples:
        distinct = list(dict.fromkeys(examples))
        shown = "; ".join(map(str, distinct[:3])) + ("; ..." if len(distinct) > 3 else "")
        logger.warning("%d %s%s %s: %s", len(examples), noun, "s" * (len(examples) > 1), what, shown)
