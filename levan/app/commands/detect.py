"""`levan detect`: find objects in images and videos."""

from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import (
    BundledFeatures,
    Context,
    Fast,
    Jobs,
    ModelName,
    Overwrite,
    Scheduler,
    load_detector,
    model_files,
)
from levan.app.results.formats import Format
from levan.files.outputs import check_outputs
from levan.parallel.cluster import use_scheduler
from levan.video.names import is_video


def command(
    model: ModelName,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...", help="Folders are searched in depth. Or videos.")
    ],
    threshold: Annotated[
        float | None, typer.Option(help="Least score; -1.1 keeps nearly all.", show_default="the model's own")
    ] = None,
    confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Least confidence, such as 0.8, in place of a threshold.")
    ] = None,
    features: BundledFeatures = "hog",
    fast: Fast = False,
    context: Context = False,
    masks: Annotated[
        bool,
        typer.Option("--masks", help="Find each object's pixels too: drawn, and as outlines in JSON, COCO and YOLO."),
    ] = False,
    draw: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Draw the boxes on copies; for one image a .jpg or .png will do, for a video an .mp4."
        ),
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="How to write them.", show_default="by the extension of --out"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A .json, .csv or .txt file; for the last four formats, a folder."),
    ] = None,
    split: Annotated[str | None, typer.Option(help="The folder is a data set: search only this split.")] = None,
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
    """Find objects in images, or in each frame of videos."""
    from levan.app import batch
    from levan.app.results.choosing import plan_output
    from levan.app.searching import Search
    from levan.dpm.detection.options import Keywords

    detector = load_detector(model, features)
    keywords = Keywords(
        threshold=threshold,
        confidence=confidence,
        max_detections=max_detections,
        overlap=overlap,
        min_size=min_size,
        max_size=max_size,
        fast=fast,
        context=context,
        masks=masks,
    )
    if not split and all(is_video(path) and not path.is_dir() for path in images):
        from levan.app.videos import search_videos

        with use_scheduler(scheduler):
            search_videos(detector, images, keywords, form, out, draw, model_files(model), jobs, overwrite)
        return

    output = plan_output(detector, images, form, out, split, ignored=draw, overwrite=overwrite)
    names = output.names
    drawings = dict(zip(names, batch.drawing_paths(list(names.values()), draw), strict=True)) if draw else {}
    files = [*output.files(), *((drawings[path], "drawing") for path in output.images if draw)]
    check_outputs(files, inputs=[*names, *model_files(model)], overwrite=overwrite)
    if not output.images:
        return

    search = Search(detector, keywords, jobs, drawings, overwrite)
    with use_scheduler(scheduler):
        output.write(search.results(output.images))
    search.summarise([place for place in (output.place, draw) if place])
