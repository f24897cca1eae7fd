"""Files that are either whole or absent, and names that are safe to give them."""

import errno
import os
import re
import stat
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from levan.errors import InputError

_MAX_NAME_BYTES = 120
_WRITE_FAILURES = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO}
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends well, and keeps its mode and owner.

    Missing folders are made. It replaces anything, so it is for caches and stages: users' files go through `outputs`.
    """
    target = Path(path)
    check_writable(path)
    if target.exists() and not target.is_file():  # a pipe or a device, which renaming would destroy
        with _naming(path, _WRITE_FAILURES), target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    temporary = target.with_name(f".{os.urandom(8).hex()}.partial")
    with _naming(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        file = temporary.open("xb")
    try:
        with _naming(path, _WRITE_FAILURES), file:
            _copy_access(target, temporary)
            yield file
        with _naming(path):
            temporary.replace(target)
    finally:
        with suppress(FileNotFoundError):
            temporary.unlink()


@contextmanager
def _naming(path: str | os.PathLike[str], causes: set[int] | None = None) -> Iterator[None]:
    """Names `path` in the block's system errors: in all of them, or in those with one of the error numbers `causes`."""
    try:
        yield
    except OSError as error:
        if causes is not None and error.errno not in causes:
            raise
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error


def _copy_access(old: Path, new: Path) -> None:
    with suppress(OSError):  # there may be no old file, and not every file system has modes
        status = old.stat()
        new.chmod(stat.S_IMODE(status.st_mode))
        if hasattr(os, "chown"):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)  # which only root may change


def safe_name(text: str) -> str:
    """`text` as one file name that is valid on every system.

    Letters of any script stay and spaces become underscores. If more had to change, a checksum of the text is added,
    which keeps "c++" and "c#" apart.
    """
    plain = unicodedata.normalize("NFC", text).replace(" ", "_")
    name = "".join(c if c == "-" or unicodedata.category(c)[0] in "LMN" else "_" for c in plain).lstrip("-")
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    if name and name == plain and not _WINDOWS_DEVICES.fullmatch(name):
        return name
    return f"{name.strip('_-') or 'name'}-{zlib.crc32(plain.encode(errors='surrogatepass')):08x}"


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises now if `atomic_write(path)` would fail, so that a long job does not find out at its end."""
    target = Path(path).absolute()
    if target.is_dir():
        raise InputError(f"cannot write {os.fspath(path)}: it is a folder")
    if target.exists() and not target.is_file():
        return
    home = next(folder for folder in target.parents if folder.exists())
    if not home.is_dir() or not os.access(home, os.W_OK):
        raise InputError(f"cannot write {os.fspath(path)}: {home} is not a folder that may be written to")


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Writes `text` atomically, as UTF-8."""
    with atomic_write(path) as file:
        file.write(text.encode(errors="surrogateescape"))
