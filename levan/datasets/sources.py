"""The annotation files of a data set: the format of each, and whether people or levan made it."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from levan.datasets import recognition as known
from levan.datasets.classes import ClassLists, is_class_list
from levan.datasets.entries import Entry, reading, text_lines, warn_of
from levan.datasets.finding import folder_of
from levan.datasets.folder import Folder, counterpart, split_name
from levan.datasets.formats import coco, createml, cvat, dlib, labelme, labelstudio, lines, table, voc, yolo
from levan.errors import InputError
from levan.files.outputs import RECORD_NAME, is_own_output, recorded_kind

logger = logging.getLogger(__name__)

Parser = Callable[[Path, bytes], list[Entry]]

# The formats that have a file for each image.
_SUFFIXES = {known.VOC: ".xml", known.LABELME: ".json", known.YOLO: ".txt", known.KITTI: ".txt", known.DOTA: ".txt"}
_OUTPUT_FOLDERS = {"detections", "runs"}  # where levan and Ultralytics save what they find
# COCO itself, and CVAT, keep these for the same images beside the boxes.
_OTHER_COCO_TASK = re.compile(r"(captions|person_keypoints|stuff|panoptic|labels|image_info)_.*\.json", re.IGNORECASE)
# What exports hold beside their annotations, and that has none.
_COMPANION = re.compile(r"(readme|licen[cs]e|requirements|labelmap|label_colors|notes|dataset_meta)\b", re.IGNORECASE)


class NoAnnotationsError(InputError):
    """A folder holds nothing that looks like annotations."""


@dataclass(eq=False)
class Source:
    """An annotation file.

    Attributes
    ----------
    parser
        None for a format that levan only names.
    split
        The one that its path names.
    is_detected, is_corrected
        It is a detector's output as that wrote it; it was levan's, and someone has changed it since.
    """

    path: Path
    format: str
    parser: Parser | None
    split: str = ""
    is_detected: bool = False
    is_corrected: bool = False

    @property
    def is_per_image(self) -> bool:
        return self.format in _SUFFIXES

    @property
    def may_state_splits(self) -> bool:
        return self.format in (known.CSV, known.CVAT)

    def entries(self) -> list[Entry]:
        if self.parser is None:
            raise InputError(f"cannot read {self.path}: {_unread(self.format)}")
        with reading(self.path) as data:
            entries = self.parser(self.path, data)
        if not self.is_per_image or (entries and not entries[0].is_relative):
            _mark_fractions(entries, self.is_per_image)
        for entry in entries:
            entry.split = split_name(entry.split) or self.split
        return entries


def parsers(class_lists: ClassLists, actions: bool) -> dict[str, Parser]:
    """Each format that levan reads. Of two that annotate equally many images, the earlier is preferred."""
    return {
        known.VOC: partial(voc.parse, actions=actions),
        known.CVAT: cvat.parse,
        known.COCO: coco.parse,
        known.YOLO: partial(yolo.parse, class_lists=class_lists),
        known.CSV: lambda path, data: table.parse(path, data, class_lists.open_images),
        known.LABELME: labelme.parse,
        known.LABEL_STUDIO: labelstudio.parse,
        known.DLIB: dlib.parse,
        known.CREATE_ML: createml.parse,
        known.KITTI: lines.parse_kitti,
        known.DOTA: lines.parse_dota,
        known.KERAS: partial(lines.parse_keras, class_lists=class_lists),
    }


def find_sources(folder: Folder, readers: dict[str, Parser]) -> tuple[list[Source], list[Path]]:
    """The annotation files in the order of their paths, and the other files of their types."""
    by_folder = defaultdict(list)
    for path in folder.with_suffix(*known.SUFFIXES):
        by_folder[folder_of(path)].append(path)
    glances: dict[Path, _Glance] = {}
    for home, paths in by_folder.items():
        if "imagesets" not in (home.name.lower(), home.parent.name.lower()):
            is_kit = home.name == "Annotations" and home.with_name("ImageSets").is_dir()  # whose XML needs no look
            glances |= {path: _IN_KIT if is_kit and str(path).endswith(".xml") else _glance(path) for path in paths}
    is_alone = not any(glance.format for glance in glances.values())

    sources, unknown = [], []
    for home, paths in by_folder.items():
        looked_at = [(path, glances[path]) for path in paths if path in glances]
        company = {_SUFFIXES[glance.format]: glance.format for _, glance in looked_at if glance.format in _SUFFIXES}
        has_marks = any(glance.is_marked for _, glance in looked_at)
        has_record = (home / RECORD_NAME).exists()
        is_output = not _OUTPUT_FOLDERS.isdisjoint(home.parts[len(folder.base.parts) :])
        for path, glance in looked_at:
            if not (form := glance.format or _format_by_company(folder, path, glance.is_blank, company, is_alone)):
                unknown += [] if _COMPANION.match(path.name) else [path]
                continue
            split = folder.split_of(home if form in _SUFFIXES else path)
            source = Source(path, form, readers.get(form), split, is_detected=glance.is_marked)
            if has_record and (kind := recorded_kind(path)):
                source.is_detected = is_own_output(path, kind)
                source.is_corrected = not source.is_detected
            elif form == known.YOLO or glance.is_blank:  # which have no room for marks
                source.is_detected = is_output or (form == known.VOC and has_marks and _is_bare_xml(path))
            sources.append(source)
    return sources, unknown


class _Glance(NamedTuple):
    """What a file's first bytes show: its format, that levan wrote it, and that it has no objects."""

    format: str | None
    is_marked: bool = False
    is_blank: bool = False


_IN_KIT = _Glance(known.VOC)


def _glance(path: Path) -> _Glance:
    start = known.read_start(path)
    if (form := known.format_of(path, start)) is None:
        return _Glance(None, is_blank=not start.strip(b"\xef\xbb\xbf \t\r\n"))
    return _Glance(form, known.bears_own_marks(form, start), form == known.VOC and b"<object>" not in start)


def _format_by_company(
    folder: Folder, path: Path, is_blank: bool, company: Mapping[str, str | None], is_alone: bool
) -> str | None:
    """A format for a file that is empty or damaged, so that it is read or refused, and never passed over.

    `company` has the format of its folder's other files by their suffix. With `is_alone`, no file has a known format.
    """
    suffix = path.suffix.lower()
    if path == folder.path:
        return {".json": known.COCO, ".csv": known.CSV, ".tsv": known.CSV}.get(suffix)
    has_image = folder.index.has(path.stem) or (is_blank and folder.index.find(path.stem, path))
    if not has_image or (is_class_list(path) and not is_blank):
        return None
    usual = {".txt": known.YOLO, ".xml": known.VOC}.get(suffix)
    return company.get(suffix) or (usual if is_alone or is_blank else None)


def _is_bare_xml(path: Path) -> bool:
    with reading(path) as data:
        return data.startswith(b"<annotation>") and not re.search(rb"<(path|source|segmented)\b", data)


def _mark_fractions(entries: Sequence[Entry], is_per_image: bool) -> None:
    """In any format, a file none of whose coordinates exceeds 1.5 gives fractions of the image."""
    values = (value for entry in entries for shape in entry.shapes for value in shape.points)
    has_fraction = not is_per_image  # a lone box of 0, 0, 1, 1 is a slip of the mouse
    for value in values:
        if value > 1.5:
            return
        has_fraction |= 0 < value < 1
    for entry in entries if has_fraction else ():
        entry.is_relative, entry.counts_from_one = True, False


def trusted_sources(folder: Folder, sources: list[Source], unknown: list[Path], is_for_scoring: bool) -> list[Source]:
    """The sources to read. A detector's output counts only if there is nothing else.

    A data set that levan laid out for correction is the exception: what someone left unchanged in correcting it is
    taken as accepted, though never for scoring.
    """
    human = [source for source in sources if not source.is_detected]
    if not any(source.parser for source in human or sources):
        raise _nothing_to_read(folder, human or sources, unknown)
    if not human:
        logger.warning("the only annotations in %s are a detector's own, which nobody has corrected", folder.path)
        return [source for source in sources if source.parser]

    corrected = {folder_of(source.path) for source in human if source.is_corrected and source.is_per_image}
    reviewed = {home.parent for home in corrected if _is_laid_out(home) and not is_for_scoring}
    detected = [source for source in sources if source.is_detected]
    accepted = [source for source in detected if folder_of(source.path).parent in reviewed]
    warn_of(_paths(accepted), "pre-labelled file", "used unchanged, like the corrected ones beside them")
    spurned = set(detected) - set(accepted)
    warn_of(_paths(filter(spurned.__contains__, detected)), "file", "of a detector's own boxes left out")
    if corrected and any(source.is_per_image for source in spurned):
        logger.warning("to accept one, save it in your labelling tool; for all of YOLO's, delete their %s", RECORD_NAME)
    has_instances = any(source.path.name.lower().startswith("instances") for source in human)
    other_tasks = [source for source in human if has_instances and _OTHER_COCO_TASK.match(source.path.name)]
    warn_of(_paths(other_tasks), "COCO file", "not used, since those called instances are")
    spurned |= set(other_tasks)
    for form in dict.fromkeys(source.format for source in human if source.parser is None):
        warn_of(_paths(s for s in human if s.format == form), "file", f"not used, as levan does not read {form}")
    return [source for source in sources if source.parser and source not in spurned]


def _is_laid_out(labels: Path) -> bool:
    """Whether these are labels/SPLIT of a data set whose photos levan copied."""
    images = counterpart(labels, "labels", "images", depth=2)
    return labels.parent.name == "labels" and images is not None and (images / RECORD_NAME).exists()


def _paths(sources: Iterable[Source]) -> list[Path]:
    return [source.path for source in sources]


def _unread(form: str) -> str:
    return f"it is in the format of {form}, which levan does not read as annotations; export COCO, YOLO or VOC"


def _nothing_to_read(folder: Folder, unread: list[Source], unknown: list[Path]) -> InputError:
    if unread:
        return InputError(f"cannot read {unread[0].path}: {_unread(unread[0].format)}")
    start = f"found no annotations in {folder.path}"
    expected = "expected VOC, COCO, YOLO, CVAT, LabelMe, Label Studio, dlib, KITTI or a CSV of boxes"
    tables = [path for path in unknown if path.suffix.lower() in (".csv", ".tsv")]
    for path in (tables or unknown)[:1]:
        with reading(path) as data:  # a wrong encoding is the cause to name
            text_lines(data[:1000].rpartition(b"\n")[0])
        cause = table.NO_BOXES if tables else f"is in no format that levan knows; {expected}"
        are_notes = all(path.suffix.lower() == ".txt" for path in unknown)
        return (NoAnnotationsError if are_notes else InputError)(f"{start}: {path.name} {cause}")
    return NoAnnotationsError(f"{start}: {expected}")
