"""`levan evaluate`: measure a detector, or saved detections, on boxed images."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import (
    MODEL_HELP,
    Actions,
    BundledFeatures,
    Context,
    Dataset,
    Fast,
    Jobs,
    Overwrite,
    Scheduler,
    load_detector,
    model_files,
)
from levan.errors import InputError
from levan.files.outputs import check_outputs
from levan.parallel.cluster import use_scheduler

logger = logging.getLogger(__name__)

_SAVED_SUFFIXES = ".json", ".csv", ".tsv", ".txt", ".xml"


class Metric(StrEnum):
    VOC = "voc"
    COCO = "coco"


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=f"{MODEL_HELP} Or a file or folder of detections.")],
    dataset: Dataset,
    split: Annotated[str | None, typer.Option(help="The images to use.", show_default="test, or else val")] = None,
    metric: Annotated[
        Metric, typer.Option(case_sensitive=False, help="coco averages over overlaps from 0.5 to 0.95.")
    ] = Metric.VOC,
    overlap: Annotated[float, typer.Option(help="Intersection over union at which a detection is right.")] = 0.5,
    label: Annotated[str | None, typer.Option(help="The data set's name for the object, if it differs.")] = None,
    actions: Actions = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="A page of the errors, by kind.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Plot precision against recall.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    min_size: Annotated[int | None, typer.Option(help="Smallest object to look for, in pixels.")] = None,
    features: BundledFeatures = "hog",
    fast: Fast = False,
    context: Context = False,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure average precision on boxed images. In a folder with no boxes, count the detections."""
    from levan.supervised.evaluation import evaluate, read_boxed

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write a report to {report}: end its name in .html")
    if plot:
        from levan.images.plots import plot_format

        plot_format(plot)
    outputs = [(plot, "plot"), (report, "report")]
    check_outputs(outputs, inputs=[*model_files(model), dataset], overwrite=overwrite)
    detector = Path(model) if _is_saved(model) else load_detector(model, features)
    boxed = read_boxed(dataset, split, actions)
    check_outputs(outputs, inputs=[str(sample.image) for sample in boxed.samples], overwrite=overwrite)
    if plot and not any(len(sample.boxes) for sample in boxed.samples):
        raise InputError(f"--plot needs boxes, and {dataset} has none")
    with use_scheduler(scheduler):
        result = evaluate(
            detector,
            boxed,
            metric=metric.value,
            overlap=overlap,
            label=label,
            min_size=min_size,
            fast=fast,
            context=context,
            n_jobs=jobs,
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if plot:
        result.plot(plot, overwrite=overwrite)
    if report:
        from levan.report.evaluation import write_report

        title = f"{', '.join(Path(name).name for name in model_files(model))} on {dataset.absolute().name}"
        write_report(result, report, title, overwrite=overwrite, n_jobs=jobs)
    if plot or report:
        logger.info("Wrote %s", " and ".join(str(path) for path in (plot, report) if path))


def _is_saved(model: str) -> bool:
    """Whether the argument names detections. A bundled detector's name wins over a folder's."""
    from levan.dpm.files.storage import bundled_files

    path = Path(model)
    return path.suffix.lower() in _SAVED_SUFFIXES or (path.is_dir() and model not in ("voc", *bundled_files()))
