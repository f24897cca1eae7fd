"""The one writer of the files that users ask for. It replaces only levan's own earlier output of the same kind.

A kind is a noun for messages, such as "detections" or "report". Models and drawings say in their first bytes what they
are. Any other output is entered, with its checksum, in a hidden record in its folder, so that a file which someone has
corrected since no longer counts as levan's.
"""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from levan.errors import InputError
from levan.files.hashing import file_digest
from levan.files.writing import atomic_write, check_writable

PathLike = str | os.PathLike[str]

RECORD_NAME = ".levan-outputs"
MARKS = {
    "drawing": b"Drawn by levan",
    "model picture": b"A model of levan",
    **{kind: rb"{\"kind\": \"%s\"" % kind.encode() for kind in ("detector", "codebook", "classifier")},
}
_MARK_BYTES = 72
# What no reader of a folder of photos or annotations opens.
_NEVER_IN_DATA = {".html", ".levan", ".mat", ".md", ".npz", ".pdf", ".svg"}
# An empty label file says that its photo shows nothing. Other empty files hold nothing, and `mktemp` makes them.
_LABEL_KIND = "labels"


def check_outputs(
    outputs: Mapping[Any, str] | Iterable[tuple[PathLike | None, str]],
    *,
    inputs: Iterable[PathLike | None] = (),
    overwrite: bool = False,
) -> None:
    """Raises now if any of the paths, each with its kind, may not be written. Call it before long work.

    `inputs` are the files and folders that the job reads, which not even `overwrite` lets it replace. None is ignored.
    """
    pairs = outputs.items() if isinstance(outputs, Mapping) else outputs
    existing, seen = [], set()
    for path, kind in ((Path(path), kind) for path, kind in pairs if path is not None):
        check_writable(path)
        if path.is_file():
            existing.append((path, kind))
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"cannot write two outputs to {path}")
        seen.add(real)
    sources = {_identity(source) for source in inputs if source is not None} - {None} if existing else set()
    for path, kind in existing:
        if _identity(path) in sources or (_lies_in_data(path, sources) and not may_replace(path, kind)):
            raise InputError(f"{path} is among the inputs, and would be lost: write somewhere else")
    for path, kind in existing:
        _check_replaceable(path, kind, overwrite)


@contextmanager
def open_output(path: PathLike, kind: str, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """A seekable binary file that becomes `path` if the block ends well. A kind in MARKS must start with its mark."""
    _check_replaceable(Path(path), kind, overwrite)
    with atomic_write(path) as file:
        yield file
        _check_replaceable(Path(path), kind, overwrite)  # the block may have taken hours
    if kind not in MARKS and Path(path).is_file():
        record_output(path, kind)


def write_output(path: PathLike, kind: str, content: str | bytes, *, overwrite: bool = False) -> None:
    """Writes a whole output. Text is UTF-8."""
    with open_output(path, kind, overwrite=overwrite) as file:
        file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


def may_replace(path: PathLike, kind: str) -> bool:
    """Whether writing an output of this kind to `path` would lose nothing of the user's."""
    path = Path(path)
    return not path.is_file() or (kind != _LABEL_KIND and not path.stat().st_size) or is_own_output(path, kind)


def is_own_output(path: PathLike, kind: str) -> bool:
    """Whether levan wrote `path` as this kind of output, and nobody has changed it since."""
    real = Path(os.path.realpath(path))
    try:
        if kind in MARKS:
            with real.open("rb") as file:
                return MARKS[kind] in file.read(_MARK_BYTES)
        entry = _record_of(real.parent).entry(real.name)
        return entry is not None and entry == (kind, file_digest(real))
    except OSError:
        return False


def recorded_kind(path: PathLike) -> str | None:
    """The kind of output that levan once wrote to `path`, whether or not someone has changed it since."""
    real = Path(os.path.realpath(path))
    entry = _record_of(real.parent).entry(real.name)
    return entry[0] if entry else None


def record_output(path: PathLike, kind: str) -> None:
    """Enters the file, as it is now, as levan's own."""
    real = Path(os.path.realpath(path))
    with suppress(OSError, InputError):  # an output that is not on record is merely not replaced unasked
        _record_of(real.parent).add(real.name, kind, file_digest(real))


def _check_replaceable(path: Path, kind: str, overwrite: bool) -> None:
    if overwrite or may_replace(path, kind):
        return
    cause = "has been changed since levan wrote it" if recorded_kind(path) == kind else f"is not levan's own {kind}"
    raise InputError(f"{path} exists and {cause}: choose another name, or pass --overwrite (overwrite=True)")


def _identity(path: PathLike) -> tuple[int, int] | None:
    """What all names of one file share, through links and letter case."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _lies_in_data(path: Path, sources: set[tuple[int, int] | None]) -> bool:
    folders = {*path.absolute().parent.resolve().joinpath(path.name).parents, *path.resolve().parents}
    return path.suffix.lower() not in _NEVER_IN_DATA and any(_identity(folder) in sources for folder in folders)


class _Record:
    """A folder's outputs, one JSON line each: name, kind and checksum. The last line for a name counts.

    Lines are appended, so that each of many outputs costs the same, and an interrupted job keeps its entries.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._entries: dict[str, tuple[str, str]] = {}
        self._n_lines = 0
        self._read_at: tuple[int, int] | None = None

    def entry(self, name: str) -> tuple[str, str] | None:
        with self._lock:
            self._refresh()
            return self._entries.get(name)

    def add(self, name: str, kind: str, checksum: str) -> None:
        with self._lock:
            self._refresh()
            self._entries[name] = kind, checksum
            self._n_lines += 1
            if self._n_lines > 2 * len(self._entries) + 100:
                with atomic_write(self._path) as file:
                    file.writelines(map(self._line, self._entries))
                self._n_lines = len(self._entries)
            else:
                with self._path.open("ab") as file:
                    file.write(self._line(name))
            self._read_at = self._state()

    def _line(self, name: str) -> bytes:
        return json.dumps([name, *self._entries[name]]).encode() + b"\n"

    def _state(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (status := self._path.stat()).st_size, status.st_mtime_ns
        return None

    def _refresh(self) -> None:
        if (state := self._state()) == self._read_at:
            return
        lines = []
        with suppress(OSError):
            lines = self._path.read_bytes().splitlines()
        self._entries, self._n_lines, self._read_at = {}, len(lines), state
        for line in lines:
            with suppress(TypeError, ValueError):  # a line that was cut off
                name, kind, checksum = json.loads(line)
                self._entries[name] = kind, checksum


_records: dict[Path, _Record] = {}


def _record_of(folder: Path) -> _Record:
    return _records.setdefault(folder, _Record(folder / RECORD_NAME))
