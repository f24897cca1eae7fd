"""Finding models by name or path, and the .levan format: safetensors with versioned JSON metadata."""

import json
import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from levan.dpm.model import Component, Model, mirror_features
from levan.errors import InputError
from levan.runs.files import atomic_write

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 30
BUNDLED = Path(__file__).with_name("bundled")
_FILTERS = ("root", "parts")
_ARRAYS = (*_FILTERS, "bias", "anchors", "deformations", "box_regression")
_SETTINGS = [field.name for field in fields(Model) if field.name != "components"]


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.levan"))


def read_models(source: str | os.PathLike[str]) -> list[Model]:
    """The models in a file, or else those that ship under this name; "voc" names all of them."""
    path, name = Path(source), os.fspath(source).lower()
    if not path.is_file():
        names = bundled_names()
        if name in names or (name == "voc" and names):
            return [model for one in names if name in (one, "voc") for model in read_models(BUNDLED / f"{one}.levan")]
        cause = "it is a folder" if path.is_dir() else "no such file"
        hint = f"; the bundled detectors are voc, {', '.join(names)}" if names and not path.suffix else ""
        raise InputError(f"cannot load the model {path}: {cause}{hint}")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes")
        with path.open("rb") as file:
            is_matlab = file.read(6) == b"MATLAB"
        if is_matlab:
            from levan.dpm.matlab import read_matlab

            return [read_matlab(path)]
        return _read_levan(path)
    except (InputError, OSError) as error:
        raise InputError(f"cannot load the model {path}: {getattr(error, 'strerror', None) or error}") from error


def write_models(models: Sequence[Model], path: str | os.PathLike[str]) -> None:
    arrays = {}
    described = []
    for m, model in enumerate(models):
        for c, component in enumerate(model.components):
            for name in _ARRAYS:
                array = getattr(component, name)
                is_implied = c and name in _FILTERS and _is_mirror(array, getattr(model.components[c - 1], name))
                if array is not None and not is_implied:
                    arrays[f"{m}.{c}.{name}"] = array
        components = [{"phrase": each.phrase, "is_mirror": each.is_mirror} for each in model.components]
        described.append({name: getattr(model, name) for name in _SETTINGS} | {"components": components})
    header = json.dumps({"kind": "detector", "version": FORMAT_VERSION, "models": described}, default=_plain)
    with atomic_write(path) as file:
        file.write(save(arrays, {"levan": header}))


def _is_mirror(filters: Any, other: Any) -> bool:
    return np.array_equal(filters, mirror_features(other))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)


def _read_levan(path: Path) -> list[Model]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {}).get("levan", "{}"))
            if header.get("kind") != "detector":
                raise InputError("it does not hold a levan detector")
            if header["version"] > FORMAT_VERSION:
                raise InputError(f"its format version is {header['version']}, which needs a newer levan")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        return [_model(described, arrays, m) for m, described in enumerate(header["models"])]
    except SafetensorError as error:
        raise InputError("it is cut off, or is neither a .levan file nor a voc-release5 .mat file") from error
    except InputError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"it is damaged ({type(error).__name__}: {error})") from error


def _model(described: dict[str, Any], arrays: dict[str, Any], m: int) -> Model:
    components: list[Component] = []
    for c, about in enumerate(described.pop("components")):
        own = {name: arrays[key] for name in _ARRAYS if (key := f"{m}.{c}.{name}") in arrays}
        own |= {name: mirror_features(getattr(components[-1], name)) for name in _FILTERS if name not in own}
        components.append(Component(**own, phrase=str(about["phrase"]), is_mirror=bool(about["is_mirror"])))
    settings: Any = {name: tuple(value) if isinstance(value, list) else value for name, value in described.items()}
    return Model(components=tuple(components), **settings)
