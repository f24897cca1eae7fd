"""`levan benchmark`: time a model on this machine, alone or beside voc-release5."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import BundledFeatures, Fast, Jobs, ModelName, load_detector
from levan.errors import InputError
from levan.parallel.threads import thread_count
from levan.runs.progress import track

logger = logging.getLogger(__name__)

REFERENCE_REPEATS = 2


def command(
    model: ModelName = "horse",
    images: Annotated[
        list[Path] | None, typer.Argument(metavar="[IMAGE_OR_FOLDER]...", show_default="three sample photos")
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A compiled voc-release5 to compare times and scores with.")
    ] = None,
    threshold: Annotated[float, typer.Option(help="Least score.")] = -1.1,
    repeats: Annotated[int, typer.Option(min=1, help="Runs for each image; the fastest counts.")] = 5,
    features: BundledFeatures = "hog",
    fast: Fast = False,
    jobs: Jobs = None,
) -> None:
    """Time a model, from pixels in to boxes out."""
    from levan.app.batch import find_images
    from levan.app.composing import sample_photos
    from levan.app.timing import Reference, score_difference, time_levan
    from levan.images.loading import load_image

    peer = Reference(reference) if reference else None
    model = str(peer.find_model(model)) if peer else model
    detector, threads = load_detector(model, features), thread_count(jobs)
    ours, sizes = {}, []
    paths = find_images(images or sample_photos())
    for path in track(paths, "Timing levan"):
        try:
            image = load_image(path)
        except InputError as error:
            if len(paths) == 1:
                raise
            logger.warning("skipped: %s", error)
            continue
        ours[path] = time_levan(detector, image, threshold, repeats, fast, threads)
        sizes.append(f"{image.shape[1]}x{image.shape[0]}")
    if not ours:
        raise InputError(f"none of the {len(paths)} images could be read")

    columns = {"levan ms": [t.wall for t in ours.values()], "levan CPU ms": [t.cpu for t in ours.values()]}
    theirs = peer.time(Path(model), list(ours), threshold, min(repeats, REFERENCE_REPEATS)) if peer else []
    if theirs:
        columns |= {"reference ms": [t.wall for t in theirs], "reference CPU ms": [t.cpu for t in theirs]}
    print(f"{model}: {len(detector.components)} components, {threads} thread{'s' * (threads > 1)}")
    _print_table([str(paths[path]) for path in ours], sizes, columns)
    if theirs:
        wall, cpu, their_wall, their_cpu = map(sum, columns.values())
        print(
            f"levan is {their_wall / wall:.0f}x as fast by the clock, and {their_cpu / (cpu or wall):.0f}x by CPU time."
        )
    if theirs and not fast:  # a fast scan leaves windows out, so ranks do not match
        gap = max(score_difference(a.scores, b.scores, threshold) for a, b in zip(ours.values(), theirs, strict=True))
        counts = [sum(len(timing.scores) for timing in side) for side in (ours.values(), theirs)]
        print(f"Windows above {threshold:g}: {counts[0]} from levan, {counts[1]} from the reference.")
        print(f"Largest difference in scores: {gap:.1e}" if any(counts) else "Lower --threshold to compare scores.")


def _print_table(names: list[str], sizes: list[str], columns: dict[str, list[float]]) -> None:
    width = max(5, *map(len, names))
    print(f"{'image':{width}}  {'size':>9}", *columns, sep="  ")
    for index, (name, size) in enumerate(zip([*names, "mean"], [*sizes, ""], strict=True)):
        seconds = {heading: [*times, sum(times) / len(times)][index] for heading, times in columns.items()}
        print(
            f"{name:{width}}  {size:>9}", *(f"{1000 * s:{len(heading)}.1f}" for heading, s in seconds.items()), sep="  "
        )
