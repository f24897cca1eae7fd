"""`levan codebook evaluate`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from levan.app.options import FeaturesName, Jobs, Overwrite, Scheduler
from levan.errors import InputError

if TYPE_CHECKING:
    from levan.codebook.evaluation import ClassificationResult

logger = logging.getLogger(__name__)

REPORT_IMAGES = 150

CodebookFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A codebook, or its run.", show_default="the one that ships with levan"),
]


def _count(text: str, default: str) -> Any:
    return typer.Option(min=1, metavar="N", help=text, show_default=default, rich_help_panel="Random splits")


def _given(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="A given split")


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A subfolder a class, train/ and test/ of those, or a VOC folder.")],
    codebook: CodebookFile = None,
    features: FeaturesName = "hog",
    train_per_class: Annotated[int | None, _count("Images of a class to train on.", "half, at most 100")] = None,
    test_per_class: Annotated[int | None, _count("Images of a class to test on.", "the rest")] = None,
    rounds: Annotated[int | None, _count("Splits to average over.", "10")] = None,
    test: Annotated[Path | None, _given("Another data set to test on.", "DATASET")] = None,
    train_list: Annotated[Path | None, _given("Names the images to train on, as for MIT Indoor.", "FILE")] = None,
    test_list: Annotated[Path | None, _given("Names the images to test on.", "FILE")] = None,
    train_split: Annotated[str | None, _given("VOC's images to train on, by default trainval.", "NAME")] = None,
    test_split: Annotated[str | None, _given("VOC's images to test on, by default test.", "NAME")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page of the result, its mistakes and the concepts.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes the splits.")] = 0,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure how well a codebook classifies labelled images."""
    from levan.codebook import evaluation, protocols
    from levan.codebook.concepts import VisualConcepts
    from levan.datasets.folder import split_name
    from levan.files.outputs import check_outputs
    from levan.parallel.cluster import use_scheduler

    if not dataset.is_dir():
        raise InputError(f"cannot read {dataset}: there is no such folder")
    check_outputs({report: "report"}, inputs=[dataset, codebook, test, train_list, test_list], overwrite=overwrite)
    concepts = VisualConcepts.load(codebook)
    parts = {split_name(path.name): path for path in dataset.iterdir() if path.is_dir()}
    is_random = any((train_per_class, test_per_class, rounds))
    is_listed = bool(train_list or test_list)
    is_boxed = not is_listed and bool(train_split or test_split or {"annotations", "voc2007", "voc2012"} & parts.keys())
    held_out = test or ("train" in parts and (parts.get("test") or parts.get("val")))
    if is_listed and (test or train_split or test_split or not (train_list and test_list)):
        raise typer.BadParameter("--train-list and --test-list go together, and with no other split")
    if is_random and (is_listed or is_boxed or test):
        raise typer.BadParameter("the split is given, so the options of random splits do not apply")
    if train_list and test_list:
        experiment = protocols.given_lists(parts.get("images", dataset), train_list, test_list)
    elif is_boxed:
        experiment = protocols.annotated(dataset, test or dataset, train_split, test_split)
    elif held_out and not is_random:
        experiment = protocols.given_folders(dataset if test else parts["train"], held_out)
    else:
        folders = [parts["train"], held_out] if held_out else [dataset]
        experiment = protocols.random_splits(folders, train_per_class, test_per_class, rounds or 10, seed)
    with use_scheduler(scheduler):
        result = evaluation.evaluate(concepts, experiment, features, seed, jobs)
    print(json.dumps(result.to_dict(), indent=2) if as_json else _table(result))
    if report:
        from levan.codebook.gallery import word_examples
        from levan.report.classification import write_report

        uses_concepts = any(each["deep_weight"] < 1 for each in result.rounds)
        sample = experiment.images[:: 1 + len(experiment.images) // REPORT_IMAGES] if uses_concepts else []
        words = word_examples(concepts.codebook_, concepts.patch_sizes, concepts.codebook_.words, sample)
        write_report(report, dataset.resolve().name, result, words, overwrite)
        logger.info("Wrote %s", report)


def _table(result: "ClassificationResult") -> str:
    width, rounds = max(5, *map(len, result.classes)), result.rounds
    lines = [f"{'class':{width}}  {result.measure}"]
    lines += [f"{name:{width}}  {100 * figure:5.1f}" for name, figure in result.classes.items()]
    deviation = f" +- {100 * result.deviation:.1f} over {len(rounds)} rounds" if len(rounds) > 1 else ""
    counts = f"({rounds[0]['train']} images to train on, {rounds[0]['test']} to test on)"
    return "\n".join([*lines, f"{'mean':{width}}  {100 * result.mean:5.1f}{deviation} {counts}"])
