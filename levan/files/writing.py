"""Files that are either whole or absent, and names that are safe to give them."""

import os
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from levan.errors import InputError

_MAX_NAME_BYTES = 120
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends well. Missing folders are made."""
    target = Path(path)
    check_writable(path)
    if target.exists() and not target.is_file():  # a pipe or a device, which renaming would destroy
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    temporary = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = temporary.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
    try:
        with file:
            yield file
        temporary.replace(target)
    finally:
        with suppress(FileNotFoundError):
            temporary.unlink()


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
