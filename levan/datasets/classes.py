"""Which list of class names governs a file of numbered labels."""

import csv
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from levan.datasets.entries import COMMENT, read_lines, reading
from levan.datasets.folder import Folder
from levan.datasets.samples import label_key
from levan.datasets.settings import SUFFIXES, Settings, read_settings
from levan.errors import InputError

logger = logging.getLogger(__name__)

_CLASS_LIST = re.compile(
    r".*\.(names|labels)|(_|predefined_|pre-defined_)?classes\.txt|(labels|class_names)\.txt", re.I
)
_STOCK_LIST = re.compile("coco|voc|openimages|imagenet|9k|pre-?defined", re.IGNORECASE)
_OPEN_IMAGES_LIST = re.compile(r".*class.*\.csv", re.IGNORECASE)
YOLO_ROW = re.compile(r"\d+([.,]0*)?(e\+00)?(\s+[-+]?[\d.,]+(e[-+]?\d+)?){4,}", re.IGNORECASE)


@dataclass(eq=False)
class Classes:
    """The names of numbered classes. Without a list, a class is called by its number.

    `by_line` numbers them by their lines, which differs from `names` where the list has blank ones.
    """

    path: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    has_key_points: bool = False
    by_line: dict[int, str] | None = None

    def name(self, text: str) -> str:
        try:
            number = int(text) if text.isdecimal() else float(text.replace(",", "."))
        except ValueError:
            number = -1
        if not (0 <= number < 2**31 and number == int(number)) or (self.names and self._name(int(number)) is None):
            bounds = f" from {min(self.names)} to {max(self.names)}, as in {self.path}" if self.names else ""
            raise InputError(f"the class must be a number{bounds}")
        return self._name(int(number)) or str(int(number))

    def _name(self, number: int) -> str | None:
        """Some tools count blank lines and others skip them, which matters if each way gives the number a name."""
        skipping, counting = self.names.get(number), (self.by_line or {}).get(number)
        if skipping and counting and skipping != counting:
            raise InputError(f"class {number} is {counting!r} or {skipping!r}: remove the blank lines of {self.path}")
        return skipping or counting


class ClassLists:
    """The class lists of a data set: YAML files, classes.txt, obj.names and their kin."""

    def __init__(self, folder: Folder, settings: Sequence[Settings]) -> None:
        self._folder, self._settings = folder, settings
        self.used: set[Path] = {each.path for each in settings}
        self.governing = lru_cache(maxsize=None)(self._governing)
        self._list_in = lru_cache(maxsize=None)(class_list_in)

    def _governing(self, home: Path) -> Classes:
        """The list for the labels in `home`: the YAML file that points there, or else the nearest list."""
        if settings := next((each for each in self._settings if home in each.label_folders), None):
            self._warn_if_contradicted(settings, home)
            return Classes(settings.path, settings.names, settings.has_key_points)
        base = self._folder.base
        folders = [home, *(above for above in home.parents if above.is_relative_to(base))]
        # One split's folder may have been named, or the labels' own.
        if self._folder.split_of(Path(base.name)) or base.name.lower() in ("images", "labels"):
            folders += base.parents[:2]
        classes = next(filter(None, map(self._list_in, [*folders, *self._kept_apart(home)])), Classes())
        self.used.add(classes.path or home)
        return classes

    @cached_property
    def open_images(self) -> dict[str, str]:
        """The names of Open Images' labels by their ids, such as /m/03k3r."""
        names: dict[str, str] = {}
        for path in filter(lambda path: _OPEN_IMAGES_LIST.fullmatch(path.name), self._folder.files):
            with suppress(csv.Error):
                rows = [row for row in csv.reader(read_lines(path)) if len(row) == 2 and row[0].startswith("/")]
                names |= {identifier: name.strip() for identifier, name in rows}
                self.used |= {path} if rows else set()
        return names

    def _kept_apart(self, home: Path) -> list[Path]:
        """Folders with a list that may serve `home`: they hold no labels, or only those of another of its splits."""
        texts = [path for path in self._folder.files if path.name.lower().endswith((".txt", ".names", ".labels"))]
        folders = {path.parent for path in texts if is_class_list(path)} | {each.path.parent for each in self._settings}
        labelled = {path.parent for path in texts if self._folder.index.has(path.stem)}

        def may_serve(folder: Path) -> bool:
            own = [each for each in labelled if each.is_relative_to(folder)]
            return all(self._without_split(each) == self._without_split(home) for each in own)

        def nearness(folder: Path) -> tuple[int, Path]:
            return -len({folder, *folder.parents} & {home, *home.parents}), folder

        return sorted(filter(may_serve, folders), key=nearness)

    def _without_split(self, folder: Path) -> list[str]:
        return [part for part in folder.parts if not self._folder.split_of(Path(part))]

    def _warn_if_contradicted(self, settings: Settings, home: Path) -> None:
        if (path := home / "classes.txt").is_file() and (beside := read_class_list(path)):
            self.used.add(path)
            if _disagree(settings.names, beside.names):
                logger.warning(
                    "%s is not used: it disagrees with %s, which points to these labels", path, settings.path
                )


def class_list_in(folder: Path) -> Classes | None:
    """The classes of the YAML file or the list that lies in `folder` itself."""
    paths = sorted(folder.glob("*"), key=lambda path: (path.stem != "data", path.name))
    for path in paths:
        if path.suffix.lower() in SUFFIXES and path.is_file() and (settings := read_settings(path)):
            return Classes(path, settings.names, settings.has_key_points)
    lists = [path for path in paths if is_class_list(path) and path.is_file()]
    # Darknet's obj.data names its list, among others that come with the program.
    stated = " ".join(line for path in paths if path.suffix == ".data" and len(lists) > 1 for line in read_lines(path))
    preferred = [path for path in lists if re.search(rf"[=/\\\s]{re.escape(path.name)}", stated)]
    preferred = preferred or [path for path in lists if not _STOCK_LIST.match(path.name)] or lists
    found = sorted(filter(None, map(read_class_list, preferred)), key=lambda classes: -len(classes.names))
    if rival := next((each for each in found[1:] if _disagree(each.names, found[0].names)), None):
        raise InputError(f"{found[0].path} and {rival.path} give other classes to the same numbers: remove one")
    return next(iter(found), None)


def _disagree(first: dict[int, str], second: dict[int, str]) -> bool:
    return any(label_key(first[number]) != label_key(second[number]) for number in first.keys() & second.keys())


def is_class_list(path: Path) -> bool:
    return bool(_CLASS_LIST.fullmatch(path.name))


def read_class_list(path: Path) -> Classes | None:
    """A name on each line. None if the file holds none, or is the labels of a photo called classes.jpg."""
    with reading(path) as data:
        lines = [line.strip() for line in re.split(r"\r\n|\r|\n", data.decode("utf-8-sig").strip())]
    lines = [line for line in lines if not COMMENT.match(line)]
    names = list(filter(None, lines))
    if not names or YOLO_ROW.fullmatch(names[0]):
        return None
    by_line = {number: name for number, name in enumerate(lines) if name}
    is_double_spaced = by_line.keys() == set(range(0, len(lines), 2))
    return Classes(path, dict(enumerate(names)), by_line=None if is_double_spaced else by_line)
