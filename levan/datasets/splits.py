"""Which images each split holds, and which splits a purpose uses."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from levan.datasets.entries import read_lines
from levan.datasets.folder import SPLITS, Folder, split_name, within
from levan.datasets.settings import Settings
from levan.errors import InputError
from levan.files.hashing import file_digest

logger = logging.getLogger(__name__)

Purpose = Literal["train", "evaluate"]


class Listed(NamedTuple):
    """A line of a list of images, or an image in a listed folder. `image` is None if no file answers to the name."""

    name: str
    image: Path | None


Lists = dict[str, list[Listed]]


def voc_lists(folder: Folder, task: str) -> list[Path]:
    """The kit's lists of images in ImageSets/TASK, less its per-class ones such as car_train.txt."""
    paths = [path for path in folder.with_suffix(".txt") if path.parent.name.lower() == task]
    paths = [path for path in paths if path.parent.parent.name.lower() == "imagesets"]
    stems = {path.stem for path in paths}
    return [path for path in paths if not any(path.stem.endswith(f"_{stem}") for stem in stems)]


def plain_lists(folder: Folder, unknown: Collection[Path]) -> list[Path]:
    """Darknet's train.txt and its kin, wherever they lie."""
    paths = [path for path in folder.with_suffix(".txt") if split_name(path.stem) in SPLITS]
    return [path for path in paths if path in unknown or path.parent.name.lower() == "imagesets"]


def read_lists(folder: Folder, files: Iterable[Path], settings: Sequence[Settings] = ()) -> Lists:
    """The splits of the YAML files, and those of the other lists that they leave out."""
    places: dict[str, list[Path]] = defaultdict(list)
    for each in settings:
        for split, paths in each.places.items():
            places[split] += paths
    stated = set(places)
    for path in files:
        if split_name(path.stem) not in stated:
            places[split_name(path.stem)].append(path)
    return {split: [each for path in paths for each in _listed(folder, path, split)] for split, paths in places.items()}


def _listed(folder: Folder, place: Path, split: str) -> list[Listed]:
    if place.is_dir():
        return [Listed(str(image), image) for image in within(place, folder.images)]
    listed = []
    for line in read_lines(place):
        name = line.strip('"')
        # A name may hold spaces, or be followed by a flag.
        match = folder.index.find(name, place, split) or folder.index.find(line.split()[0], place, split)
        listed.append(Listed(name, match.image if match else None))
    return listed


def choose_splits(folder: Folder, splits: Collection[str], split: str | None, purpose: Purpose | None) -> list[str]:
    """The splits that `split` names, or else those for the purpose. Training and evaluating never share one."""
    return _named_splits(folder, splits, split) if split else _default_splits(folder, splits, purpose)


def _named_splits(folder: Folder, splits: Collection[str], split: str) -> list[str]:
    name = split_name(split)
    if name in splits:
        return [name]
    if name == "all":
        return list(splits)
    if name == "trainval" and "train" in splits:
        return [part for part in ("train", "val") if part in splits]
    if (meant := folder.split_of(Path(name))) and meant in splits and name.startswith(meant):  # val2017
        return [meant]
    if not any(splits) and name == split_name(folder.root.name):
        return list(splits)
    has = f"it has {', '.join(sorted(filter(None, splits)))}" if any(splits) else "it is not divided, so name none"
    raise InputError(f"{folder.path} has no split {split!r}: {has}")


def _default_splits(folder: Folder, splits: Collection[str], purpose: Purpose | None) -> list[str]:
    if purpose is None or len(splits) <= 1:
        return list(splits)
    held_out = "test" if "test" in splits else "val" if "val" in splits and "trainval" not in splits else None
    if purpose == "evaluate" and held_out:
        return [held_out]
    if purpose == "evaluate":
        raise InputError(f"{folder.path} has no test split: name one of {', '.join(sorted(filter(None, splits)))}, all")
    if "trainval" in splits:
        return ["trainval"]
    return [name for name in splits if name not in ("val", "test")] or ["val"]


def repeated_images(images: Collection[Path], others: Collection[Path]) -> list[Path]:
    """Those of `images` that are among `others`, or are copies of one of them."""
    same = set(others)
    by_size = defaultdict(list)
    for other in same:
        with suppress(OSError):
            by_size[other.stat().st_size].append(other)
    digests: dict[int, set[str]] = {}

    def is_copy(image: Path) -> bool:
        with suppress(OSError):
            if (size := image.stat().st_size) in by_size and size not in digests:
                digests[size] = set(map(file_digest, by_size[size]))
            return size in digests and file_digest(image) in digests[size]
        return False

    return [image for image in images if image in same or is_copy(image)]
