"""Arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from levan.errors import InputError

if TYPE_CHECKING:
    from levan.dpm.detection.detector import Detector

MODEL_HELP = "A bundled name such as person or voc, a .levan file or a voc-release5 .mat; join several with commas."


def _features_option(meaning: str) -> Any:
    text = f"{meaning} deep is far more accurate, and needs the extra levan\\[deep]."
    return typer.Option(metavar="hog|deep", callback=lambda name: name and name.lower(), help=text)


ModelName = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
Dataset = Annotated[Path, typer.Argument(help="A folder, or annotation file, as a labelling tool exported it.")]
Actions = Annotated[bool, typer.Option("--actions", help="Use VOC's action task, whose labels are what people do.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", help="Cores to use.", show_default="all")]
Context = Annotated[bool, typer.Option("--context", help="Rescore each detection from all labels found in its image.")]
Fast = Annotated[bool, typer.Option("--fast", help="Search approximately, in a fraction of the time.")]
FeaturesName = Annotated[str, _features_option("What the model sees.")]
BundledFeatures = Annotated[str, _features_option("Which bundled detectors a name means.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that levan did not write, or that were changed since.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster, which shares your files.")
]


def load_detector(model: str, features: str = "hog") -> "Detector":
    """The detector that a MODEL argument names."""
    from levan.dpm.detection.detector import load

    if Path(model).suffix.lower() in (".jpg", ".jpeg", ".png"):
        raise InputError(f"{model} is an image; name the model first, such as person or horse.levan")
    return load(model_files(model), features=features)


def model_files(model: str) -> list[str]:
    """Each file or bundled name in a MODEL argument."""
    names = [name.strip() for name in model.split(",") if name.strip()]
    return names if len(names) > 1 and not Path(model).exists() else [model]
