"""The images that a command was given, and the files that it writes for each."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from levan.errors import InputError
from levan.images.listing import list_images


def find_images(arguments: Iterable[Path], outputs: Iterable[Path | None] = ()) -> dict[Path, Path]:
    """Each image among files and folders, with its name below the folder that was given.

    What an earlier run left in `outputs` is not taken for input when a folder above them is searched.
    """
    ours = [output.resolve() for output in outputs if output]
    images: dict[Path, Path] = {}
    for argument in arguments:
        if not argument.is_dir():
            images.setdefault(argument, Path(argument.name))
            continue
        home = argument.resolve()
        excluded = [output.relative_to(home) for output in ours if home in output.parents]
        names = [path.relative_to(argument) for path in list_images(argument)]
        names = [name for name in names if not any(map(name.is_relative_to, excluded))]
        if not names:
            raise InputError(f"found no images in {argument}")
        images |= {argument / name: name for name in names}
    return images


def output_paths(names: Iterable[Path], folder: Path, suffix: str) -> list[Path]:
    """A file in `folder` for each name. Names that would clash, even if only in letter case, are numbered."""
    paths, taken = [], set()
    for name in names:
        path, copy = folder / name.with_name(name.stem + suffix), 1
        while str(path).casefold() in taken:
            copy += 1
            path = path.with_name(f"{name.stem}-{copy}{suffix}")
        taken.add(str(path).casefold())
        paths.append(path)
    return paths


def drawing_paths(names: Sequence[Path], place: Path) -> list[Path]:
    """Where to draw each image: in the folder `place`, or in that file if it is named like a picture."""
    if place.suffix.lower() not in (".jpg", ".jpeg", ".png") or place.is_dir():
        return output_paths(names, place, ".jpg")
    if len(names) > 1:
        raise InputError(f"cannot draw {len(names)} images in the one file {place}: name a folder")
    return [place]
