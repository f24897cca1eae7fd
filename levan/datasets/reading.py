"""Reads a boxed data set in whichever format and layout it comes."""

import logging
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from levan.datasets.entries import warn_of
from levan.datasets.rules import Findings, to_samples
from levan.datasets.samples import Sample, label_key
from levan.datasets.selection import Selection
from levan.datasets.splits import Purpose, repeated_images
from levan.errors import InputError

logger = logging.getLogger(__name__)


def read_dataset(
    path: str | os.PathLike[str], split: str | None = None, *, purpose: Purpose | None = None, actions: bool = False
) -> list[Sample]:
    """The images and boxes of a data set as a labelling tool exported it. Whatever is left out is logged.

    It reads VOC, COCO, YOLO, CSV, CVAT, LabelMe, Label Studio, dlib, Create ML, KITTI, DOTA and keras-yolo3.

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
    return read_selection(path, split, purpose, actions)[0]


def read_selection(
    path: str | os.PathLike[str], split: str | None, purpose: Purpose | None, actions: bool
) -> tuple[list[Sample], Selection]:
    """The samples of `read_dataset`, and the files and entries that they came from."""
    if not Path(path).exists():
        raise InputError(f"cannot read the data set {os.fspath(path)}: there is no such file or folder")
    selection, findings = Selection(Path(path), split, purpose, actions), Findings()
    samples = to_samples(selection.annotations, findings)
    if not samples:
        findings.log()
        raise InputError(f"found none of the images of {os.fspath(path)}: {_why_none(selection, findings)}")
    origin = ", ".join(filter(None, [*selection.formats, *selection.chosen]))
    logger.info("Read %d images with %d boxes (%s)", len(samples), sum(len(s.boxes) for s in samples), origin)
    selection.warn_of_unused()
    findings.log()
    if purpose == "evaluate":
        _warn_if_for_training(selection, was_named=bool(split))
    return samples, selection


def count_labels(samples: Iterable[Sample]) -> Counter[str]:
    """How many boxes each label has, under its first spelling."""
    spellings: dict[str, str] = {}
    return Counter(spellings.setdefault(label_key(label), label) for sample in samples for label in sample.labels)


def _why_none(selection: Selection, findings: Findings) -> str:
    if selection.missing:
        return f"{selection.missing[0]} is missing"
    if findings.unreadable:
        return findings.unreadable[0]
    if selection.annotations:
        return "they have only points, lines, tags or brush masks, and no box"
    return "those that it lists have no annotations by people" if selection.images else "it lists none"


def _warn_if_for_training(selection: Selection, was_named: bool) -> None:
    if not {"train", "trainval"}.isdisjoint(selection.chosen):
        if not was_named:
            logger.warning(
                "%s has only training images, so a model trained on it scores too well", selection.folder.path
            )
        return
    training = (selection.images_of("trainval") if selection.chosen == ["test"] else []) or selection.images_of("train")
    repeated = repeated_images(selection.annotations, training) if training else []
    warn_of(repeated, "image", "also in the training split, so a model trained on that scores too well")
