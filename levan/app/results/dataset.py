"""Pre-labelling: a whole data set in Ultralytics' layout, with what the other labelling tools need to open it.

data.yaml, train.txt, val.txt
images/SPLIT/NAME.jpg
labels/SPLIT/NAME.txt, labels/SPLIT/classes.txt
"""

import io
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path

import yaml
from PIL import Image

from levan.app.results.labels import CLASS_LIST, KIND, LabelFiles, Numbering, has_other_labels, number_classes
from levan.app.results.output import Results
from levan.datasets import writing
from levan.datasets.classes import class_list_in
from levan.datasets.folder import split_name
from levan.errors import InputError
from levan.files.outputs import may_replace, write_output
from levan.images.listing import list_images
from levan.images.loading import image_orientation, load_image

SPLITS = "train", "val"
VAL_SHARE = 0.2
PHOTO_KIND = "copy of a photo"
# What every tool opens. Any other image, and one that lies on its side, is saved as an upright JPEG.
_PLAIN = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}


@dataclass
class Dataset(LabelFiles):
    """`settings` is the YAML file, in the folder `place`. Another run adds photos, and keeps corrected labels."""

    settings: Path

    def __post_init__(self) -> None:
        home = self.place.resolve() / "images"
        if any(folder.resolve().is_relative_to(home) for folder in {image.parent for image in self.names}):
            advice = f"to label them where they are, use --format yolo --out {self.place / 'labels'}"
            raise InputError(f"the photos already lie in {self.place / 'images'}: {advice}")

    def files(self) -> Iterable[tuple[Path, str]]:
        photos = [(self._copy_of(image), PHOTO_KIND) for image in self._to_write]
        return [*super().files(), *photos, *((path, KIND) for path in self._lists)]

    def write(self, results: Results) -> None:
        numbers = self._numbering.of(self.detector.labels)
        self._write_lists()
        try:
            for image, found in results:
                if not found.error:
                    text = writing.yolo_text(found, numbers)
                    write_output(self._to_write[image], KIND, text, overwrite=self.overwrite)
                    write_output(self._copy_of(image), PHOTO_KIND, _plain_bytes(image), overwrite=self.overwrite)
        finally:
            self._write_lists()

    def _label_files(self) -> list[Path]:
        """Subfolders become part of the name, since not every tool looks into them."""
        homes = [self.place / "images" / split for split in SPLITS]
        earlier = {photo.stem.casefold(): photo for home in homes if home.is_dir() for photo in list_images(home)}
        names, taken = [], {CLASS_LIST.removesuffix(".txt")}
        for image, name in self.names.items():
            flat = writing.one_line("_".join(name.with_suffix("").parts)).lstrip(".")
            stems = chain([flat], (f"{flat}-{copy}" for copy in count(2)))
            free = (stem for stem in stems if stem.casefold() not in taken)
            stem = next(stem for stem in free if _may_hold(earlier.get(stem.casefold()), image))
            taken.add(stem.casefold())
            names.append(Path(f"{stem}.txt"))
        splits = self._divide(names)
        return [self.place / "labels" / splits[name] / name for name in names]

    def _divide(self, names: Sequence[Path]) -> dict[Path, str]:
        """A photo stays in the split where it already is, or that its folder names. A fifth of the others go to val."""
        splits = {}
        for name, source in zip(names, self.names.values(), strict=True):
            existing = [split for split in SPLITS if (self.place / "labels" / split / name).exists()]
            named = [split for split in map(split_name, source.parent.parts) if split in (*SPLITS, "test")]
            if existing or named:
                splits[name] = "train" if (existing or named)[0] == "train" else "val"
        rest = sorted((name for name in names if name not in splits), key=lambda name: zlib.crc32(bytes(name)))
        n_val = max(round(VAL_SHARE * len(rest)), "val" not in splits.values() and len(names) > 1)
        return splits | {name: "val" if rank < n_val else "train" for rank, name in enumerate(rest)}

    def _copy_of(self, image: Path) -> Path:
        label = self._to_write[image]
        suffix = image.suffix.lower() if _opens_everywhere(image) else ".jpg"
        return self.place / "images" / label.parent.name / f"{label.stem}{suffix}"

    @cached_property
    def _numbering(self) -> Numbering:
        is_in_use = has_other_labels(self.place / "labels", self._to_write.values())
        existing = class_list_in(self.place)
        return number_classes(self.detector.labels, existing, self.settings, is_in_use, self.overwrite)

    @cached_property
    def _lists(self) -> list[Path]:
        """The settings and lists to write. Those that the user has changed stay as they are."""
        lists = [path for split in SPLITS for path in (self._image_list(split), self._class_list(split))]
        lists = [path for path in lists if self.overwrite or may_replace(path, KIND)]
        return [*filter(None, [self._numbering.path]), *lists]

    def _image_list(self, split: str) -> Path:
        return self.place / f"{split}.txt"

    def _class_list(self, split: str) -> Path:
        return self.place / "labels" / split / CLASS_LIST  # where labelImg looks for it

    def _write_lists(self) -> None:
        document = {split: self._image_list(split).name for split in SPLITS} | {"names": self._numbering.names}
        texts = {self.settings: yaml.safe_dump(document, allow_unicode=True, sort_keys=False)}
        homes = [self.place / "images" / split for split in SPLITS]
        train, val = (list_images(home) if home.is_dir() else [] for home in homes)
        for split, photos in zip(SPLITS, (train or val, val or train), strict=True):  # the tools refuse an empty one
            texts[self._image_list(split)] = "".join(f"./{p.relative_to(self.place).as_posix()}\n" for p in photos)
            texts[self._class_list(split)] = self._numbering.text()
        for path in self._lists:
            write_output(path, KIND, texts[path], overwrite=self.overwrite)


def _may_hold(copy: Path | None, image: Path) -> bool:
    """Whether an earlier run's photo of the same name, if there is one, is this image and not a namesake."""
    try:
        return copy is None or copy.read_bytes() == _plain_bytes(image)
    except (OSError, InputError):
        return False


def _plain_bytes(image: Path) -> bytes:
    if _opens_everywhere(image):
        return image.read_bytes()
    Image.fromarray(load_image(image)).save(encoded := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()


def _opens_everywhere(image: Path) -> bool:
    try:
        if image_orientation(image) != 1:
            return False
    except InputError:
        return True  # and the search will say why it is skipped
    with Image.open(image) as picture:
        return image.suffix.lower() in _PLAIN.get(picture.format or "", ()) and picture.mode in ("RGB", "L")
