"""Finished pieces of work, each saved under a digest of everything that it depends on.

A rerun finds what is unchanged and redoes the rest, so resuming and updating are one mechanism.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from levan.errors import InputError, StoreError
from levan.files.writing import atomic_write

Kind = TypeVar("Kind", bound=type)
Result = TypeVar("Result")

_KINDS: dict[str, type] = {}


def storable(kind: Kind) -> Kind:
    """Lets a dataclass be part of a saved result. No other class is ever built from a file."""
    _KINDS[_full_name(kind)] = kind
    return kind


def digest(*values: Any) -> str:
    """A short key for JSON values, arrays and dataclasses of them. Fields with `compare=False` do not count."""
    arrays: dict[str, Any] = {}
    # The keys of plain values name downloaded photos in run folders, so they must never change.
    summary = hashlib.sha256(_flatten([1, values], arrays, for_key=True))
    for array in arrays.values():
        summary.update(f"{array.dtype}{array.shape}".encode())
        summary.update(array.reshape(-1).view(np.uint8).data)
    return summary.hexdigest()[:32]


@dataclass(frozen=True)
class Store:
    """A folder with one subfolder a stage, and one safetensors file a result. Tuples come back as lists.

    `versions` gives the stages' versions, in the order in which they build on each other; one that it lacks has
    version 1. Raise a stage's when its method or its result changes, and it is redone with all later ones.
    """

    folder: Path
    versions: Mapping[str, int] = field(default_factory=dict, hash=False)

    def load(self, stage: str, key: str) -> Any:
        """The saved result, or None if it is missing, damaged or of another version."""

        def rebuild(item: dict[str, Any]) -> Any:
            if "@array" in item:
                return arrays[item["@array"]]
            return _KINDS[item.pop("@kind")](**item) if "@kind" in item else item

        try:
            arrays = safetensors.numpy.load(self._path(stage, key).read_bytes())
            if arrays.pop("checksum").tobytes() != self._checksum(stage, key, arrays):
                return None
            return json.loads(arrays["tree"].tobytes(), object_hook=rebuild)
        except (OSError, LookupError, TypeError, ValueError, safetensors.SafetensorError):
            return None

    def save(self, stage: str, key: str, result: Any) -> None:
        arrays: dict[str, Any] = {}
        arrays["tree"] = np.frombuffer(_flatten(result, arrays), np.uint8)
        arrays["checksum"] = np.frombuffer(self._checksum(stage, key, arrays), np.uint8)
        try:
            with atomic_write(self._path(stage, key)) as file:
                file.write(safetensors.numpy.save(arrays, {"version": str(self.versions.get(stage, 1))}))
        except (OSError, InputError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            raise StoreError(f"cannot save in {self.folder}: {cause}; the same command will resume the run") from error

    def cached(self, stage: str, key: str, compute: Callable[[], Result]) -> Result:
        """The saved result, computed first if need be. It is always read back, so a resumed run is the same."""
        if (result := self.load(stage, key)) is None:
            self.save(stage, key, compute())
            result = self.load(stage, key)
        return result  # type: ignore[no-any-return]

    def _checksum(self, stage: str, key: str, arrays: Mapping[str, Any]) -> bytes:
        """Covers the versions too, so that one comparison finds both damage and age."""
        stages = list(self.versions)
        lineage = stages[: stages.index(stage) + 1] if stage in stages else []
        raised = {name: self.versions[name] for name in lineage if self.versions[name] != 1}
        return digest(stage, key, raised, sorted(arrays.items())).encode()

    def _path(self, stage: str, key: str) -> Path:
        return self.folder / stage / f"{key}.safetensors"


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _flatten(value: Any, arrays: dict[str, Any], for_key: bool = False) -> bytes:
    """`value` as JSON, with its arrays moved to `arrays`."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := str(len(arrays))] = np.ascontiguousarray(item)
            return {"@array": name}
        if isinstance(item, np.generic):
            return item.item()
        if is_dataclass(item):
            names = [each.name for each in fields(item) if each.compare or not for_key]
            kind = _full_name(type(item))
            if not for_key and kind not in _KINDS:
                raise TypeError(f"cannot store a {kind}, which is not marked storable")
            return {"@kind": kind} | {name: getattr(item, name) for name in names}
        raise TypeError(f"cannot store a {type(item).__name__}")

    return json.dumps(value, default=plain).encode()
