"""Where learning gets its phrases and images: a small interface, and folders behind it."""

import difflib
import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from levan.errors import InputError
from levan.files.hashing import file_digest
from levan.images.listing import list_images
from levan.images.loading import MAX_FILE_BYTES


@dataclass(frozen=True)
class Photo:
    """An image file and, where known, the page that it came from, its author and its licence."""

    path: Path
    page: str = ""
    author: str = ""
    licence: str = ""

    @cached_property
    def digest(self) -> str:
        """Names the file's content, so that saved work outlives a move but not an edit. Empty if it cannot be read."""
        try:
            is_too_large = Path(self.path).stat().st_size > MAX_FILE_BYTES  # a film, say, which will be skipped
            return "" if is_too_large else file_digest(self.path)[:32]
        except OSError:
            return ""


@dataclass(frozen=True)
class Gathered:
    """What one query gave.

    Attributes
    ----------
    photos : best first
        The files stay in place until learning ends. Learning drops unreadable ones and near-duplicates itself.
    failed, duplicate : int
        Results that are not among the photos: those that could not be had, and repeats.
    refusal : str
        Why the service would not answer; empty if it did. A refused phrase is not judged, and the next run asks again.
    unused : int
        Images at hand beyond the number that was asked for.
    """

    photos: Sequence[Photo] = ()
    failed: int = 0
    duplicate: int = 0
    refusal: str = ""
    unused: int = 0


class Source(Protocol):
    """Phrases and their images.

    Every run asks again, one call at a time, and redoes only the work whose files have changed. A source that
    downloads should therefore keep its files and give the same answer twice.
    """

    def phrases(self) -> Sequence[str]:
        """The candidate variations of the concept."""

    def thumbnails(self, phrase: str, count: int) -> Gathered:
        """About `count` images, which may be small. Asked of every phrase."""

    def images(self, phrase: str, count: int) -> Gathered:
        """About `count` full-sized images. Asked only of the phrases that survive pruning."""


def digests(photos: Iterable[Photo]) -> list[str]:
    """What stands for these photos in the key of a stage."""
    return [photo.digest for photo in photos]


def photos_in(folder: str | os.PathLike[str], other: object = None) -> list[Photo]:
    """The images of a folder in order of name, less those of `other` if that is a folder within it, or lists some."""
    paths, home = list_images(folder), Path(folder).resolve()
    others = [each for each in (other if isinstance(other, list) else [other]) if isinstance(each, str | os.PathLike)]
    for inner in (Path(each).resolve() for each in others):
        if inner == home:
            raise InputError(f"the images and the background are the same folder, {os.fspath(folder)}")
        if home in inner.parents:
            inner = folder / inner.relative_to(home)
            paths = [path for path in paths if not path.is_relative_to(inner)]
    return [Photo(path) for path in paths]


def find_phrase(typed: str, phrases: Iterable[str]) -> list[str]:
    """The phrases that a user means, whatever the letter case and with underscores for spaces."""

    def plain(text: str) -> str:
        return " ".join(unicodedata.normalize("NFC", text).casefold().replace("_", " ").split())

    known = {phrase: plain(phrase) for phrase in phrases}
    if matches := [phrase for phrase, words in known.items() if words == plain(typed)]:
        return matches
    close = difflib.get_close_matches(plain(typed), known.values(), 1)
    raise InputError(f"there is no phrase {typed!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


class FolderSource:
    """A folder with one subfolder a phrase. Images that lie in the folder itself belong to the concept's own name.

    The `background` is no phrase, even if it is one of the subfolders.
    """

    def __init__(self, folder: str | os.PathLike[str], concept: str, background: object = None) -> None:
        self._photos: dict[str, list[Photo]] = {}
        for photo in photos_in(folder, background):
            path = photo.path.relative_to(folder)
            phrase = " ".join(path.parts[0].replace("_", " ").split()) if len(path.parts) > 1 else ""
            self._photos.setdefault(phrase or concept, []).append(photo)
        if not self.phrases():
            raise InputError(f"{folder} holds no images")

    def phrases(self) -> list[str]:
        return list(self._photos)

    def thumbnails(self, phrase: str, count: int) -> Gathered:
        return Gathered(_evenly(self._photos[phrase], count))

    def images(self, phrase: str, count: int) -> Gathered:
        return Gathered(_evenly(self._photos[phrase], count), unused=len(self._photos[phrase][count:]))


def _evenly(photos: Sequence[Photo], count: int) -> list[Photo]:
    """At most `count`, spread over the whole list: the first by name may all be of one day or one kind."""
    count = min(count, len(photos))
    return [photos[index * len(photos) // count] for index in range(count)]
