"""`levan compare`: voc-release5's table of each class's AP, with the time, for several detectors on one data set."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from levan.app.options import MODEL_HELP, BundledFeatures, Context, Dataset, Fast, Jobs, load_detector, model_files
from levan.errors import InputError
from levan.parallel.threads import thread_count

if TYPE_CHECKING:
    from levan.supervised.scores import Evaluation

# What voc-release5's authors give for its models on all of VOC2007 test, without context, in percent.
PUBLISHED = {
    **{"aeroplane": 33.2, "bicycle": 60.3, "bird": 10.2, "boat": 16.1, "bottle": 27.3, "bus": 54.3, "car": 58.2},
    **{"cat": 23.0, "chair": 20.0, "cow": 24.1, "diningtable": 26.7, "dog": 12.7, "horse": 58.1, "motorbike": 48.2},
    **{"person": 43.2, "pottedplant": 12.0, "sheep": 21.1, "sofa": 36.1, "train": 46.0, "tvmonitor": 43.5},
}
VOC2007_TEST_IMAGES = 4952
REFERENCE = "voc-release5"


def command(
    dataset: Dataset,
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help=f"A column each. {MODEL_HELP}", show_default="voc")
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A copy of voc-release5, or a folder of its CLASS_final.mat files."),
    ] = None,
    split: Annotated[str | None, typer.Option(help="The images to use.", show_default="test, or else val")] = None,
    features: BundledFeatures = "hog",
    fast: Fast = False,
    context: Context = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    jobs: Jobs = None,
) -> None:
    """Print each class's AP and the time for levan's detectors, beside the models of voc-release5."""
    from levan.dpm.detection.detector import load
    from levan.supervised.evaluation import evaluate, read_boxed
    from levan.supervised.scores import aligned

    names = [",".join(Path(name).name for name in model_files(model)) for model in models or ["voc"]]
    names = names if len(set(names)) == len(names) else models or names
    detectors = {name: load_detector(model, features) for name, model in zip(names, models or ["voc"], strict=True)}
    labels = [label for detector in detectors.values() for label in detector.labels]
    theirs = load(_reference_models(reference, labels)) if reference else None
    boxed = read_boxed(dataset, split, actions=False)
    if not any(len(sample.boxes) for sample in boxed.samples):
        raise InputError(f"average precision needs boxes, and {dataset} has none")

    results = {}
    for name, detector in detectors.items():
        heading = name + " deep" * (features == "deep") + " fast" * fast + " context" * context
        results[heading] = evaluate(detector, boxed, fast=fast, context=context, n_jobs=jobs)
    if theirs:
        results[REFERENCE] = evaluate(theirs, boxed, n_jobs=jobs)
    if as_json:
        print(
            json.dumps({name: each.to_dict() | {"seconds": each.seconds} for name, each in results.items()}, indent=2)
        )
        return
    print("\n".join(aligned(_table(results, with_published=len(boxed.samples) == VOC2007_TEST_IMAGES))))
    cores = thread_count(jobs)
    print(f"11-point AP on {len(boxed.samples)} images. Times include decoding, on {cores} core{'s' * (cores > 1)}.")
    if theirs:
        print(f"levan ran the models of {REFERENCE}, exactly; `levan benchmark --reference` times its own code.")


def _reference_models(folder: Path, labels: Sequence[str]) -> list[Path]:
    """The reference's model of each label that it has one of."""
    from levan.datasets.samples import label_key

    home = folder / "VOC2007" if (folder / "VOC2007").is_dir() else folder
    files = {label_key(path.name.removesuffix("_final.mat")): path for path in home.glob("*_final.mat")}
    if not (wanted := [files[key] for key in dict.fromkeys(map(label_key, labels)) if key in files]):
        raise InputError(f"{home} has no model of voc-release5 for these labels, such as {labels[0]}_final.mat")
    return wanted


def _table(results: Mapping[str, "Evaluation"], with_published: bool) -> list[list[str]]:
    """A row for each label. The mean is over those that every column has, so that it compares like with like."""
    from levan.datasets.samples import label_key

    names = {label_key(label): label for result in reversed([*results.values()]) for label in result.labels}
    columns = {
        name: {label_key(label): 100 * each.ap for label, each in result.labels.items()}
        for name, result in results.items()
    }
    if with_published and names.keys() <= PUBLISHED.keys():
        columns["published"] = PUBLISHED
    rows = [["class", *columns]]
    rows += [
        [names[key], *(f"{aps[key]:.1f}" if key in aps else "-" for aps in columns.values())] for key in sorted(names)
    ]
    if len(common := [key for key in names if all(key in aps for aps in columns.values())]) > 1:
        title = "mean" if len(common) == len(names) else f"mean of {len(common)}"
        rows.append([title, *(f"{fmean(aps[key] for key in common):.1f}" for aps in columns.values())])
    blank = [""] * (len(columns) - len(results))
    seconds = [result.seconds or 0 for result in results.values()]
    per_image = [1000 * each / result.n_images for each, result in zip(seconds, results.values(), strict=True)]
    for title, times in {"seconds": seconds, "ms an image": per_image}.items():
        rows.append([title, *(f"{each:.1f}" for each in times), *blank])
    return rows
