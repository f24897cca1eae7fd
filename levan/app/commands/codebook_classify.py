"""`levan codebook classify`."""

import csv
import io
import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levan.app.commands.codebook_evaluate import CodebookFile
from levan.app.options import FeaturesName, Jobs, Overwrite, Scheduler
from levan.errors import InputError

if TYPE_CHECKING:
    from levan.codebook.classifier import Prediction


class PredictionFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def classify(
    classes: Annotated[
        Path, typer.Argument(help="A folder with examples in a subfolder a class, or a saved classifier.")
    ],
    images: Annotated[list[Path] | None, typer.Argument(help="Images to classify, or folders of them.")] = None,
    codebook: CodebookFile = None,
    features: FeaturesName = "hog",
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep the classifier as a .levan file.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write the results here, not to the screen.")
    ] = None,
    form: Annotated[
        PredictionFormat | None,
        typer.Option("--format", case_sensitive=False, help="Of the results.", show_default="by --out's extension"),
    ] = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn classes from folders of examples, and give the class and score of other images."""
    from levan.app.batch import find_images
    from levan.codebook.classifier import VisualConceptClassifier
    from levan.codebook.folders import flattened, read_folders
    from levan.codebook.model import NAME_IN_RUN
    from levan.files.outputs import check_outputs, write_output
    from levan.parallel.cluster import use_scheduler

    files = list(find_images(images or []))
    if not files and (out or not save):
        raise typer.BadParameter("give images to classify" + ("" if out else ", or --save"))
    if codebook and classes.is_file():
        raise typer.BadParameter("a saved classifier holds its codebook; leave out --codebook")
    inputs = [classes, *files, codebook, codebook and codebook / NAME_IN_RUN]
    check_outputs([(save, "classifier"), (out, "predictions")], inputs=inputs, overwrite=overwrite)
    with use_scheduler(scheduler):
        if classes.is_file():
            model = VisualConceptClassifier.load(classes).set_params(n_jobs=jobs)
            if features not in ("hog", model.features):
                raise typer.BadParameter("a saved classifier keeps its own features; leave out --features")
        else:
            model = VisualConceptClassifier(codebook, features=features, n_jobs=jobs)
            model.fit(*flattened(read_folders(classes)))
        if save:
            model.save(save, overwrite=overwrite)
        found = model.predictions(files)
    if not files:
        return
    if all(predictions is None for predictions in found):
        raise InputError("none of the images can be read")
    by_extension = {".json": PredictionFormat.JSON, ".csv": PredictionFormat.CSV}
    text = _text(files, found, form or by_extension.get(out.suffix.lower() if out else "", PredictionFormat.TABLE))
    if out:
        write_output(out, "predictions", text, overwrite=overwrite)
    else:
        sys.stdout.write(text)


def _text(files: Sequence[Path], found: Sequence["list[Prediction] | None"], form: PredictionFormat) -> str:
    from levan.files.tables import csv_lines

    results = list(zip(map(str, files), found, strict=True))
    if form is PredictionFormat.JSON:
        records = [
            {"image": image, "error": "it cannot be read" if predictions is None else None}
            | {"classes": [prediction._asdict() for prediction in predictions or ()]}
            for image, predictions in results
        ]
        return json.dumps(records, indent=1, default=lambda number: number.item()) + "\n"
    rows = [(image, *prediction) for image, predictions in results for prediction in predictions or ()]
    if form is PredictionFormat.CSV:
        return "".join(csv_lines(("image", "label", "score", "probability"), rows))
    table = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    table.writerows((image, label, f"{score:.3f}") for image, label, score, _ in rows)
    return text.getvalue()
