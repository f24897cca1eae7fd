"""`levan train`: train a detector on boxed images."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from levan.app.options import Actions, Dataset, FeaturesName, Jobs, Overwrite, Scheduler
from levan.errors import InputError
from levan.files.outputs import check_outputs
from levan.parallel.cluster import use_scheduler

if TYPE_CHECKING:
    from levan.dpm.model import Model


def command(
    dataset: Dataset,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="Where to save it, such as horse.levan.")],
    label: Annotated[
        list[str] | None, typer.Option(help="A label to train; may be repeated.", show_default="all")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="The images to use.", show_default="trainval, or else train")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="More photos without the objects; may be repeated.")
    ] = None,
    features: FeaturesName = "hog",
    components: Annotated[
        int | None,
        typer.Option(min=1, help="HOG shapes to learn, mirror images aside.", show_default="to suit the data"),
    ] = None,
    mirror: Annotated[bool, typer.Option(help="Also find the mirror image; turn off for logos and text.")] = True,
    memory_gb: Annotated[float, typer.Option(help="Memory to stay within.")] = 3.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same detector.")] = 0,
    actions: Actions = False,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train one detector of the labels of boxed images. The same command resumes an interrupted run."""
    from levan.datasets.reading import count_labels, read_dataset
    from levan.supervised.training import train

    for folder in background or ():
        if not folder.exists():
            raise InputError(f"cannot read the background folder {folder}: there is no such folder")
    check_outputs({out: "detector"}, inputs=[dataset, *(background or ())], overwrite=overwrite)
    samples = read_dataset(dataset, split, purpose="train", actions=actions)
    photos = [sample.image for sample in samples if isinstance(sample.image, Path)]  # which may lie anywhere
    check_outputs({out: "detector"}, inputs=photos, overwrite=overwrite)
    if out.suffix.lower() == ".mat" and (features != "hog" or len(label or count_labels(samples)) > 1):
        raise InputError(f"cannot write {out}: a .mat file holds one label on HOG features; save it as .levan")
    with use_scheduler(scheduler):
        detector = train(
            samples,
            label=label or None,
            background=background,
            features=features,
            components=components,
            mirror=mirror,
            memory_gb=memory_gb,
            random_state=seed,
            n_jobs=jobs,
        )
    detector.save(out, overwrite=overwrite)
    print(_held_out_table(detector.models))
    print(f"Saved {out}")


def _held_out_table(models: Sequence["Model"]) -> str:
    """Each label's 11-point AP in cross-validation, with the objects and photos that it rests on."""
    results = {model.label: model.provenance["held out"] for model in models}
    width = max(len("label"), *map(len, results))
    lines = [f"{'label':{width}}  held-out AP  objects  photos"]
    for label, result in results.items():
        ap = "-" if result["ap"] is None else f"{100 * result['ap']:.1f}"
        lines.append(f"{label:{width}}{ap:>13}{result['objects']:9}{result['photos']:8}")
    if len(aps := [result["ap"] for result in results.values() if result["ap"] is not None]) > 1:
        lines.append(f"{'mean':{width}}{100 * fmean(aps):13.1f}")
    return "\n".join(lines)
