"""The images that a command was given, and the files that it writes for each."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from levan.errors import InputError
from levan.files.writing import atomic_write
from levan.images.listing import list_images

# A comment by which a later run tells its own drawings, which it may replace, from photos.
_SIGNATURE = b"Drawn by levan"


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


def refuse_to_replace(paths: Sequence[Path]) -> None:
    """Stops if any of the files exists and is not a drawing of ours: it may be a photo, or someone's own labels."""
    for path in paths:
        if os.path.lexists(path) and not _is_drawing(path):
            raise InputError(f"{path} exists: choose another folder, or pass --overwrite to replace what is there")


def save_drawing(picture: Image.Image, path: Path) -> None:
    with atomic_write(path) as file:
        if path.suffix.lower() == ".png":
            from PIL.PngImagePlugin import PngInfo

            (notes := PngInfo()).add_text("Comment", _SIGNATURE)
            picture.save(file, "PNG", pnginfo=notes)
        else:
            picture.save(file, "JPEG", quality=92, subsampling=0, comment=_SIGNATURE)


def _is_drawing(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(64)
