"""Reads saved detections, levan's or any other program's, and gives each to its image in a data set."""

import json
import logging
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from levan.datasets import recognition as known
from levan.datasets.classes import ClassLists
from levan.datasets.entries import Entry, Shape, reading, warn_of
from levan.datasets.finding import ImageIndex
from levan.datasets.folder import Folder, absolute, path_split
from levan.datasets.formats import coco, results, table, voc
from levan.datasets.rules import Findings, to_boxes
from levan.datasets.samples import Sample
from levan.datasets.selection import Selection
from levan.datasets.sources import Parser, Source, find_sources, parsers
from levan.errors import InputError
from levan.files.writing import safe_name
from levan.images.loading import image_size

logger = logging.getLogger(__name__)

_FORMS = "levan's JSON or CSV, COCO, the VOC kit's results files, VOC's XML or YOLO's text with scores"


@dataclass(frozen=True)
class Saved:
    """Detections for a list of samples.

    Attributes
    ----------
    labels
        What the detector looked for, as far as the files show.
    boxes
        Each sample's detections, in pixels; None if the detector could not read the image.
    """

    labels: list[str]
    boxes: list[list[Shape] | None]


def read_saved(path: Path, samples: Sequence[Sample], selection: Selection | None) -> Saved:
    """The detections in a file or a folder. `selection` is what the samples were read from, if anything."""
    if not all(isinstance(sample.image, str | os.PathLike) for sample in samples):
        raise InputError("saved detections name their images, so every sample's image must be a path")
    images = [absolute(Path(sample.image)) for sample in samples]  # type: ignore[arg-type]
    true_labels = list(dict.fromkeys(label for sample in samples for label in sample.labels))
    sources = _sources(absolute(path), selection, true_labels)
    entries = _by_image(sources, absolute(path), images, selection)
    if entries and entries.keys().isdisjoint(images):
        raise InputError(f"{path} has detections for none of the images to score, such as {images[0]}")
    if all(source.format not in (known.CSV, known.COCO_RESULTS, known.VOC_RESULTS) for source in sources):
        warn_of(
            [image for image in images if image not in entries], "image", f"not in {path}, and so without detections"
        )

    findings, boxes = Findings(), []
    for image in images:
        mine = entries.get(image, [])
        size = image_size(image) if mine else (0, 0)
        shapes = [box for entry in mine for box in to_boxes(entry, image, size, findings)]
        if any(math.isnan(shape.score) or not math.isfinite(sum(shape.points)) for shape in shapes):
            raise InputError(f"cannot rank the boxes in {path}: one in {image.name} lacks a score or a coordinate")
        boxes.append(shapes if all(entry.is_annotated for entry in mine) else None)
    findings.log()
    detected = [shape.label for each in entries.values() for entry in each for shape in entry.shapes]
    stated = [label for source in sources for label in _stated_labels(source, true_labels)]
    return Saved(list(dict.fromkeys([*stated, *detected])) or true_labels, boxes)


def _sources(path: Path, selection: Selection | None, true_labels: list[str]) -> list[Source]:
    if not path.exists():
        raise InputError(f"cannot read the detections {path}: there is no such file or folder")
    readers: dict[str, Parser] = {
        known.LEVAN_JSON: results.parse_levan_json,
        known.COCO_RESULTS: lambda file, data: results.parse_coco_results(file, data, _categories(selection)),
        known.VOC_RESULTS: lambda file, data: results.parse_voc_results(data, _label_in_name(file, true_labels)),
    }
    if path.is_dir():
        folder = Folder(path)
        sources = find_sources(folder, parsers(ClassLists(folder, []), actions=False) | readers)[0]
        sources = [source for source in sources if source.is_detected] or sources
    else:
        readers |= {known.COCO: coco.parse, known.VOC: voc.parse, known.CSV: partial(table.parse, class_names={})}
        start = known.read_start(path)
        form = known.COCO_RESULTS if start.strip() == b"[]" else known.format_of(path, start) or ""
        sources = [Source(path, form, readers.get(form))]
    if not (sources := [source for source in sources if source.parser]):
        raise InputError(f"found no detections in {path}: expected {_FORMS}")
    other = next((source for source in sources if _run_of(source) != _run_of(sources[0])), None)
    if other:
        raise InputError(f"{path} holds more than one set of detections, {sources[0].path.name} and {other.path.name}")
    return sources


def _run_of(source: Source) -> object:
    """What the files of one run of a detector share."""
    if source.format == known.VOC_RESULTS and (name := known.VOC_RESULTS_NAME.fullmatch(source.path.name)):
        return source.path.parent, source.path.name[: name.start(1)]
    return source.format if source.is_per_image else source.path


def _by_image(
    sources: list[Source], path: Path, images: list[Path], selection: Selection | None
) -> dict[Path, list[Entry]]:
    """The entries by their image in the data set, or by their name where it has none such."""
    if selection:
        index, base, known_images = selection.folder.index, selection.folder.base, {*selection.folder.images, *images}
    else:
        base, known_images = Path(os.path.commonpath({image.parent for image in images})), set(images)
        index = ImageIndex(images, known_images, base, partial(path_split, base=base))
    by_id = _image_ids(selection) if sources[0].format == known.COCO_RESULTS else {}
    splits = selection.chosen if selection else []
    split, anchor = splits[0] if len(splits) == 1 else "", base / "detections"
    claims = defaultdict(list)
    for source in sources:
        subfolder = source.path.parent.relative_to(path) if path.is_dir() and source.is_per_image else Path()
        for entry in source.entries():
            name = (subfolder / entry.names[0]).as_posix()
            match = None if by_id else index.find(name, anchor, split)
            if match and match.image not in known_images:  # a copy of the data set, elsewhere on this machine
                match = index.find(f"elsewhere/{name}", anchor, split)
            claims[by_id.get(entry.id) or (match.image if match else Path(name))].append(
                (match and match.evidence, entry)
            )
    # Of several namesakes, only the one whose path fits best is the data set's.
    best = {image: max(evidence or () for evidence, _ in each) for image, each in claims.items()}
    return {image: [entry for fit, entry in each if (fit or ()) == best[image]] for image, each in claims.items()}


def _image_ids(selection: Selection | None) -> dict[str, Path]:
    images: dict[str, Path] = {}
    for image, entries in selection.annotations.items() if selection else ():
        for entry in entries:
            if entry.id and images.setdefault(entry.id, image) != image:
                raise InputError(f"two images have the id {entry.id}: name the one COCO file that the results are for")
    return images


def _categories(selection: Selection | None) -> dict[str, str]:
    sources = selection.sources if selection else []
    return {key: name for source in sources if source.format == known.COCO for key, name in _listed(source).items()}


def _listed(source: Source) -> dict[str, str]:
    with reading(source.path) as data:
        return coco.category_names(json.loads(data))


def _label_in_name(path: Path, true_labels: list[str]) -> str:
    """The label of comp3_det_test_horse.txt, which had to be changed if it was no fit name for a file."""
    name = known.VOC_RESULTS_NAME.sub(r"\1", path.name)
    return next((label for label in true_labels if safe_name(label) == name), name)


def _stated_labels(source: Source, true_labels: list[str]) -> list[str]:
    """The labels that a file stands for even if it has no detection of them."""
    if source.format == known.VOC_RESULTS:
        return [_label_in_name(source.path, true_labels)]
    if source.format == known.COCO:
        return list(_listed(source).values())
    return true_labels if source.format == known.COCO_RESULTS else []
