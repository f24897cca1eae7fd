"""PASCAL VOC's XML, one file an image, with or without the kit's folders; and CVAT's own XML."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

from defusedxml import DefusedXmlException, ElementTree

from levan.datasets.entries import UNNAMED, Box, Entry, Splits, read_lines, reading, to_flag, to_number
from levan.datasets.folder import Folder, split_name
from levan.errors import InputError

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find_splits(folder: Folder, actions: bool = False) -> Splits:
    """With `actions`, the lists in ImageSets/Action are used, and a person's box also stands for what they do."""
    paths = folder.annotations(".xml")
    first = next((path for path in paths if _parse(path).tag in ("annotation", "annotations")), None)
    if first is None:
        return {}
    if _parse(first).tag == "annotations":
        return _cvat_splits(folder, paths)
    lists = {task: _image_lists(folder, task) for task in ("main", "action")}
    actions = actions or bool(lists["action"] and not lists["main"])
    groups = _listed(lists["action" if actions else "main"], paths) or folder.by_split(paths)
    return {split: _entries(folder, members, actions) for split, members in groups.items()}


def _parse(path: Path) -> Element:
    with reading(path) as data:
        try:
            # Entities are declared with "<!", or in UTF-16. Where they cannot be, the quicker parser is safe.
            parse = ElementTree.fromstring if b"<!" in data or b"\0" in data else fromstring
            root: Element = parse(data.lstrip())
        except DefusedXmlException:
            raise InputError("it declares XML entities, which levan does not expand") from None
        except LookupError as error:  # an unknown encoding
            raise InputError(str(error)) from None
    for element in root.iter():
        element.tag = _plain_tag(element.tag)
    return root


@lru_cache(maxsize=1024)
def _plain_tag(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def _numbers(parent: Element, holder: str, names: Sequence[str]) -> list[float]:
    element = parent.find(holder)
    return [to_number(None if element is None else element.findtext(name), name) for name in names]


def _image_lists(folder: Folder, task: str) -> list[Path]:
    """The kit's lists of images, less its per-class ones such as car_train.txt."""
    paths = [path for path in folder.annotations(".txt") if path.parent.parent.name.lower() == "imagesets"]
    paths = [path for path in paths if path.parent.name.lower() == task]
    stems = {path.stem for path in paths}
    return [path for path in paths if not any(path.stem.endswith(f"_{stem}") for stem in stems)]


def _listed(lists: list[Path], annotations: list[Path]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for listing in lists:
        home = listing.parents[2]
        inside = [path for path in annotations if path.parts[: len(home.parts)] == home.parts]
        # A list names a file by its stem, or by its path within Annotations.
        named = {path.stem.lower(): path for path in inside}
        named |= {"/".join([*path.parts[len(home.parts) + 1 : -1], path.stem]).lower(): path for path in inside}
        for line in read_lines(listing):
            name = line.strip('"').replace("\\", "/").lower()
            spellings = (name, name.rpartition(".")[0], line.split()[0].lower())
            found = next((named[spelling] for spelling in spellings if spelling in named), None)
            groups[split_name(listing.stem)].append(found or home / "Annotations" / f"{line}.xml")
    return groups


def _entries(folder: Folder, paths: list[Path], actions: bool) -> Iterator[Entry]:
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises if the name is too long)
            yield Entry(str(path), None)
        elif (root := _parse(path)).tag == "annotation":
            stated = root.findtext("filename", "").strip()
            try:
                # Pairs get renamed together while the name inside goes stale, so the file's own name comes first.
                own = stated if Path(stated).stem == path.stem else path.stem
                image = folder.find_image(own, path) or folder.find_image(stated, path)
                width, height = _numbers(root, "size", ("width", "height"))
                boxes = [box for item in root.findall("object") for box in _boxes(item, actions)]
            except InputError as error:
                raise InputError(f"cannot read {path}: {error}") from error
            yield Entry(stated or path.stem, image, boxes, (width, height))


def _boxes(item: Element, actions: bool) -> Iterator[Box]:
    x1, y1, x2, y2 = _numbers(item, "bndbox", CORNERS)
    labels = [item.findtext("name", "").strip() or UNNAMED]
    if actions:
        labels += [action.tag for action in item.iterfind("actions/*") if to_flag(action.text)]
    for label in labels:
        yield Box(label, (x1 - 1, y1 - 1, x2, y2), to_flag(item.findtext("difficult")))


def _cvat_splits(folder: Folder, paths: list[Path]) -> Splits:
    splits: dict[str, list[Entry]] = defaultdict(list)
    for path in paths:
        for image in _parse(path).iterfind("image"):
            name, split = image.get("name", ""), split_name(image.get("subset", "")) or folder.split_of(path)
            try:
                boxes = [
                    Box(
                        box.get("label", UNNAMED), tuple(to_number(box.get(c), c) for c in ("xtl", "ytl", "xbr", "ybr"))
                    )
                    for box in image.iterfind("box")
                ]
                splits[split].append(Entry(name, folder.find_image(name, path, split), boxes))
            except InputError as error:
                raise InputError(f"cannot read {path}: {error}") from error
    return dict(splits)
