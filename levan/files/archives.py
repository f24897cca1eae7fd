"""The container of .levan files: safetensors, with a JSON header that gives the kind and the format version."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from levan.errors import InputError
from levan.files.outputs import write_output

MAX_FILE_BYTES = 1 << 30
MAX_HEADER_BYTES = 16 << 20
_LOADERS = {
    "detector": "levan.load",
    "codebook": "levan.VisualConcepts.load",
    "classifier": "levan.VisualConceptClassifier.load",
}
# What building objects from wrong JSON or arrays can raise.
DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Arrays:
    """The arrays of an open file. Each is read when it is looked up, so its shape can be checked first."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.shapes: dict[str, tuple[int, ...]] = {
            name: tuple(file.get_slice(name).get_shape())
            for name in file.keys()  # noqa: SIM118 (not a dict)
        }

    def __contains__(self, name: str) -> bool:
        return name in self.shapes

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self._file.get_tensor(name)


def write_archive(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> None:
    """Writes an output of this kind, and never a file that `read_archive` would refuse for its size."""
    text = json.dumps({"kind": kind, "version": version, **header}, default=_plain)
    # safetensors scrambles an array that is not contiguous.
    data = save({name: np.asarray(array, order="C") for name, array in arrays.items()}, {"levan": text})
    with explained(f"cannot write {os.fspath(path)}"):
        _check_sizes(len(data), data[:8])
    write_output(path, kind, data, overwrite=overwrite)


@contextmanager
def read_archive(path: str | os.PathLike[str], kind: str, version: int) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and the arrays of a file of this kind, whose format is `version` or older.

    Build the result inside the block: what a wrong value raises there becomes an InputError that names the file.
    """
    with explained(f"cannot load the model {os.fspath(path)}"):
        with Path(path).open("rb") as start:
            _check_sizes(os.fstat(start.fileno()).st_size, start.read(8))
        try:
            with safe_open(path, "np") as file:
                header = json.loads((file.metadata() or {}).get("levan", "{}"))
                if (held := header.get("kind")) != kind:
                    hint = f", but a {held}, which {_LOADERS[held]} opens" if held in _LOADERS else ""
                    raise InputError(f"it does not hold a levan {kind}{hint}")
                if header["version"] > version:
                    raise InputError(f"its format version is {header['version']}, which needs a newer levan")
                yield header, Arrays(file)
        except SafetensorError as error:
            raise InputError("it is cut off or damaged, or is not a model file") from error


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turns what a bad file makes the block raise into an InputError of one line that starts with `failure`."""
    try:
        with np.errstate(all="ignore"):  # a value that overflows is refused as not finite
            yield
    except (InputError, OSError) as error:
        raise InputError(f"{failure}: {_brief(getattr(error, 'strerror', None) or error)}") from error
    except DAMAGE as error:
        raise InputError(f"{failure}: it is damaged ({type(error).__name__}: {_brief(error)})") from error


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes")


def _check_sizes(size: int, start: bytes) -> None:
    check_file_size(size)
    if MAX_HEADER_BYTES < int.from_bytes(start, "little") < size:
        raise InputError(f"its header is over the limit of {MAX_HEADER_BYTES:,} bytes")


def _brief(cause: object) -> str:
    """Messages quote values from the file, which may be of any length."""
    return " ".join(str(cause)[:300].split())


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)
