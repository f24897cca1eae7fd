"""From the arguments of `learn` to a source of phrases, background photos, and how many of each to take."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from levan.errors import InputError
from levan.webly.pruning import MIN_THUMBNAILS
from levan.webly.run.folder import DOWNLOADS
from levan.webly.sources import FolderSource, Photo, Source, photos_in

Folder = str | os.PathLike[str]
Background = Folder | Iterable[Folder | Photo]

MAX_PHRASES = 250
IMAGES_PER_PHRASE = 200
IMAGES_OF_FEW_PHRASES = 1200  # in all, from a folder


@dataclass(frozen=True)
class Inputs:
    source: Source
    background: Sequence[Photo]
    max_phrases: int
    images_per_phrase: int
    notice: str  # on the photos' origin and rights


def open_inputs(
    concept: str,
    images: Folder | Source | None,
    background: Background | None,
    run: Path,
    features: str,
    max_phrases: int | None,
    images_per_phrase: int | None,
    web_options: dict[str, Any],
) -> Inputs:
    """The web's modules are imported only if they are needed."""
    photos = [] if background is None else _background_photos(background, images)
    needs_generic_photos = background is None and features == "hog"  # deep features bring their own negatives
    names, search = [concept], web_options.get("search", "commons")
    whole: Source
    source: Source
    if images is None:
        from levan.webly.gathering import WebSource

        limits = {"max_phrases": max_phrases, "images_per_phrase": images_per_phrase}
        options: dict[str, Any] = {**web_options, **limits, "has_background": not needs_generic_photos}
        whole = source = WebSource(concept, run / DOWNLOADS, **options)
    else:
        whole = source = _as_source(concept, images, background)
        if web_options:
            from levan.webly.gathering import narrowed

            source = narrowed(source, **web_options)
    if needs_generic_photos:
        from levan.webly.background import background_pool

        photos = background_pool(*getattr(whole, "names", names), search=getattr(whole, "search", search))

    usual_count = getattr(whole, "images_per_phrase", IMAGES_PER_PHRASE)
    if isinstance(whole, FolderSource):
        usual_count = max(usual_count, IMAGES_OF_FEW_PHRASES // max(len(source.phrases()), 1))
    budget = max_phrases or int(getattr(whole, "max_phrases", MAX_PHRASES))
    return Inputs(source, photos, budget, images_per_phrase or int(usual_count), getattr(whole, "notice", ""))


def _as_source(concept: str, images: Folder | Source, background: Background | None) -> Source:
    if isinstance(images, str | os.PathLike):
        return FolderSource(images, concept, background)
    if not hasattr(images, "thumbnails"):
        raise InputError(f"images must be a folder or a Source, got {type(images).__name__}")
    return images


def _background_photos(background: Background, images: object) -> list[Photo]:
    if isinstance(background, str | os.PathLike):
        photos = photos_in(background, images)
    else:
        items = list(background) if isinstance(background, Iterable) else [background]
        if not all(isinstance(item, str | os.PathLike | Photo) for item in items):
            raise InputError("background must be a folder or a list of image files and folders")
        photos = [photo for item in items for photo in _photos_of(item, images)]
    if not photos:
        raise InputError(f"the background has 0 usable images, and needs {MIN_THUMBNAILS}")
    return photos


def _photos_of(item: Folder | Photo, images: object) -> list[Photo]:
    if isinstance(item, Photo):
        return [item]
    return photos_in(item, images) if Path(item).is_dir() else [Photo(Path(item))]
