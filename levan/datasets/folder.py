"""A data set's files, and the split that each one's path names."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from levan.datasets.finding import IMAGE_NAME, ImageIndex
from levan.errors import InputError
from levan.images.listing import list_files, may_be_image

SPLITS = ("train", "val", "test", "trainval")
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "validate": "val", "testing": "test"}
_ANNOTATION_FOLDERS = {"annotations", "labels"}
_MASK_FOLDERS = ("segmentationclass", "segmentationobject")
_IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|(train|val|valid|test)([\d_].*)?", re.IGNORECASE)


class Folder:
    """The files of a data set that was named by its folder or by one annotation file.

    Attributes
    ----------
    files
        Everything in the data set.
    named
        Those among which annotations are looked for: the file, or what the folder holds.
    base
        The folder above them all. Only the part of a path below it says anything of the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = absolute(path)
        self.is_file = not self.path.is_dir()
        home = self.path.parent if self.is_file else self.path
        self.root = self.base = home.parent if home.name.lower() in _ANNOTATION_FOLDERS else home
        self.files = list_files(self.root)
        self.named = [self.path] if self.is_file else within(self.path, self.files)
        self.split_of = lru_cache(maxsize=None)(lambda path: path_split(path, self.base))
        # One half of Ultralytics' layout was named, such as images/val.
        if not self.is_file and (labels := counterpart(home, "images", "labels", depth=2)):
            self.include(list_files(labels), are_named=True)
        if (images := counterpart(home, "labels", "images", depth=2)) and not images.is_relative_to(self.root):
            self.include(list_files(images))

    @cached_property
    def images(self) -> list[Path]:
        images = filter(may_be_image, self.files)
        return [path for path in images if not str(path).rpartition(os.sep)[0].lower().endswith(_MASK_FOLDERS)]

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.files, self.images, self.base, self.split_of)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """The named files of these types."""
        return [path for path, name in self._named_in_lower_case if name.endswith(suffixes)]

    @cached_property
    def _named_in_lower_case(self) -> list[tuple[Path, str]]:
        return [(path, str(path).lower()) for path in self.named]

    def include(self, files: Iterable[Path], are_named: bool = False) -> None:
        """Adds files, which may lie outside the folder."""
        files = list(files)
        if are_named:
            self.named = list(dict.fromkeys([*self.named, *files]))
            self.__dict__.pop("_named_in_lower_case", None)
        known = set(self.files)
        if new := [path for path in dict.fromkeys(files) if path not in known]:
            self.files = [*self.files, *new]
            with suppress(ValueError):  # they are on another drive
                self.base = Path(os.path.commonpath([self.base, *{path.parent for path in new}]))
            self.split_of.cache_clear()
            self.__dict__.pop("images", None)
            self.__dict__.pop("index", None)

    def include_neighbours(self) -> None:
        """Adds the images in the folders beside the root, for annotations that are kept apart from theirs.

        A folder that holds annotations is another data set, unless it is called images, train or the like.
        """
        is_split = split_name(self.root.name) in SPLITS  # as in annotations/train/, two levels from images/
        nearby = map(_images_around, self.root.parents[: 1 + is_split])
        self.include(next(filter(None, nearby), []))


def path_split(path: Path, base: Path) -> str:
    """The split that a path's words name, as in valid/, obj_train_data/ or instances_test2017.json, or ""."""
    parts = path.parts[len(base.parts) :] if path.is_relative_to(base) else path.parts[-2:]
    for part in parts:
        named = {split_name(word) for word in re.findall("[a-z]+", part.lower())} & set(SPLITS)
        if len(named) == 1 or named == {"train", "val"}:  # and train_test_split names none
            return named.pop() if len(named) == 1 else "trainval"
    return ""


def _images_around(above: Path) -> list[Path]:
    found: list[Path] = []
    with suppress(OSError):
        for folder in [above, *sorted(filter(os.path.isdir, above.iterdir()))]:
            is_usual = folder != above and bool(_IMAGE_FOLDER.fullmatch(folder.name))
            with suppress(InputError):  # a neighbour that is closed to us
                files = list_files(folder, recursive=is_usual)
                if is_usual or folder == above or all(map(may_be_image, files)):
                    found += (path for path in files if IMAGE_NAME.search(path.name))
    return found


def split_name(text: str) -> str:
    """One spelling for each split: "Validation" and "valid" are "val"."""
    name = text.strip().lower()
    return _SPELLINGS.get(name, name)


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links must stay: their targets have other names)


def within(folder: Path, paths: Iterable[Path]) -> list[Path]:
    start = os.path.join(folder, "")  # noqa: PTH118 (it ends in one separator)
    return [path for path in paths if str(path).startswith(start)]


def counterpart(folder: Path, old: str, new: str, depth: int = 100) -> Path | None:
    """The folder whose path has `new` for the last `old` among its final `depth` parts, if there is one."""
    parts = folder.parts
    for index in range(len(parts) - 1, max(0, len(parts) - 1 - depth), -1):
        if parts[index].lower() == old:
            other = Path(*parts[:index], new, *parts[index + 1 :])
            return other if os.path.isdir(other) else None  # noqa: PTH112 (Path.is_dir raises on a long name)
    return None
