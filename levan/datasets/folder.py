"""What the annotation readers share: a data set's files, finding an image by name, and reading text and numbers."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from levan.errors import InputError
from levan.images.loading import list_files, may_be_image

MAX_FILE_BYTES = 1 << 30
UNNAMED = "object"
_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_ANNOTATION_FOLDERS = {"annotations", "labels"}
_MASK_FOLDERS = {"segmentationclass", "segmentationobject"}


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


class Folder:
    """The files of a data set that was named by its folder or by one annotation file."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.abspath(path))  # noqa: PTH100 (links must stay: their targets have other names)
        self.is_file = not self.path.is_dir()
        home = self.path.parent if self.is_file else self.path
        self.root = home.parent if home.name.lower() in _ANNOTATION_FOLDERS else home

    @cached_property
    def files(self) -> list[Path]:
        return list_files(self.root)

    @cached_property
    def images(self) -> list[Path]:
        return [path for path in self.files if may_be_image(path) and path.parent.name.lower() not in _MASK_FOLDERS]

    def annotations(self, *suffixes: str) -> list[Path]:
        """The files of these types among those that were named."""
        paths = [self.path] if self.is_file else self.files
        inside = f"{self.path}{'' if self.is_file else os.sep}"
        return [path for path in paths if path.suffix.lower() in suffixes and str(path).startswith(inside)]

    def split_of(self, path: Path) -> str:
        """The split that a path's words name, as in valid/, obj_train_data/ or instances_test2017.json, or ""."""
        words = map(split_name, re.findall("[a-z]+", str(path).removeprefix(str(self.root)).lower()))
        return next((word for word in words if word in ("train", "val", "test", "trainval")), "")

    def by_split(self, paths: Iterable[Path], own_name: bool = False) -> dict[str, list[Path]]:
        """Groups files by the split that their folders name, or with `own_name` their names too."""
        groups = defaultdict(list)
        for path in paths:
            groups[self.split_of(path if own_name else path.parent)].append(path)
        return dict(groups)

    def find_image(self, name: str, annotation: Path, split: str = "") -> Path | None:
        """The image that `annotation` calls `name`, which may be a path from another computer or lack its extension."""
        wanted = PurePosixPath(name.strip().replace("\\", "/"))
        if may_be_image(Path(wanted)) and os.path.isfile(direct := annotation.parent / wanted):  # noqa: PTH113
            return Path(os.path.normpath(direct))
        keys = (_key(wanted.name), _key(wanted.name) + ".*", _key(wanted.stem) + ".*")
        candidates = next((self._index[key] for key in keys if key in self._index), [])
        split = split or self.split_of(annotation.parent)
        if split in ("train", "val", "test"):
            # Splits often reuse names, and an image of one must never stand in for a lost image of another.
            candidates = [path for path in candidates if self.split_of(path.parent) in ("", split, "trainval")]
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def closeness(path: Path) -> tuple[int, ...]:
            folders = set(map(_key, path.parent.parts))
            return (
                len(folders & set(map(_key, wanted.parent.parts))),
                len(folders & set(map(_key, [*annotation.parent.parts, *annotation.stem.split("_")]))),
                bool(split) and self.split_of(path.parent) == split,
                path.name == wanted.name,
                bool(folders & {"images", "jpegimages"}),
                -len(path.parts),
            )

        best, second = sorted(candidates, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise InputError(f"{name!r} could be {best} or {second}")
        return best

    @cached_property
    def _index(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.images:
            index[_key(path.name)].append(path)
            index[_key(path.stem) + ".*"].append(path)
        return index


def split_name(text: str) -> str:
    """One spelling for each split: "Validation" and "valid" are "val"."""
    name = text.strip().lower()
    return _SPLITS.get(name, name)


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


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
