"""The options of `levan learn` that a server was started with, and which concepts they fit."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from levan.errors import InputError
from levan.web.lists import read_phrases
from levan.web.phrases import mentions, words_of

FEATURES = ("hog", "deep")
_OF_ONE_RUN = ("--out", "--boxes", "--synonym", "--pos")


class LearnOptions:
    """Photos and phrase lists show one concept each, so they go only to a run whose word they name."""

    def __init__(self, arguments: Sequence[str] = ()) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("--images", type=Path)
        parser.add_argument("--phrases", type=Path)
        parser.add_argument("--features", type=str.lower, choices=FEATURES, default=FEATURES[0])
        try:
            known, self._others = parser.parse_known_args(arguments)
        except argparse.ArgumentError as error:
            raise InputError(str(error)) from error
        if wrong := [name for name in _OF_ONE_RUN for each in self._others if each.partition("=")[0] == name]:
            raise InputError(f"{wrong[0]} belongs to one concept, so it cannot be an option for every run")
        if known.images and not known.images.is_dir():
            raise InputError(f"--images must be a folder, got {known.images}")
        self.images: Path | None = known.images
        self.phrases: Path | None = known.phrases
        self.features: str = known.features

    def for_run(self, concept: str, pos: str, features: str, images: str = "", background: str = "") -> list[str]:
        """The options for one run. `images` and `background` are the folders that were typed for it, if any."""
        options = [*self._others, *(() if features == FEATURES[0] else ("--features", features))]
        if missing := [folder for folder in (images, background) if folder and not Path(folder).is_dir()]:
            raise InputError(f"there is no folder {missing[0]}")
        if background:
            options.append(f"--background={background}")
        if images:
            return [*options, f"--images={images}"]
        if self.phrases:
            if not _mostly_name(concept, [phrase for phrase, _ in read_phrases(self.phrases)], self.phrases.stem):
                raise InputError(f"the phrases in {self.phrases} are not about {concept!r}")
            options.append(f"--phrases={self.phrases}")
        if self.images:
            return [*options, f"--images={_photos_of(concept, self.images)}"]
        return options if pos == "noun" else [*options, "--pos", pos]


def _photos_of(concept: str, folder: Path) -> Path:
    """`folder` if its name or most of its phrases name the concept, or else its subfolder of that name."""
    subfolders = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    is_named = [path for path in subfolders if words_of(path.name) == words_of(concept)]
    others = [path.name for path in subfolders if path not in is_named]
    if _mostly_name(concept, others, folder.resolve().name):
        return folder
    if is_named:
        return is_named[0]
    raise InputError(
        f"nothing says that the photos in {folder} show {concept!r}: "
        "name the folder or a subfolder after the concept, or type the folder under Photos"
    )


def _mostly_name(concept: str, phrases: Sequence[str], title: str) -> bool:
    return mentions(title, concept) or 2 * sum(mentions(phrase, concept) for phrase in phrases) > len(phrases)
