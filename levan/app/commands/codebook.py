"""`levan codebook`: its subcommands, of which `encode` is here."""

from pathlib import Path
from typing import Annotated

import typer

from levan.app.commands.codebook_classify import classify
from levan.app.commands.codebook_evaluate import CodebookFile, evaluate
from levan.app.commands.codebook_learn import learn
from levan.app.options import FeaturesName, Jobs, Overwrite, Scheduler
from levan.errors import InputError

command = typer.Typer(no_args_is_help=True, help="Learn visual concepts from words, and classify images with them.")
command.command()(learn)
command.command()(evaluate)
command.command()(classify)


@command.command()
def encode(
    images: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="A SciPy sparse matrix, with the rows' `paths`.")],
    codebook: CodebookFile = None,
    features: FeaturesName = "hog",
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
        encoded = encoding.encode(model, sampling, files, jobs, kinds=encoding.kinds_of(features), skips=True)
    if not encoded.is_read.any():
        raise InputError("none of the images can be read")
    rows, paths = encoded.joined(), np.array(list(map(str, files)))[encoded.is_read]
    with open_output(out, "features", overwrite=overwrite) as file:
        # As scipy.sparse.save_npz does, which takes no more arrays.
        matrix = {name: getattr(rows, name) for name in ("format", "shape", "data", "indices", "indptr")}
        widths = {f"n_{kind}": columns.shape[1] for kind, columns in encoded.features.items()}
        np.savez(file, **matrix, **widths, paths=paths, version=1)
    print(out)
