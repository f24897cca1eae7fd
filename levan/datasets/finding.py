"""Which image a name in an annotation means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from levan.errors import InputError
from levan.files.outputs import is_own_output

IMAGE_NAME = re.compile(r"\.(jpe?g|jfif|png|gif|bmp|p[pgn]m|webp|tiff?|avif|jp2|hei[cf]|dng)$", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"(?!(19|20)\d{6})[0-9a-f]{8}[-_]+")  # Label Studio's, which is no date
_USUAL_FOLDERS = frozenset(("images", "jpegimages", "labels", "annotations"))
_DERIVED_FOLDERS = re.compile("mask|seg|depth|thumb|preview")


class Match(NamedTuple):
    """An image, and what speaks for it. Of two annotations that claim one image, that with more `evidence` is its own.

    The evidence is that the name is as written, that the extension is, and that the folder and the split agree.
    """

    image: Path
    evidence: tuple[bool, ...] = (True,) * 4

    @property
    def split_agrees(self) -> bool:
        return self.evidence[-1]


class ImageIndex:
    """The images under `base`, by name. `split_of` gives the split that a folder's path names."""

    def __init__(self, files: Iterable[Path], images: Iterable[Path], base: Path, split_of: Callable[[Path], str]):
        self._base, self._split_of = base, split_of
        self._words = lru_cache(maxsize=None)(self._folder_words)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_loose_stem: dict[str, list[Path]] | None = None
        self._images, self._files = list(images), files
        for image in self._images:
            self._by_stem[name_key(image.name)].append(image)
        folders = set(map(folder_of, self._images))
        self._folders = set(map(self._words, folders))
        self._splits = set(map(split_of, folders)) - {""}
        alone = [(stem, each[0]) for stem, each in self._by_stem.items() if len(folders) == len(each) == 1]
        self._in_only_folder = {name: image for stem, image in alone for name in (stem, image.name)}
        self._lies_elsewhere = lru_cache(maxsize=4096)(self._has_better_sibling)

    def has(self, name: str) -> bool:
        return name_key(name) in self._by_stem

    def find(self, name: str, annotation: Path, split: str = "") -> Match | None:
        """The image that `annotation` calls `name`: a path from any computer, with any extension or none."""
        if (only := self._in_only_folder.get(name)) and not self._splits:  # as in the VOC kit
            return Match(only)
        name = name.strip().replace("\\", "/")
        folder, _, file_name = name.rpartition("/")
        has_extension = _stem(file_name) != file_name
        if has_extension and (direct := self._at_path(name, annotation)):
            return Match(direct)
        exact = self._by_stem.get(name_key(file_name), [])
        candidates = exact or self._with_extension(file_name) or self._loosely_named(file_name)
        stated = tuple(map(_key, folder.split("/"))) if folder else ()
        split = self._split_of(Path(folder)) if folder and self._split_of(Path(folder)) else split
        if len(self._folders) > 1:
            candidates = [image for image in candidates if self._may_be(folder_of(image), stated, annotation, split)]
        if not candidates:
            return None
        image = candidates[0] if len(candidates) == 1 else self._closest(candidates, name, stated, annotation, split)
        home = folder_of(image)
        folder_agrees = not stated or stated[-1] in (".", _key(home.name))
        is_same_type = not has_extension or _key(file_name) == _key(image.name)
        return Match(image, (bool(exact), is_same_type, folder_agrees, _are_compatible(split, self._split_of(home))))

    def distance(self, annotation: Path, image: Path) -> int:
        """How many folders lie in only one of the paths. It is 0 side by side, and from labels/x/ to images/x/."""
        return len((set(self._words(folder_of(annotation))) ^ set(self._words(folder_of(image)))) - _USUAL_FOLDERS)

    def _at_path(self, name: str, annotation: Path) -> Path | None:
        """A path counts from the annotation's folder, or if it has folders of its own, from one a little above."""
        for folder in annotation.parents[:3] if "/" in name else [folder_of(annotation)]:
            if os.path.isfile(path := os.path.join(folder, name)):  # noqa: PTH113, PTH118 (they are quicker)
                return Path(os.path.normpath(path))
        return None

    def _with_extension(self, stem: str) -> list[Path]:
        """Images whose extension is none of the usual ones, such as 12.php, which is called 12."""
        return self._loose_index().get(f"{_key(stem)}.*", [])

    def _loosely_named(self, name: str) -> list[Path]:
        """Tools escape names as in an address, replace their punctuation, and put a checksum before them."""
        key, index = _loose_key(name), self._loose_index()
        return index.get(key) or index.get(_without_prefix(key)) or index.get(f"*{key}", []) if key else []

    def _loose_index(self) -> dict[str, list[Path]]:
        if self._by_loose_stem is None:
            self._by_loose_stem = defaultdict(list)
            for image in self._images:
                key = _loose_key(image.name)
                for each in (key, f"*{_without_prefix(key)}", f"{_key(image.stem)}.*"):
                    self._by_loose_stem[each].append(image)
        return self._by_loose_stem

    def _may_be(self, folder: Path, stated: tuple[str, ...], annotation: Path, split: str) -> bool:
        """Splits and cameras reuse names, and an image of one must never stand in for a lost image of another."""
        if split in self._splits and not _are_compatible(split, self._split_of(folder)):
            return False
        own_words = self._words_of_name(annotation)
        return not self._lies_elsewhere(folder, (*stated, *own_words), folder_of(annotation), annotation.suffix)

    def _has_better_sibling(self, folder: Path, named: tuple[str, ...], home: Path, suffix: str) -> bool:
        """Whether an annotation in `home` names a folder of images that stands beside `folder`, and not `folder`."""
        words, mentioned = self._words(folder), {*named, *self._words(home)}
        unmentioned = [index for index, word in enumerate(words) if word not in mentioned]
        siblings = {(*words[:index], word, *words[index + 1 :]) for index in unmentioned for word in mentioned}
        siblings &= self._folders
        if siblings == {self._words(home)}:  # a stray picture among annotations does not make them a set apart
            return any(path.suffix == suffix and path.parent == folder for path in self._files)
        return bool(siblings)

    def _words_of_name(self, annotation: Path) -> tuple[str, ...]:
        """What cam1.json or instances_cam1.json says of its images' folder. One named after an image says nothing."""
        stem = _key(annotation.stem)
        return () if self.has(stem) else (stem, stem.partition("_")[2])

    def _closest(self, images: list[Path], name: str, stated: tuple[str, ...], annotation: Path, split: str) -> Path:
        mentioned = {*self._words(annotation.parent), *self._words_of_name(annotation)}
        file_name = name.rpartition("/")[2]
        usual_home = "jpegimages" if annotation.suffix.lower() == ".xml" else "images"

        def closeness(image: Path) -> tuple[int, ...]:
            folders = set(self._words(image.parent))
            return (
                len(folders & set(stated)),
                len(folders & mentioned),
                bool(split) and self._split_of(image.parent) == split,
                not is_own_output(image, "drawing"),
                _key(image.name) == _key(file_name),
                _stem(image.name) == _stem(file_name),
                usual_home in folders,
                bool(folders & _USUAL_FOLDERS),
                not any(map(_DERIVED_FOLDERS.search, folders)),
                -len(image.parts),
                image.name == file_name,
            )

        (first, best), (second, runner_up) = sorted(((closeness(image), image) for image in images), reverse=True)[:2]
        if first == second:
            raise InputError(f"cannot read {annotation}: {name!r} could be {runner_up} or {best}")
        return best

    def _folder_words(self, folder: Path) -> tuple[str, ...]:
        parts = folder.parts[len(self._base.parts) :] if folder.is_relative_to(self._base) else folder.parts
        return tuple(map(_key, parts))


def own_names(annotation: Path, stated: str, *others: str) -> list[str]:
    """What the image of a file that describes only one may be called.

    Pairs get renamed together while the name inside goes stale, so the file's own name comes first.
    """
    stated, own = stated.strip(), annotation.stem
    agree = stated.replace("\\", "/").rpartition("/")[2].rpartition(".")[0] == own
    return [name for name in ("" if agree else own, stated, *map(str.strip, others)) if name]


def folder_of(path: Path) -> Path:
    """`path.parent`, several times as fast, since the files of a folder share one object."""
    return _as_path(str(path).rpartition(os.sep)[0] + os.sep)


_as_path = lru_cache(maxsize=1024)(Path)


def name_key(name: str) -> str:
    """What an image's name shares with the stem of its annotation file."""
    return _key(_stem(name))


def _are_compatible(split: str, folders_split: str) -> bool:
    return split not in ("train", "val", "test") or folders_split in ("", split, "trainval")


def _stem(name: str) -> str:
    """The name less an image's extension. The end of "frame.001" is no extension."""
    return IMAGE_NAME.sub("", name)


def _key(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFKC", name).casefold()


def _loose_key(name: str) -> str:
    key = re.sub(r"[\W_]+", "_", _key(_stem(unquote(name.partition("?")[0])))).strip("_")
    return key.lstrip("0") or "0" if key.isdecimal() else key  # spreadsheets drop the zeros of 000012


def _without_prefix(key: str) -> str:
    return key[prefix.end() :] if (prefix := _UPLOAD_PREFIX.match(key)) else key
