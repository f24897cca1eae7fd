"""`levan codebook`: its subcommands, and the two that apply a codebook to images."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from levan.app.commands.codebook_evaluate import CodebookFile, evaluate
from levan.app.commands.codebook_learn import learn
from levan.app.options import Jobs, Overwrite, Scheduler
from levan.errors import InputError

command = typer.Typer(no_args_is_help=True, help="Learn visual concepts from words, and classify images with them.")
command.command()(learn)
command.command()(evaluate)


@command.command()
def encode(
    images: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="A SciPy sparse matrix, with the rows' `paths`.")],
    codebook: CodebookFile = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the features of images, a row for each that can be read."""
    import numpy as np

    from levan.app.batch import find_images
    from levan.codebook import encoding
    from levan.codebook.model import Codebook, open_codebook
    from levan.files.outputs import check_outputs, open_output
    from levan.parallel.cluster import use_scheduler

    if out.suffix.lower() != ".npz":
        raise InputError(f"cannot write features to {out}: end its name in .npz")
    files = list(find_images(images))
    check_outputs({out: "features"}, inputs=[*files, codebook], overwrite=overwrite)
    with open_codebook(codebook) as (header, arrays):  # VisualConcepts would take most of a second to import
        sampling = encoding.Sampling(header["settings"]["patch_sizes"], header["settings"]["stride"])
        model = Codebook.from_contents(header, arrays)
    with use_scheduler(scheduler):
        encoded = encoding.encode(model, sampling, files, jobs, skips=True)
    if not encoded.is_read.any():
        raise InputError("none of the images can be read")
    rows, paths = encoded.joined(), np.array(list(map(str, files)))[encoded.is_read]
    with open_output(out, "features", overwrite=overwrite) as file:
        # As scipy.sparse.save_npz does, which takes no more arrays.
        matrix = {name: getattr(rows, name) for name in ("format", "shape", "data", "indices", "indptr")}
        np.savez(file, **matrix, paths=paths, n_responses=encoded.responses.shape[1], version=1)
    print(out)


@command.command()
def classify(
    classes: Annotated[
        Path, typer.Argument(help="A folder with examples in a subfolder a class, or a saved classifier.")
    ],
    images: Annotated[list[Path] | None, typer.Argument(help="Images to classify, or folders of them.")] = None,
    codebook: CodebookFile = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep the classifier as a .levan file.")] = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn classes from folders of examples, and print the class and score of other images."""
    from levan.app.batch import find_images
    from levan.codebook.classifier import VisualConceptClassifier
    from levan.codebook.folders import flattened, read_folders
    from levan.codebook.model import NAME_IN_RUN
    from levan.files.outputs import check_outputs
    from levan.parallel.cluster import use_scheduler

    files = list(find_images(images or []))
    if not files and not save:
        raise typer.BadParameter("give images to classify, or --save")
    if codebook and classes.is_file():
        raise typer.BadParameter("a saved classifier holds its codebook; leave out --codebook")
    inputs = [classes, *files, codebook, codebook and codebook / NAME_IN_RUN]
    check_outputs({save: "classifier"}, inputs=inputs, overwrite=overwrite)
    with use_scheduler(scheduler):
        if classes.is_file():
            model = VisualConceptClassifier.load(classes).set_params(n_jobs=jobs)
        else:
            model = VisualConceptClassifier(codebook, n_jobs=jobs).fit(*flattened(read_folders(classes)))
        if save:
            model.save(save, overwrite=overwrite)
        found = model.classify(files)
    if files and all(labels is None for labels in found):
        raise InputError("none of the images can be read")
    rows = ((path, label, f"{score:.3f}") for path, own in zip(files, found, strict=True) for label, score in own or ())
    csv.writer(sys.stdout, delimiter="\t", lineterminator="\n").writerows(rows)
