"""Which files of a folder are worth trying as images."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from levan.errors import InputError

logger = logging.getLogger(__name__)

_LITTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information", "lost+found"),
    *("__macosx", "icon\r", "@eadir", "__pycache__", "readme", "license", "report.html"),
}
_SIDECARS = {
    *(".txt", ".xml", ".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".md", ".names", ".data", ".cache"),
    *(".xmp", ".aae", ".log", ".zip", ".levan", ".mat", ".npy", ".npz", ".py", ".labels", ".pt", ".safetensors"),
}


def list_images(folder: str | os.PathLike[str], recursive: bool = True) -> list[Path]:
    """The files under `folder` that may be images, sorted. Web images carry any extension, so few are ruled out."""
    return [path for path in list_files(folder, recursive) if may_be_image(path)]


def may_be_image(path: Path) -> bool:
    """False for the annotations, notes and models that people keep beside their photos."""
    return path.suffix.lower() not in _SIDECARS


def list_files(folder: str | os.PathLike[str], recursive: bool = True) -> list[Path]:
    """The files under `folder`, sorted, less hidden ones and what operating systems leave behind."""

    def walk(here: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := here.resolve()) in above:  # a link back up the tree
            return
        for entry in sorted(os.scandir(here), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name.lower() in _LITTER:
                continue
            path = here / entry.name
            try:
                if entry.is_file() or (entry.is_symlink() and not path.exists()):  # a broken link is a bad file
                    yield path
                elif recursive and entry.is_dir():
                    yield from walk(path, above | {real})
            except OSError as error:
                logger.warning("skipped: cannot read %s: %s", path, error.strerror)

    try:
        return list(walk(Path(folder), frozenset()))
    except OSError as error:
        raise InputError(f"cannot list the folder {error.filename}: {error.strerror}") from error
