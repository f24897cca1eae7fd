"""Where learning gets its phrases and images: a small interface, and folders behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from levan.errors import InputError
from levan.images.loading import list_images


@dataclass(frozen=True)
class Photo:
    """An image file and, where known, the page that it came from, its author and its licence."""

    path: Path
    page: str = ""
    author: str = ""
    licence: str = ""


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
    """

    photos: Sequence[Photo] = ()
    failed: int = 0
    duplicate: int = 0
    refusal: str = ""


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


def photos_in(folder: str | Path, *, recursive: bool = True) -> list[Photo]:
    """The images of a folder, in order of name."""
    return [Photo(path) for path in list_images(folder, recursive=recursive)]


class FolderSource:
    """A folder with one subfolder a phrase. Images that lie in the folder itself belong to the concept's own name."""

    def __init__(self, folder: str | Path, concept: str) -> None:
        self._photos = {concept: photos_in(folder, recursive=False)}
        for photo in photos_in(folder):
            first, *rest = photo.path.relative_to(folder).parts
            if rest:
                self._photos.setdefault(" ".join(first.replace("_", " ").split()) or first, []).append(photo)
        if not self.phrases():
            raise InputError(f"{folder} holds no images")

    def phrases(self) -> list[str]:
        return [phrase for phrase, photos in self._photos.items() if photos]

    def thumbnails(self, phrase: str, count: int) -> Gathered:
        return Gathered(self._photos[phrase][:count])

    def images(self, phrase: str, count: int) -> Gathered:
        return Gathered(self._photos[phrase][:count])
