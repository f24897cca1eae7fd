"""`levan train`: train a detector on boxed images."""

from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import Actions, Dataset, Jobs, Overwrite, Scheduler
from levan.errors import InputError
from levan.files.outputs import check_outputs
from levan.parallel.cluster import use_scheduler


def command(
    dataset: Dataset,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="Where to save it, such as horse.levan.")],
    label: Annotated[str | None, typer.Option(help="The object to detect.", show_default="the only one")] = None,
    split: Annotated[
        str | None, typer.Option(help="The images to use.", show_default="trainval, or else train")
    ] = None,
    background: Annotated[Path | None, typer.Option(metavar="DIR", help="More photos without the object.")] = None,
    components: Annotated[
        int | None, typer.Option(min=1, help="Shapes to learn, mirror images aside.", show_default="to suit the data")
    ] = None,
    mirror: Annotated[bool, typer.Option(help="Also find the mirror image; turn off for logos and text.")] = True,
    memory_gb: Annotated[float, typer.Option(help="Memory to stay within.")] = 3.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same detector.")] = 0,
    actions: Actions = False,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a detector on boxed images."""
    from levan.datasets.reading import count_labels, read_dataset
    from levan.datasets.samples import label_key
    from levan.supervised.training import train_samples

    check_outputs({out: "detector"}, inputs=[dataset, background], overwrite=overwrite)
    samples = read_dataset(dataset, split, purpose="train", actions=actions)
    counts = count_labels(samples)
    matches = [name for name in counts if label is None or label_key(name) == label_key(label)]
    if len(matches) != 1:
        present = ", ".join(f"{name} ({count})" for name, count in counts.most_common(40)) or "none"
        problem = "choose one with --label" if label is None else f"{label!r} is not among them"
        raise InputError(f"the labels of {dataset} are {present}: {problem}")
    with use_scheduler(scheduler):
        detector = train_samples(
            samples,
            label or matches[0],
            background=background,
            components=components,
            mirror=mirror,
            memory_gb=memory_gb,
            random_state=seed,
            n_jobs=jobs,
        )
    detector.save(out, overwrite=overwrite)
    print(f"Saved {out}")
