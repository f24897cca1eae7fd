"""Links to the photos of `boxes.json` within the run's folder, where the importers of other tools expect them."""

import filecmp
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from levan.webly.run.folder import PHOTOS, Places

MAX_COPIED_BYTES = 1 << 30


def gather_photos(folder: Path, photos: Sequence[Path]) -> dict[Path, str]:
    """Each photo's name relative to `folder`. One outside it gets a hard link there, or from another disk, a copy.

    A photo that cannot be gathered, or would take the copies past their limit, is named where it lies.
    """
    names = {photo: Places(folder).name_of(photo) for photo in photos}
    outside = [photo for photo, name in names.items() if name.startswith("../") or Path(name).is_absolute()]
    taken: set[str] = set()
    allowance = MAX_COPIED_BYTES
    for photo in outside:
        name, copy = f"{PHOTOS}/{photo.parent.name}/{photo.name}", 1
        while name.casefold() in taken:
            copy += 1
            name = f"{PHOTOS}/{copy}/{photo.parent.name}/{photo.name}"
        taken.add(name.casefold())
        with suppress(OSError):
            if not _link(photo, folder / name):
                if (allowance := allowance - photo.stat().st_size) < 0:
                    continue
                shutil.copy2(photo, folder / name)
            names[photo] = name
    return names


def _link(photo: Path, place: Path) -> bool:
    """Whether `place` now holds the photo, as it did already or through a hard link."""
    if place.exists() and filecmp.cmp(photo, place):
        return True
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    with suppress(OSError):
        place.hardlink_to(photo.resolve())
    return place.exists()
