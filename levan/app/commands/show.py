"""`levan show`: what a model has learned, and from what."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from levan.app.options import BundledFeatures, ModelName, Overwrite, load_detector, model_files
from levan.errors import InputError
from levan.files.outputs import check_outputs
from levan.files.writing import safe_name

if TYPE_CHECKING:
    from levan.dpm.model import Component, Model
    from levan.features.deep.channels import Deep


def command(
    model: ModelName,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The PNG file to draw in.", show_default="LABEL-model.png")
    ] = None,
    most: Annotated[int, typer.Option(min=1, help="Draw no more components than this.")] = 60,
    overwrite: Overwrite = False,
    features: BundledFeatures = "hog",
) -> None:
    """Draw a model's filters, with any parts and their deformation costs, and print what it was trained on."""
    from levan.images.saving import save_picture
    from levan.report.deep_templates import deep_picture
    from levan.report.templates import component_picture, contact_sheet

    if out and out.suffix.lower() != ".png":
        raise InputError(f"cannot write a picture to {out}: end its name in .png")
    models = load_detector(model, features).models
    out = out or Path(f"{safe_name(models[0].label) + '-model' if len(models) == 1 else 'models'}.png")
    check_outputs({out: "model picture"}, inputs=model_files(model), overwrite=overwrite)
    print("\n\n".join("\n".join(_describe(one)) for one in models))
    originals = [(one, n, c) for one in models for n, c in enumerate(one.components) if not c.is_mirror]
    originals = originals or [(one, 0, one.components[0]) for one in models]
    drawn = originals[:most]
    captions = [f"{one.label} {n}: {_summary(one, component)}" for one, n, component in drawn]
    pictures = [(deep_picture if _is_deep(one) else component_picture)(component) for one, _, component in drawn]
    sheet = contact_sheet(pictures, captions)
    save_picture(sheet, out, "model picture", overwrite=overwrite)
    what = "filters" if any(map(_is_deep, models)) else "root, parts and deformation costs"
    print(f"\nDrew the {what} of {len(drawn)} of {len(originals)} shapes in {out}")


def _describe(model: "Model") -> Iterator[str]:
    calibration = "calibrated" if model.calibration else "not calibrated"
    yield f"{model.label}: default threshold {model.threshold:.2f}, {calibration}"
    if _is_deep(model):
        yield f"  deep features, of the photo at {cast('Deep', model.features).side} pixels"
    else:
        yield f"  cells of {model.cell_size} pixels, {model.interval} levels an octave"
    for index, component in enumerate(model.components):
        yield f"  component {index}: {f'mirror of {index - 1}' if component.is_mirror else _summary(model, component)}"
    yield "  origin:" if model.provenance else "  origin: not recorded"
    yield from _outline(model.provenance, "    ")


def _is_deep(model: "Model") -> bool:
    return model.features.name == "deep"


def _summary(model: "Model", component: "Component") -> str:
    if _is_deep(model):
        return ", ".join(filter(None, [component.phrase, "any shape; red is for, blue against"]))
    rows, columns = component.root.shape[:2]
    return ", ".join(filter(None, [component.phrase, f"{columns}x{rows} cells", f"{len(component.parts)} parts"]))


def _outline(record: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield f"{indent}{key}:"
            yield from _outline(value, indent + "  ")
        elif value != "":
            yield f"{indent}{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
