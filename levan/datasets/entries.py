"""What every annotation reader gives, and how it gets there from bytes and text."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from levan.errors import InputError

MAX_FILE_BYTES = 1 << 30
UNNAMED = "object"


class Box(NamedTuple):
    label: str
    corners: tuple[float, ...]
    difficult: bool = False


@dataclass
class Entry:
    """What an annotation says of one image.

    `image` is None if no file answers to `name`. `size` is the one that the annotation states, if any. With
    `is_relative`, coordinates are fractions of the image.
    """

    name: str
    image: Path | None
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    is_relative: bool = False


# The entries of each split, read only when iterated. Those that belong to no split are under "".
Splits = dict[str, Iterable[Entry]]


@contextmanager
def reading(path: Path, limit: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """The bytes of `path`. An error raised while they are in use is given the file's name."""
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"it has {size:,} bytes, over the limit of {limit:,}")
        yield path.read_bytes()
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from error
    except (OSError, ValueError, SyntaxError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a text file that are neither blank nor comments, stripped."""
    with reading(path) as data:
        lines = map(str.strip, data.decode("utf-8-sig").splitlines())
        return [line for line in lines if line and not line.startswith("#")]


def to_number(value: object, what: str) -> float:
    """`value` as a number, and NaN if it is absent."""
    try:
        return math.nan if value is None or not (text := str(value).strip()) else float(text)
    except ValueError:
        raise InputError(f"{what} must be a number, got {value!r}") from None


def to_flag(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes", "y")
