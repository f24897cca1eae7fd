"""Images labelled by the folders that they lie in, and lists that name some of them."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from levan.datasets.entries import read_lines
from levan.errors import InputError
from levan.images.listing import list_images

logger = logging.getLogger(__name__)

_CELL = re.compile(r'\s*"([^"]*)"|([^,;\t|]+)')
_FILE_NAME = re.compile(r"\S\.[a-z][a-z0-9]{2,3}$|^\S+[/\\]\S+$", re.IGNORECASE)


def read_folders(folder: Path, skip: Path | None = None) -> dict[str, list[Path]]:
    """The images at any depth of each subfolder, by its name. `skip` is a run's folder, which may lie among them."""
    found, loose = defaultdict(list), 0
    run_folders = [skip.absolute() / name for name in ("stages", "downloads")] if skip else []
    for path in list_images(folder):
        name, *below = path.relative_to(folder).parts
        if any(map(path.absolute().is_relative_to, run_folders)):
            continue
        if below:
            found[unicodedata.normalize("NFC", name)].append(path)
        else:
            loose += 1
    if not found:
        raise InputError(f"{folder} must hold a subfolder of images for each word or class, but has none")
    if loose:
        logger.warning("left out %d files that lie in %s itself, and not in a subfolder", loose, folder)
    return dict(found)


def flattened(groups: Mapping[str, Sequence[Path]]) -> tuple[list[Path], list[str]]:
    """The images, and the name of the group of each."""
    return [path for group in groups.values() for path in group], [
        name for name, group in groups.items() for _ in group
    ]


def read_split(listing: Path, images: Sequence[Path]) -> list[int]:
    """Which of `images` a list names, one on a line or in any column of a table, by the end of its path."""
    endings = defaultdict(set)
    for index, path in enumerate(images):
        for name in path, path.with_suffix(""):
            for ending in _endings(str(name)):
                endings[ending].add(index)
    chosen: set[int] = set()
    for line in read_lines(listing):
        cells = [line, *(quoted or plain for quoted, plain in _CELL.findall(line)), line.rsplit(None, 1)[0]]
        cells = [cell.strip() for cell in cells]
        # A bare number or word may be a row's number or its class, so it counts only on a line of its own.
        names = [cell for cell in cells if _FILE_NAME.search(cell)]
        matches = next(
            (endings[end] for cell in names or cells[:2] for end in _endings(cell, 2) if end in endings), set()
        )
        if len(matches) > 1:
            raise InputError(f"{listing}: {line!r:.120} could be any of {len(matches)} images; add its folder")
        if names and not matches and (chosen or " " not in line):  # above the first image may stand a title
            raise InputError(f"{listing}: there is no image {names[-1]!r:.120}")
        chosen |= matches
    if not chosen:
        raise InputError(f"{listing} names none of the images")
    return sorted(chosen)


def _endings(path: str, fewest: int = 1) -> list[tuple[str, ...]]:
    """The last parts of a path, the most first, however it is spelled."""
    parts = tuple(part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold()) if part.strip("."))
    return [parts[start:] for start in range(max(1, len(parts) - fewest + 1))]
