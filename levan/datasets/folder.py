"""A data set's files: which are annotations, which split each is in, and which image a name means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from levan.errors import InputError
from levan.images.listing import list_files, may_be_image

_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_ANNOTATION_FOLDERS = {"annotations", "labels"}
_MASK_FOLDERS = {"segmentationclass", "segmentationobject"}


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


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
