"""Finding models by name or path, and how a .levan file holds them."""

import os
from collections.abc import Sequence
from dataclasses import fields
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from levan.dpm.model import FILTER_SHAPES, Component, Model, check_shape, check_totals, mirror_features
from levan.errors import InputError
from levan.files.archives import Arrays, explained, read_archive, write_archive

FORMAT_VERSION = 1
BUNDLED = Path(__file__).with_name("bundled")
_ARRAYS = (*FILTER_SHAPES, "bias", "anchors", "deformations", "box_regression")
_SETTINGS = [field.name for field in fields(Model) if field.name != "components"]


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.levan"))


def read_models(source: str | os.PathLike[str]) -> list[Model]:
    """The models in a file, or else those that ship under this name; "voc" names all of them."""
    path, name = Path(source), os.fspath(source).lower().replace(" ", "").replace("_", "")
    if not path.is_file():
        names = bundled_names()
        if name in names or (name == "voc" and names):
            return [model for one in names if name in (one, "voc") for model in read_models(BUNDLED / f"{one}.levan")]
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
        return [_model(described, arrays, m) for m, described in enumerate(header["models"])]


def write_models(models: Sequence[Model], path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    arrays = {}
    described = []
    for m, model in enumerate(models):
        for c, component in enumerate(model.components):
            for name in _ARRAYS:
                array = getattr(component, name)
                is_implied = c and name in FILTER_SHAPES and _is_mirror(array, getattr(model.components[c - 1], name))
                if array is not None and not is_implied:
                    arrays[f"{m}.{c}.{name}"] = array
        components = [{"phrase": each.phrase, "is_mirror": each.is_mirror} for each in model.components]
        described.append({name: getattr(model, name) for name in _SETTINGS} | {"components": components})
    write_archive(path, "detector", FORMAT_VERSION, {"models": described}, arrays, overwrite=overwrite)


def _is_mirror(filters: Any, other: Any) -> bool:
    return np.array_equal(filters, mirror_features(other))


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


def _model(described: dict[str, Any], arrays: Arrays, m: int) -> Model:
    components: list[Component] = []
    for c, about in enumerate(described.pop("components")):
        own = {name: arrays[key] for name in _ARRAYS if (key := f"{m}.{c}.{name}") in arrays}
        own |= {name: mirror_features(getattr(components[-1], name)) for name in FILTER_SHAPES if name not in own}
        components.append(Component(**own, phrase=str(about["phrase"]), is_mirror=bool(about["is_mirror"])))
    settings: Any = {name: tuple(value) if isinstance(value, list) else value for name, value in described.items()}
    return Model(components=tuple(components), **settings)
