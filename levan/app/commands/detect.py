"""`levan detect`: find objects in images."""

import json
import logging
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import Fast, Jobs, ModelName, Overwrite, Scheduler, load_detector, model_files
from levan.files.outputs import check_outputs, may_replace, write_output
from levan.parallel.cluster import use_scheduler

logger = logging.getLogger(__name__)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    COCO = "coco"
    VOC = "voc"
    YOLO = "yolo"


_SUFFIXES = {Format.VOC: ".xml", Format.YOLO: ".txt"}  # the formats with a file for each image


def command(
    model: ModelName,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...", help="Folders are searched in depth.")],
    threshold: Annotated[
        float | None, typer.Option(help="Least score; -1.1 keeps nearly all.", show_default="the model's own")
    ] = None,
    confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Least confidence, such as 0.8, in place of a threshold.")
    ] = None,
    fast: Fast = False,
    draw: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Draw the boxes on copies of the images; for one image, a .jpg or .png will do."
        ),
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="How to write them.", show_default="table, or json to a .json file"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A file instead of standard output; for voc and yolo, a folder (detections)."),
    ] = None,
    max_detections: Annotated[int | None, typer.Option(min=1, help="Keep only the best in each image.")] = None,
    overlap: Annotated[float, typer.Option(help="Drop a box if a better one covers more of it than this.")] = 0.5,
    min_size: Annotated[
        int | None,
        typer.Option(help="Smallest object to look for, in pixels.", show_default="the model's share of the photo"),
    ] = None,
    max_size: Annotated[int | None, typer.Option(help="Largest object to look for, in pixels.")] = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find objects in images."""
    from levan.app import batch
    from levan.app.searching import Search
    from levan.datasets import writing
    from levan.dpm.detection.options import Keywords

    detector = load_detector(model)
    labels = detector.labels
    form = form or (Format.JSON if out and out.suffix.lower() == ".json" else Format.TABLE)
    folder = (out or Path("detections")) if form in _SUFFIXES else None
    names = batch.find_images(images, [draw, folder])
    inputs = [*names, *model_files(model)]
    drawings = dict(zip(names, batch.drawing_paths(list(names.values()), draw), strict=True)) if draw else {}
    files = dict(zip(names, batch.output_paths(names.values(), folder, _SUFFIXES[form]), strict=True)) if folder else {}
    if labelled := [path for path, file in files.items() if not overwrite and not may_replace(file, "labels")]:
        logger.info("Left alone, since they have labels of yours: %d of %d images", len(labelled), len(names))
        for path in labelled:
            del names[path], files[path]
            drawings.pop(path, None)
        if not names:
            return
    classes = [folder / "classes.txt"] if folder and form == Format.YOLO else []
    outputs = [(path, "drawing") for path in drawings.values()] + [
        (path, "labels") for path in (*files.values(), *classes)
    ]
    check_outputs([*outputs, (None if folder else out, "detections")], inputs=inputs, overwrite=overwrite)

    keywords = Keywords(
        threshold=threshold,
        confidence=confidence,
        max_detections=max_detections,
        overlap=overlap,
        min_size=min_size,
        max_size=max_size,
        fast=fast,
    )
    search = Search(detector, keywords, jobs, drawings, overwrite)
    results = search.results(list(names))
    with use_scheduler(scheduler):
        if folder:
            for file in classes:
                write_output(file, "labels", "".join(f"{label}\n" for label in labels), overwrite=overwrite)
            for path, found in results:
                if not found.error:
                    text = writing.yolo_text(found, labels) if classes else writing.voc_text(path.name, found)
                    write_output(files[path], "labels", text, overwrite=overwrite)
        elif form == Format.COCO:
            _emit(
                [json.dumps(writing.coco_document(((names[p].as_posix(), f) for p, f in results), labels))],
                out,
                overwrite,
            )
        elif form == Format.JSON:
            records = ",\n".join(json.dumps(writing.json_record(str(path), found)) for path, found in results)
            _emit([f"[\n{records}\n]"], out, overwrite)
        else:
            has_phrases = any(component.phrase for component in detector.components)
            widths = max(len(str(path)) for path in names), max(map(len, labels))
            _emit(
                writing.table_lines(((str(path), found) for path, found in results), *widths, has_phrases),
                out,
                overwrite,
            )
    search.summarise([place for place in (folder or out, draw) if place])


def _emit(lines: Iterable[str], out: Path | None, overwrite: bool) -> None:
    if out:
        write_output(out, "detections", "".join(f"{line}\n" for line in lines), overwrite=overwrite)
    else:
        for line in lines:
            print(line)
