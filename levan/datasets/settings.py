"""Ultralytics' data.yaml, under any name: its classes, and where its splits' images lie."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from levan.datasets.entries import read_lines, reading, warn_of
from levan.datasets.finding import folder_of
from levan.datasets.folder import Folder, absolute, counterpart, split_name, within
from levan.errors import InputError
from levan.images.listing import list_files

MAX_SETTINGS_BYTES = 5_000_000  # YAML is slow to parse
SUFFIXES = ".yaml", ".yml"
_USUAL_NAMES = "data", "dataset"


@dataclass(eq=False)
class Settings:
    """One YAML file.

    Attributes
    ----------
    names
        Each class's name by its number.
    places
        The folders and lists of each split that exist.
    absent
        The places that it states and that do not exist.
    label_folders
        Where the labels of those images lie.
    """

    path: Path
    names: dict[int, str]
    has_key_points: bool
    places: dict[str, list[Path]]
    absent: list[str]
    label_folders: set[Path] = field(default_factory=set)


def find_settings(folder: Folder) -> list[Settings]:
    """The YAML files in force, nearest the top first. What they point to outside `folder` is added to it."""
    paths = sorted(folder.with_suffix(*SUFFIXES), key=lambda path: (path.stem not in _USUAL_NAMES, len(path.parts)))
    found: list[Settings] = []
    for path in paths:
        if (settings := read_settings(path)) is None:
            if folder.is_file:
                raise InputError(f"cannot read {path}: it has no `names`, the list of classes")
            continue
        files = _gather(folder, settings)
        rival = next((other for other in found if other.label_folders & settings.label_folders), None)
        if rival is None:
            found.append(settings)
            warn_of(settings.absent if settings.places or folder.is_file else (), "place", f"of {path} not found")
            folder.include(files, are_named=True)
        elif rival.names != settings.names and rival.path.stem not in _USUAL_NAMES:
            raise InputError(f"{rival.path} and {path} give other classes to the same labels: name the file to use")
    if folder.is_file and found and not found[0].places:  # it only names the classes of what lies around it
        folder.include(folder.files, are_named=True)
    return found


def read_settings(path: Path) -> Settings | None:
    """None for a YAML file that names no classes."""
    with reading(path, MAX_SETTINGS_BYTES) as data:
        if b"names" not in data.replace(b"\0", b"").lower():
            return None
        try:
            # Every value stays text, so that classes called "no", "on" or "007" keep their names.
            document = yaml.load(data, yaml.BaseLoader)
        except yaml.reader.ReaderError:
            raise InputError("its encoding is not UTF-8; save it as UTF-8 text") from None
        except yaml.YAMLError as error:
            raise InputError(" ".join(str(error).split())) from error
        values = {split_name(key): value for key, value in document.items()} if isinstance(document, dict) else {}
        if "names" not in values:
            return None
        return Settings(path, _names(values["names"]), "kpt_shape" in values, *_places(values, path.parent))


def _names(names: Any) -> dict[int, str]:
    numbered = names if isinstance(names, dict) else dict(enumerate(names if isinstance(names, list) else [names]))
    if not all(isinstance(name, str) and str(number).strip().isdecimal() for number, name in numbered.items()):
        raise InputError("`names` must list the classes as plain text, in order or by number")
    return {int(number): name.strip() for number, name in numbered.items() if name.strip()}


def _places(values: dict[str, Any], home: Path) -> tuple[dict[str, list[Path]], list[str]]:
    stated = _portable(values["path"]) if isinstance(values.get("path"), str) else PurePosixPath()
    # `path` counts from the file's folder, or from the project's above it, or names a place on another computer.
    roots = [*filter(os.path.isdir, (home / stated, home.parent / stated, home / stated.name)), home]
    places: dict[str, list[Path]] = {}
    absent = []
    for split in ("train", "val", "test"):
        listed = values.get(split) or []
        for place in listed if isinstance(listed, list) else [listed]:
            if not isinstance(place, str):
                raise InputError(f"`{split}` must be a path or a list of paths")
            if path := _locate(_portable(place), roots):
                places.setdefault(split, []).append(absolute(path))
            elif split != "test":  # which Roboflow lists even where there is none
                absent.append(" ".join(place.split())[:200])
    return places, absent


def _portable(place: str) -> PurePosixPath:
    return PurePosixPath(place.strip().replace("\\", "/"))


def _locate(place: PurePosixPath, roots: list[Path]) -> Path | None:
    """`place` under one of the roots, or else its longest tail that exists there."""
    parts = [part for part in place.parts if part not in ("/", "..")]
    tails = [Path(*parts[start:]) for start in range(max(1, len(parts) - (place.suffix.lower() != ".txt")))]
    # Roboflow writes ../train/images for what lies beside the file, so that comes before the path as written.
    is_roboflow = place.parts[:1] == ("..",) and len(place.parts) == 3 and place.name == "images"
    spellings = [tails[0], Path(place)] if is_roboflow else [Path(place)]
    candidates = [root / each for each in (*spellings, *tails) for root in roots]
    return next(filter(os.path.exists, candidates), None)


def _gather(folder: Folder, settings: Settings) -> list[Path]:
    """The images, labels and lists that the settings point to. It fills in their `label_folders`."""
    files: list[Path] = []

    def held_by(place: Path, recursive: bool) -> list[Path]:
        return within(place, folder.files) if place.is_relative_to(folder.root) else list_files(place, recursive)

    for place in (place for places in settings.places.values() for place in places):
        if is_folder := place.is_dir():
            homes = [place]
        else:
            files.append(place)
            stated = {_portable(line).parent for line in read_lines(place)}
            homes = [absolute(_locate(each, [place.parent]) or place.parent) for each in sorted(stated)]
        for home in homes:
            for each in filter(None, (home, counterpart(home, "images", "labels"))):
                held = held_by(each, recursive=is_folder)
                files += held
                settings.label_folders |= set(map(folder_of, held))
    return files
