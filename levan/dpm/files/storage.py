"""Finding models by name or path, and how a .levan file holds them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from levan.arrays import Ints
from levan.dpm.appearance import Appearance
from levan.dpm.model import (
    FILTER_SHAPES,
    MAX_MAGNITUDE,
    Component,
    Context,
    Model,
    check_fits,
    check_shape,
    check_totals,
)
from levan.errors import InputError
from levan.features.hog import HOG
from levan.features.interface import Features
from levan.features.kinds import features_named
from levan.files.archives import Arrays, explained, read_archive, write_archive

FORMAT_VERSION = 2
BUNDLED = Path(__file__).with_name("bundled")
_ARRAYS = (*FILTER_SHAPES, "bias", "anchors", "deformations", "box_regression", "box_filters")
_WITH_ARRAYS = "components", "features", "training_photos", "appearance"
_SETTINGS = [field.name for field in fields(Model) if field.name not in _WITH_ARRAYS]


def bundled_files(features: str = HOG.name) -> dict[str, Path]:
    """The detectors that ship for this kind of features, by label."""
    kind = features_named(features).name
    return {path.stem: path for path in sorted((BUNDLED if kind == HOG.name else BUNDLED / kind).glob("*.levan"))}


def read_models(source: str | os.PathLike[str], features: str = HOG.name) -> list[Model]:
    """The models in a file, or else those that ship under this name for these features; "voc" names all of them."""
    path, name = Path(source), os.fspath(source).lower().replace(" ", "").replace("_", "")
    if not path.is_file():
        names = bundled_files(features)
        if name in names or (name == "voc" and names):
            return [model for one in names if name in (one, "voc") for model in read_models(names[one])]
        cause = "it is a folder" if path.is_dir() else "no such file"
        hint = f"; the bundled detectors are voc, {', '.join(names)}" if names and not path.suffix else ""
        raise InputError(f"cannot load the model {path}: {cause}{hint}")
    with explained(f"cannot load the model {path}"):
        with path.open("rb") as file:
            is_matlab = file.read(6) == b"MATLAB"
        if is_matlab:
            from levan.dpm.files.matlab import read_matlab

            return [read_matlab(path)]
    with read_archive(path, "detector", FORMAT_VERSION) as (header, arrays):
        _check_limits([len(described["components"]) for described in header["models"]], arrays.shapes)
        models, photos = [], np.zeros(0, np.uint32)
        for m, described in enumerate(header["models"]):
            photos = arrays[key] if (key := f"{m}.training_photos") in arrays else photos
            models.append(_model(described, arrays, m, photos))
        return models


def write_models(models: Sequence[Model], path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Writes a .levan file, or for a path that ends in .mat, a model for voc-release5."""
    if Path(path).suffix.lower() == ".mat":
        from levan.dpm.files.matlab_export import write_matlab

        return write_matlab(models, path, overwrite=overwrite)
    arrays: dict[str, Any] = {}
    described = []
    for m, model in enumerate(models):
        for c, component in enumerate(model.components):
            implied = _mirrored_filters(model.components[c - 1], model.features) if c else {}
            for name in _ARRAYS:
                array = getattr(component, name)
                if array is not None and not (name in implied and np.array_equal(array, implied[name])):
                    arrays[f"{m}.{c}.{name}"] = array
        if not (m and np.array_equal(model.training_photos, models[m - 1].training_photos)):
            arrays[f"{m}.training_photos"] = model.training_photos
        features = {"name": model.features.name} | _split_fields(model.features, arrays, f"{m}.features.")
        components = [{"phrase": each.phrase, "is_mirror": each.is_mirror} for each in model.components]
        settings = {name: getattr(model, name) for name in _SETTINGS}
        if model.appearance is not None:
            settings["appearance"] = _split_fields(model.appearance, arrays, f"{m}.appearance.")
        context = model.context and asdict(model.context)
        described.append(settings | {"features": features, "context": context, "components": components})
    write_archive(path, "detector", FORMAT_VERSION, {"models": described}, arrays, overwrite=overwrite)


def _split_fields(value: Features | Appearance, arrays: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Puts the fields that are arrays in `arrays`, and gives the others."""
    every = {field.name: getattr(value, field.name) for field in fields(value)}
    arrays.update({prefix + name: each for name, each in every.items() if isinstance(each, np.ndarray)})
    return {name: each for name, each in every.items() if not isinstance(each, np.ndarray)}


def _mirrored_filters(component: Component, features: Features) -> dict[str, Any]:
    """The filters that a file implies for the component after this one, where it gives none."""
    return {"root": features.mirror(component.root), "parts": HOG.mirror(component.parts)}


def _check_limits(counts: list[int], shapes: dict[str, tuple[int, ...]]) -> None:
    """Goes by the header alone, since a small file can imply any number of mirror images."""
    check_totals(sum(counts))
    n_weights = 0
    for name, limits in FILTER_SHAPES.items():
        for m, count in enumerate(counts):
            shape = shapes[f"{m}.0.{name}"]
            for c in range(count):
                shape = shapes.get(f"{m}.{c}.{name}", shape)
                check_shape(name, shape, limits)
                n_weights += prod(shape)
    check_totals(sum(counts), n_weights)


def _model(described: dict[str, Any], arrays: Arrays, m: int, training_photos: Ints) -> Model:
    about_features = described.pop("features", {"name": HOG.name})
    features = features_named(about_features.pop("name"), **_joined_fields(about_features, arrays, f"{m}.features."))
    if "appearance" in described:
        described["appearance"] = Appearance(**_joined_fields(described["appearance"], arrays, f"{m}.appearance."))
    components: list[Component] = []
    for c, about in enumerate(described.pop("components")):
        stored = {name: arrays[key] for name in _ARRAYS if (key := f"{m}.{c}.{name}") in arrays}
        if not stored.keys() >= FILTER_SHAPES.keys():
            stored = _mirrored_filters(components[-1], features) | stored
        components.append(Component(**stored, phrase=str(about["phrase"]), is_mirror=bool(about["is_mirror"])))
        check_fits(components[-1], features)
    if described.get("context") is not None:
        described["context"] = Context(**described["context"])
    if penalty := described.pop("small_penalty", 0):
        components = [_with_penalty(component, penalty, described.get("extra_octave")) for component in components]
    return Model(components=tuple(components), features=features, training_photos=training_photos, **_frozen(described))


def _with_penalty(component: Component, penalty: float, extra_octave: Any) -> Component:
    """Version 1 had two biases, and a penalty in the octave at the image's own resolution and in the extra one."""
    if not 0 <= penalty <= MAX_MAGNITUDE:
        raise InputError(f"the penalty on small windows must be finite and 0 or more, got {penalty}")
    finest, other = component.bias
    penalised = np.array([finest, other] if extra_octave else [finest]) - np.float32(penalty)
    return replace(component, bias=np.append(penalised, other))


def _joined_fields(described: dict[str, Any], arrays: Arrays, prefix: str) -> dict[str, Any]:
    stored = {name.removeprefix(prefix): arrays[name] for name in arrays.shapes if name.startswith(prefix)}
    return _frozen(described) | stored


def _frozen(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}
