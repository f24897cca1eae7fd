"""A file of labels for each image, as VOC's XML or YOLO's text. Photos that people have labelled are left alone."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from levan.app.batch import output_paths
from levan.app.results.output import Output, Results
from levan.datasets import writing
from levan.datasets.classes import YOLO_ROW, Classes, class_list_in, is_class_list
from levan.datasets.entries import read_lines
from levan.datasets.folder import SPLITS, absolute, split_name
from levan.datasets.matching import labelled_images
from levan.datasets.samples import label_key
from levan.errors import InputError
from levan.files.outputs import is_own_output, may_replace, write_output

logger = logging.getLogger(__name__)

KIND = "labels"
CLASS_LIST = "classes.txt"


@dataclass
class LabelFiles(Output):
    """VOC's XML, in a folder that repeats the subfolders of the images."""

    place: Path

    @property
    def images(self) -> list[Path]:
        return list(self._to_write)

    def files(self) -> Iterable[tuple[Path, str]]:
        return [(file, KIND) for file in self._to_write.values()]

    def write(self, results: Results) -> None:
        for path, found in results:
            if not found.error:
                write_output(self._to_write[path], KIND, writing.voc_text(path.name, found), overwrite=self.overwrite)

    def _label_files(self) -> list[Path]:
        """The file of each image in `names`."""
        return output_paths(self.names.values(), self.place, ".xml")

    @cached_property
    def _to_write(self) -> dict[Path, Path]:
        files = dict(zip(self.names, self._label_files(), strict=True))
        if self.overwrite:
            return files
        labelled = labelled_images(self.place) if self.place.is_dir() else set()
        free = {
            path: file for path, file in files.items() if absolute(path) not in labelled and may_replace(file, KIND)
        }
        if len(free) < len(files):
            logger.info(
                "Left alone, since they have labels of yours: %d of %d images", len(files) - len(free), len(files)
            )
        return free


@dataclass(frozen=True)
class Numbering:
    """The classes that a folder's labels are numbered by. `path` is the list to write them to, if any."""

    names: dict[int, str]
    path: Path | None

    def of(self, labels: Iterable[str]) -> dict[str, int]:
        """The class of each label that has one."""
        numbers = {label_key(name): number for number, name in reversed(self.names.items())}
        return {label: numbers[label_key(label)] for label in labels if label_key(label) in numbers}

    def text(self) -> str:
        return "".join(f"{self.names.get(number, number)}\n" for number in range(max(self.names) + 1))


def number_classes(
    labels: Sequence[str], existing: Classes | None, path: Path, is_in_use: bool, overwrite: bool
) -> Numbering:
    """Classes keep the numbers of the `existing` list if it is the user's, or label files that stay rely on it.

    A list that may be written, at `path`, gains the labels that it lacks. One that may not limits them.
    """
    is_writable = existing is None or (existing.path == path and (overwrite or is_own_output(path, KIND)))
    names = dict(existing.names) if existing and (is_in_use or not is_writable) else {}
    known = Numbering(names, None).of(labels)
    lacking = [label for label in labels if label not in known]
    if is_writable:
        names |= dict(enumerate(map(writing.one_line, lacking), max(names, default=-1) + 1))
        return Numbering(names, path)
    assert existing is not None
    if not known:
        raise InputError(f"{existing.path} has no class {lacking[0]!r}: add it at the end, or write to another folder")
    if lacking:
        logger.warning("not written, as %s has no such class: %s", existing.path, ", ".join(lacking))
    return Numbering(names, None)


def has_other_labels(folder: Path, written: Iterable[Path]) -> bool:
    """Whether YOLO labels of some object will remain in `folder`, besides the files that are `written`."""
    replaced = set(written)
    others = (path for path in folder.rglob("*.txt") if path not in replaced and not is_class_list(path))
    try:
        return any(any(map(YOLO_ROW.fullmatch, read_lines(path)[:1])) for path in others)
    except InputError:
        return True


@dataclass
class YoloFiles(LabelFiles):
    """YOLO's text, and the list of classes, which comes first so that an interrupted job leaves labels that read."""

    def files(self) -> Iterable[tuple[Path, str]]:
        lists = {numbering.path for numbering in self._numberings.values() if numbering.path}
        return [*super().files(), *((path, KIND) for path in lists)]

    def write(self, results: Results) -> None:
        for path, numbering in {each.path: each for each in self._numberings.values() if each.path}.items():
            write_output(path, KIND, numbering.text(), overwrite=self.overwrite)
        numbers = {home: numbering.of(self.detector.labels) for home, numbering in self._numberings.items()}
        for image, found in results:
            if not found.error:
                file = self._to_write[image]
                write_output(file, KIND, writing.yolo_text(found, numbers[file.parent]), overwrite=self.overwrite)

    def _label_files(self) -> list[Path]:
        files = output_paths(self.names.values(), self.place, ".txt")
        # The labels of classes.jpg must not be taken for the list.
        pairs = zip(self.names, files, strict=True)
        return [
            file.with_name(f"{image.name}.txt") if file.name.lower() == CLASS_LIST else file for image, file in pairs
        ]

    @cached_property
    def _numberings(self) -> dict[Path, Numbering]:
        """The classes for each folder of labels, from the nearest list."""
        found: dict[Path, Numbering] = {}
        lists: dict[Path, Classes | None] = {}
        for home in dict.fromkeys(file.parent for file in self._to_write.values()):
            below = [folder for folder in (home, *home.parents) if self.place in folder.parents]
            lists |= {folder: class_list_in(folder) for folder in below if folder not in lists}
            top = next((folder for folder in below if lists[folder]), self.place)
            found[top] = found.get(top) or self._number(top)
            found[home] = found[top]
        return found

    def _number(self, folder: Path) -> Numbering:
        is_in_a_set = folder.name.lower() == "labels" or split_name(folder.name) in SPLITS  # under its data.yaml
        above = absolute(folder).parents[:2] if is_in_a_set else ()
        lists = [classes for classes in map(class_list_in, (folder, *above)) if classes]
        existing = next((each for each in lists if each.path and each.path.suffix == ".yaml"), next(iter(lists), None))
        path = folder / CLASS_LIST
        if existing is None and not (self.overwrite or may_replace(path, KIND)):  # it is the labels of classes.jpg
            path = folder / "obj.names"
        is_in_use = has_other_labels(folder, self._to_write.values())
        if is_in_use and existing is None:
            logger.warning("the labels in %s have no list of classes, so %s will name theirs too", folder, path)
        return number_classes(self.detector.labels, existing, path, is_in_use, self.overwrite)
