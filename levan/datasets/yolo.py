"""YOLO's text files, one an image, in the layouts of Ultralytics, Roboflow, Darknet and labelImg."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from levan.datasets.entries import Box, Entry, Splits, read_lines, reading, to_number
from levan.datasets.folder import Folder, split_name
from levan.errors import InputError
from levan.images.listing import list_images

_SPLITS = ("train", "val", "test")
MAX_SETTINGS_BYTES = 5_000_000  # YAML is slow to parse


def find_splits(folder: Folder) -> Splits:
    settings_path, settings = _settings(folder)
    if folder.is_file and not settings:
        return {}
    if settings:
        stated = settings_path.parent / (place if isinstance(place := settings.get("path"), str) else ".")
        folder = Folder(stated if os.path.isdir(stated) else settings_path.parent)  # noqa: PTH112 (long names)
    label_files = _label_files(folder)
    if not label_files:
        return {}
    names = _names(folder, settings)
    groups = _listed(folder, settings, settings_path)
    if not groups:
        # An image with no text file is background, but only among images that have one.
        homes = {image.parent for image in label_files}
        images = folder.by_split(image for image in folder.images if image.parent in homes)
        groups = {split: [(str(image), image) for image in members] for split, members in images.items()}

    def entries(members: list[tuple[str, Path | None]]) -> Iterator[Entry]:
        for name, image in members:
            boxes = _boxes(label_files[image], names, "kpt_shape" in settings) if image in label_files else []
            yield Entry(name, image, boxes, is_relative=True)

    return {split: entries(members) for split, members in groups.items()}


def _settings(folder: Folder) -> tuple[Path, dict[str, Any]]:
    """Ultralytics' data.yaml, under any name: the one nearest the top."""
    for path in sorted(folder.annotations(".yaml", ".yml"), key=lambda path: len(path.parts)):
        with reading(path, MAX_SETTINGS_BYTES) as data:
            try:
                # Every value stays text, so that classes called "no", "on" or "007" keep their names.
                document = yaml.load(data, yaml.BaseLoader)
            except yaml.YAMLError as error:
                raise InputError(" ".join(str(error).split())) from error
            settings = {split_name(key): value for key, value in document.items()} if isinstance(document, dict) else {}
            if "names" in settings:
                return path, settings
            if folder.is_file:
                raise InputError("it has no `names`, the list of classes")
    return folder.path, {}


def _names(folder: Folder, settings: dict[str, Any]) -> dict[str, str]:
    names = settings.get("names")
    if names is None and (above := folder.root.parent / "data.yaml").is_file():  # one split's folder was named
        names = _settings(Folder(above))[1]["names"]
    if names is None:
        lists = (
            p for p in folder.files if p.suffix.lower() in (".names", ".labels") or p.name.lower() == "classes.txt"
        )
        names = next(map(read_lines, lists), [])
    named = names if isinstance(names, dict) else dict(enumerate(names if isinstance(names, list) else [names]))
    if not all(isinstance(name, str) for name in named.values()):
        raise InputError(f"the class names of {folder.path} must be plain text")
    return {str(index): name.strip() for index, name in named.items()}


def _label_files(folder: Folder) -> dict[Path, Path]:
    """Each image's text file."""
    pairs: dict[Path, Path] = {}
    for path in folder.annotations(".txt"):
        # Ultralytics saves its predictions under runs/, in the form of labels.
        if "runs" not in path.parts[len(folder.root.parts) :] and (image := folder.find_image(path.stem, path)):
            if image in pairs:
                raise InputError(f"{pairs[image]} and {path} both describe {image}")
            pairs[image] = path
    return pairs


def _listed(folder: Folder, settings: dict[str, Any], origin: Path) -> dict[str, list[tuple[str, Path | None]]]:
    """The name and file of each split's images, from the settings or from Darknet's train.txt and the like."""
    lists = [path for path in folder.annotations(".txt") if path.parent == folder.root]
    stated = {split_name(path.stem): path.name for path in lists} | settings
    groups: dict[str, list[tuple[str, Path | None]]] = {}
    for split in _SPLITS:
        places = stated.get(split) or []
        for place in places if isinstance(places, list) else [places]:
            if not isinstance(place, str):
                raise InputError(f"cannot read {origin}: `{split}` must be a path or a list of paths")
            if path := _locate(folder.root, place):  # Roboflow lists a test split even where there is none
                names = read_lines(path) if path.is_file() else map(str, list_images(path))
                groups.setdefault(split, []).extend((name, folder.find_image(name, path)) for name in names)
    return groups


def _locate(root: Path, place: str) -> Path | None:
    """The longest tail of `place` that exists under `root`: exports say ../train/images, or name another computer."""
    parts = [part for part in PurePosixPath(place.strip().replace("\\", "/")).parts if part not in ("/", "..")]
    tails = [root.joinpath(*parts[start:]) for start in range(max(1, len(parts) - 1))]
    if parts and parts[-1].lower().endswith(".txt"):
        tails.append(root / parts[-1])
    return next(filter(os.path.exists, tails), None)


def _boxes(path: Path, names: dict[str, str], has_key_points: bool) -> list[Box]:
    boxes = []
    for line in read_lines(path):
        try:
            boxes.append(_box(line, names, has_key_points))
        except InputError as error:
            raise InputError(f"cannot read {path}: in {line[:60]!r}, {error}") from error
    return boxes


def _box(line: str, names: dict[str, str], has_key_points: bool) -> Box:
    first, *rest = line.split()
    index, values = first.removesuffix(".0"), [to_number(value.replace(",", "."), "a coordinate") for value in rest]
    if len(values) < 4:
        raise InputError("expected a class, a centre x and y, a width and a height")
    if not index.isdecimal() or (names and index not in names):
        raise InputError(f"the class must be a number{f' from 0 to {len(names) - 1}' if names else ''}")
    if len(values) >= 6 and not has_key_points:  # an outline or a turned box, perhaps with a confidence after it
        xs, ys = values[0:-1:2], values[1::2]
        corners = min(xs), min(ys), max(xs), max(ys)
    else:
        x, y, width, height = values[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if min(corners[2] - corners[0], corners[3] - corners[1]) > 2:
        raise InputError("coordinates must be fractions of the image, not pixels")
    return Box(names.get(index, index), corners)
