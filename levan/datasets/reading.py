"""Reads a boxed data set in whichever format and layout it comes."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from levan.arrays import Floats
from levan.datasets import coco, table, voc, yolo
from levan.datasets.entries import Entry, Splits
from levan.datasets.folder import Folder, split_name
from levan.datasets.samples import Sample, label_key
from levan.errors import InputError
from levan.images.boxes import as_boxes
from levan.images.loading import image_orientation, image_size
from levan.runs.progress import track

logger = logging.getLogger(__name__)

Purpose = Literal["train", "evaluate"]


def read_dataset(
    path: str | os.PathLike[str], split: str | None = None, *, purpose: Purpose | None = None, actions: bool = False
) -> list[Sample]:
    """The images and boxes of a VOC, COCO, YOLO or CSV data set. Missing and unreadable images are logged and left out.

    Parameters
    ----------
    path
        The data set's folder, or its .json, .csv, .yaml or .xml file.
    split
        Such as "train", "val", "trainval", "test" or "all".
    purpose
        Chooses the split if none is named, such that the two purposes never share one. With neither, all are read.
    actions
        Read VOC's action task: its lists of images, with a box labelled "jumping" for each person who jumps.
    """
    if not Path(path).exists():
        raise InputError(f"cannot read the data set {os.fspath(path)}: there is no such file or folder")
    folder = Folder(Path(path))
    form, splits = _recognise(folder, actions)
    chosen = _named_splits(folder, splits, split) if split else _default_splits(folder, splits, purpose)
    samples = _samples(chain.from_iterable(splits[name] for name in chosen), os.fspath(path))
    origin = ", ".join(filter(None, [form, *chosen]))
    logger.info("Read %d images with %d boxes (%s)", len(samples), sum(len(s.boxes) for s in samples), origin)
    if form == "VOC" and not any(splits) and not folder.is_file:
        bare = sorted(set(folder.images) - {sample.image for sample in samples}, key=str)
        _warn([str(image) for image in bare], "left out for want of an XML file")
    return samples


def count_labels(samples: Iterable[Sample]) -> Counter[str]:
    """How many boxes each label has, under its first spelling."""
    spellings: dict[str, str] = {}
    return Counter(spellings.setdefault(label_key(label), label) for sample in samples for label in sample.labels)


def _recognise(folder: Folder, actions: bool) -> tuple[str, Splits]:
    if splits := voc.find_splits(folder, actions):
        return "VOC", splits
    if actions:
        raise InputError(f"actions come only in VOC's XML, and {folder.path} has none")
    for form, reader in (("COCO", coco), ("YOLO", yolo), ("CSV", table)):
        if splits := reader.find_splits(folder):
            return form, splits
    if tables := folder.annotations(*table.SUFFIXES):
        raise InputError(f"found no annotations in {folder.path}: {tables[0].name} {table.NO_BOXES}")
    raise InputError(f"found no annotations in {folder.path}: expected VOC XML, COCO JSON, YOLO text or a CSV of boxes")


def _named_splits(folder: Folder, splits: Splits, split: str) -> list[str]:
    name = split_name(split)
    if name in splits:
        return [name]
    if name == "all":
        return list(splits)
    if name == "trainval" and "train" in splits:
        return [part for part in ("train", "val") if part in splits]
    if (meant := folder.split_of(Path(name))) and meant in splits and name.startswith(meant):  # val2017
        return [meant]
    if not any(splits) and name == split_name(folder.root.name):
        return list(splits)
    has = f"it has {', '.join(sorted(filter(None, splits)))}" if any(splits) else "it is not divided, so name none"
    raise InputError(f"{folder.path} has no split {split!r}: {has}")


def _default_splits(folder: Folder, splits: Splits, purpose: Purpose | None) -> list[str]:
    if purpose is None or len(splits) == 1:
        return list(splits)
    held_out = "test" if "test" in splits else "val" if "val" in splits and "trainval" not in splits else None
    if purpose == "evaluate" and held_out:
        return [held_out]
    if purpose == "evaluate":
        raise InputError(f"{folder.path} has no test split: name one of {', '.join(sorted(filter(None, splits)))}, all")
    if "trainval" in splits:
        return ["trainval"]
    return [name for name in splits if name not in ("val", "test")] or ["val"]


@np.errstate(all="ignore")  # coordinates that are not finite get a warning of their own
def _samples(entries: Iterable[Entry], name: str) -> list[Sample]:
    merged: dict[Path, Entry] = {}
    missing = []
    for entry in track(entries, "Reading annotations"):
        if entry.image is None:
            missing.append(entry.name)
        elif (first := merged.setdefault(entry.image, entry)) is not entry:
            first.boxes += [box for box in entry.boxes if box not in first.boxes]
    samples, unreadable, resized, n_moved = [], [], [], 0
    for image, entry in track(merged.items(), "Checking images"):
        try:
            size = image_size(image)
        except InputError as error:
            unreadable.append(str(error))
            logger.warning("skipped: %s", error)
            continue
        corners: Floats = as_boxes([box.corners for box in entry.boxes]) * (size * 2 if entry.is_relative else 1)
        if entry.boxes and entry.size and np.min(entry.size) > 0 and entry.size != size:
            if (moved := _reframed(corners, entry.size, size, image_orientation(image))) is None:
                resized.append(f"{image} is {size[0]}x{size[1]}, not {entry.size[0]:g}x{entry.size[1]:g}")
            else:
                corners, n_moved = moved, n_moved + 1
        difficult = np.array([box.difficult for box in entry.boxes], bool)
        samples.append(Sample(image, corners, tuple(box.label for box in entry.boxes), difficult))
    if not samples:
        causes = [f"{missing[0]} is missing"] if missing else unreadable or ["it lists none"]
        raise InputError(f"found none of the images of {name}: {causes[0]}")
    if n_moved:
        logger.info("Fitted the boxes of %d images that were annotated at another size or rotation", n_moved)
    _warn(missing, "left out as missing")
    _warn(resized, "not of the annotated size, so the boxes may be misplaced")
    _warn([str(s.image) for s in samples if not np.isfinite(s.boxes).all()], "with a box that lacks a coordinate")
    return samples


def _reframed(boxes: Floats, stated: tuple[float, float], size: tuple[int, int], orientation: int) -> Floats | None:
    """Boxes drawn on a picture of the `stated` size, moved to the upright image.

    None unless resizing the image, or a tool that ignored its EXIF rotation, explains the difference.
    """
    fractions = boxes / (stated * 2)
    if (fractions > 1.02).any():  # they were not drawn at that size
        return None
    if abs(size[0] * stated[1] / (size[1] * stated[0]) - 1) < 0.02:
        return np.asarray(fractions * (size * 2))
    if orientation < 5 or abs(size[0] * stated[0] / (size[1] * stated[1]) - 1) >= 0.02:
        return None
    xs, ys = fractions[:, 1::2], fractions[:, ::2]
    xs, ys = 1 - xs[:, ::-1] if orientation in (6, 7) else xs, 1 - ys[:, ::-1] if orientation in (7, 8) else ys
    return np.asarray(np.stack([xs, ys], axis=2).reshape(-1, 4) * (size * 2))


def _warn(examples: Sequence[str], what: str) -> None:
    if examples:
        shown = "; ".join(examples[:3]) + ("; ..." if len(examples) > 3 else "")
        logger.warning("%d image%s %s: %s", len(examples), "s" * (len(examples) > 1), what, shown)
