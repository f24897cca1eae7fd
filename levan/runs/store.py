"""Finished pieces of work, each saved under a digest of everything that it depends on.

A rerun finds what is unchanged and redoes the rest, so resuming and updating are one mechanism.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from levan.errors import InputError, LevanError
from levan.files.writing import atomic_write

Kind = TypeVar("Kind", bound=type)
Result = TypeVar("Result")

# Part of every key. Raise it when a stage's method or result changes: older runs then open, and are redone.
VERSION = 1
_KINDS: dict[str, type] = {}


class StoreError(LevanError):
    """A result could not be saved, as on a full disk."""


def storable(kind: Kind) -> Kind:
    """Lets a dataclass be part of a saved result. No other class is ever built from a file."""
    _KINDS[kind.__name__] = kind
    return kind


def digest(*values: Any) -> str:
    """A short key for JSON values, arrays and dataclasses of them. Fields with `compare=False` do not count."""
    arrays: dict[str, Any] = {}
    summary = hashlib.sha256(_flatten([VERSION, values], arrays, for_key=True))
    for array in arrays.values():
        summary.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return summary.hexdigest()[:32]


@dataclass(frozen=True)
class Store:
    """A folder with one subfolder a stage, and one safetensors file a result. Tuples come back as lists."""

    folder: Path

    def load(self, stage: str, key: str) -> Any:
        """The saved result, or None if it is missing or damaged."""

        def rebuild(item: dict[str, Any]) -> Any:
            if "@array" in item:
                return arrays[item["@array"]]
            return _KINDS[item.pop("@kind")](**item) if "@kind" in item else item

        try:
            arrays = safetensors.numpy.load(self._path(stage, key).read_bytes())
            return json.loads(arrays["tree"].tobytes(), object_hook=rebuild)
        except (OSError, LookupError, TypeError, ValueError, safetensors.SafetensorError):
            return None

    def save(self, stage: str, key: str, result: Any) -> None:
        arrays: dict[str, Any] = {}
        tree = np.frombuffer(_flatten(result, arrays), np.uint8)
        try:
            with atomic_write(self._path(stage, key)) as file:
                file.write(safetensors.numpy.save(arrays | {"tree": tree}, {"version": str(VERSION)}))
        except (OSError, InputError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            raise StoreError(f"cannot save in {self.folder}: {cause}; the same command will resume the run") from error

    def cached(self, stage: str, key: str, compute: Callable[[], Result]) -> Result:
        """The saved result, computed first if need be. It is always read back, so a resumed run is the same."""
        if (result := self.load(stage, key)) is None:
            self.save(stage, key, compute())
            result = self.load(stage, key)
        return result  # type: ignore[no-any-return]

    def _path(self, stage: str, key: str) -> Path:
        return self.folder / stage / f"{key}.safetensors"


def _flatten(value: Any, arrays: dict[str, Any], for_key: bool = False) -> bytes:
    """`value` as JSON, with its arrays moved to `arrays`."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := str(len(arrays))] = np.ascontiguousarray(item)
            return {"@array": name}
        if isinstance(item, np.generic):
            return item.item()
        if is_dataclass(item):
            names = [field.name for field in fields(item) if field.compare or not for_key]
            return {"@kind": type(item).__name__} | {name: getattr(item, name) for name in names}
        raise TypeError(f"cannot store a {type(item).__name__}")

    return json.dumps(value, default=plain).encode()
