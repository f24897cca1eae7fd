"""`levan evaluate`: measure a detector on boxed images."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import Actions, Dataset, Fast, Jobs, ModelName, Overwrite, Scheduler, load_detector, model_files
from levan.files.outputs import check_outputs
from levan.parallel.cluster import use_scheduler

logger = logging.getLogger(__name__)


def command(
    model: ModelName,
    dataset: Dataset,
    split: Annotated[str | None, typer.Option(help="The images to use.", show_default="test, or else val")] = None,
    overlap: Annotated[float, typer.Option(help="Intersection over union at which a detection is right.")] = 0.5,
    label: Annotated[str | None, typer.Option(help="The data set's name for the object, if it differs.")] = None,
    actions: Actions = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Plot precision against recall.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    fast: Fast = False,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a detector's average precision on boxed images."""
    from levan.supervised.evaluation import evaluate

    if plot:
        from levan.images.plots import plot_format

        plot_format(plot)
        check_outputs({plot: "plot"}, inputs=[*model_files(model), dataset], overwrite=overwrite)
    detector = load_detector(model)
    with use_scheduler(scheduler):
        result = evaluate(
            detector, dataset, split, overlap=overlap, label=label, actions=actions, fast=fast, n_jobs=jobs
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if plot:
        result.plot(plot, overwrite=overwrite)
        logger.info("Wrote %s", plot)
