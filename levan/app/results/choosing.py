"""Chooses the images and the output that the arguments of `levan detect` ask for."""

import os
from collections.abc import Sequence
from pathlib import Path

from levan.app.batch import find_images
from levan.app.results.formats import Format, choose_format
from levan.app.results.output import OneFile, Output, VocResults
from levan.dpm.detection.detector import Detector
from levan.errors import InputError

DEFAULT_FOLDER = Path("detections")


def plan_output(
    detector: Detector,
    arguments: Sequence[Path],
    form: Format | None,
    out: Path | None,
    split: str | None,
    *,
    ignored: Path | None,
    overwrite: bool,
) -> Output:
    """`arguments` are images and folders, or with a `split` one data set. No image is taken from `ignored`."""
    form = choose_format(form, out)
    suffix = out.suffix.lower() if out and not out.is_dir() else ""
    is_one_file = form in (Format.TABLE, Format.JSON, Format.CSV, Format.COCO) or suffix == ".xml"
    folder = out.parent if out and form == Format.DATASET and suffix in (".yaml", ".yml") else out or DEFAULT_FOLDER
    written = [] if is_one_file else [folder, folder / "images"] if form == Format.DATASET else [folder]
    names = _split_images(arguments, split) if split else find_images(arguments, [ignored, *written])
    if is_one_file:
        if form == Format.VOC and len(names) > 1:
            raise InputError(f"cannot write the XML of {len(names)} images to the one file {out}: name a folder")
        return OneFile(detector, names, out, overwrite, form)
    if form == Format.VOC_RESULTS:
        return VocResults(detector, names, folder, overwrite, split or "test")

    from levan.app.results.dataset import Dataset
    from levan.app.results.labels import LabelFiles, YoloFiles

    if form == Format.DATASET:
        return Dataset(detector, names, folder, overwrite, out if out and out != folder else folder / "data.yaml")
    return (YoloFiles if form == Format.YOLO else LabelFiles)(detector, names, folder, overwrite)


def _split_images(arguments: Sequence[Path], split: str) -> dict[Path, Path]:
    """The images of a data set's split, each with its name below the folder that holds them all."""
    from levan.datasets.selection import Selection

    if len(arguments) != 1 or not arguments[0].exists():
        raise InputError("--split takes one data set: name its folder, or its annotation file")
    if not (images := Selection(arguments[0], split, None, actions=False).images):
        raise InputError(f"found none of the images of the split {split!r} of {arguments[0]}")
    home = os.path.commonpath({image.parent for image in images})
    return {image: image.relative_to(home) for image in images}
