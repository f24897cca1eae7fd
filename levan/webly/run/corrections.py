"""A run's corrections: one plain file, which Python, the command line and the web page all change through here."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levan.datasets.reading import read_dataset
from levan.datasets.samples import Sample, label_key
from levan.errors import InputError
from levan.files.archives import explained
from levan.files.writing import write_text
from levan.images.boxes import areas, clip
from levan.images.loading import image_size
from levan.webly.run.folder import BOXES, CORRECTIONS, Places, read_run
from levan.webly.run.results import Box, as_box
from levan.webly.sources import Photo, find_phrase

PathLike = str | os.PathLike[str]

VERSION = 1
DROP_PHRASE, DROP_COMPONENT, DROP_PHOTO = "drop phrase", "drop component", "drop photo"
SET_BOXES, FALSE_ALARM, ADD_BOXES = "set boxes", "false alarm", "add boxes"
_KINDS_OF_ONE_PATH = DROP_PHOTO, SET_BOXES, FALSE_ALARM, ADD_BOXES


@dataclass(frozen=True)
class Correction:
    """One entry of the file.

    Attributes
    ----------
    kind : "drop phrase", "drop component", "drop photo", "set boxes", "false alarm" or "add boxes"
    phrase : the phrase to drop, or the one that names the component
    photos : the photo, those of the component's instances, or for "add boxes" the data set
    digests : of the photos' content, by which they are known after a move
    boxes, ignored : in pixels of the upright photo. The latter are neither positive nor negative
    """

    kind: str
    phrase: str = ""
    photos: tuple[Path, ...] = ()
    digests: tuple[str, ...] = ()
    boxes: tuple[Box, ...] = ()
    ignored: tuple[Box, ...] = ()

    def __str__(self) -> str:
        if self.kind == DROP_COMPONENT:
            return f"{self.kind}: {self.phrase}, with {len(self.photos)} photos"
        boxes = [",".join(f"{corner:.0f}" for corner in box) for box in self.boxes]
        return " ".join([f"{self.kind}:", self.phrase or self.photos[0].name, *boxes])


class Corrections:
    """The corrections of the run in `folder`, oldest first. Each call saves them at once, and `relearn` applies them.

    Boxes are x1, y1, x2, y2 in pixels of the upright photo. A photo may be any image file, in the run or not.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        read_run(folder)

    def __iter__(self) -> Iterator[Correction]:
        return iter(read_corrections(self.folder))

    def __len__(self) -> int:
        return len(read_corrections(self.folder))

    def __repr__(self) -> str:
        return f"<{len(self)} corrections of {self.folder}>"

    def drop_phrase(self, phrase: str) -> Correction:
        """Leaves a phrase and all of its photos out."""
        names = find_phrase(phrase, [each.name for each in read_run(self.folder).phrases])
        return self._add(Correction(DROP_PHRASE, names[0]))

    def drop_component(self, number: int) -> Correction:
        """Leaves out the component that has this number in the report now, and the photos that it was made from."""
        components = {each.number: each for each in read_run(self.folder).components}
        if number not in components:
            raise InputError(f"there is no component {number!r}: the run has {len(components)}, numbered from 0")
        photos = list(dict.fromkeys(example.photo for example, _ in components[number].instances))
        return self._add(_of_photos(DROP_COMPONENT, photos, phrase=components[number].phrase))

    def drop_photo(self, photo: PathLike) -> Correction:
        """Leaves a photo out, be it of the concept or of the background."""
        return self._add(_of_photos(DROP_PHOTO, [Photo(Path(photo))]))

    def set_boxes(self, photo: PathLike, boxes: ArrayLike) -> Correction:
        """Gives all the objects of the concept in a photo. With none, the photo becomes background."""
        return self._add(_of_photos(SET_BOXES, [Photo(Path(photo))], boxes=_checked(boxes, photo)))

    def mark_false_alarm(self, photo: PathLike, box: ArrayLike) -> Correction:
        """Makes a wrong detection a hard negative."""
        if not (boxes := _checked(box, photo)):
            raise InputError("a false alarm needs a box: x1, y1, x2, y2")
        return self._add(_of_photos(FALSE_ALARM, [Photo(Path(photo))], boxes=boxes))

    def add_boxes(self, dataset: PathLike) -> Correction:
        """Adds the boxed photos of a data set, which is read again at each relearning."""
        return self._add(*boxed_photos([dataset], read_run(self.folder).concept, self.folder))

    def undo(self, index: int = -1) -> Correction:
        """Removes a correction, by default the last, and returns it."""
        corrections = read_corrections(self.folder)
        if not -len(corrections) <= index < len(corrections):
            raise InputError(f"there is no correction {index}: the run has {len(corrections)}, numbered from 0")
        removed = corrections.pop(index)
        write_corrections(self.folder, corrections)
        return removed

    @contextmanager
    def all_or_none(self) -> Iterator[None]:
        """Takes back the changes of a block that fails."""
        before = list(self)
        try:
            yield
        except BaseException:
            if list(self) != before:
                write_corrections(self.folder, before)
            raise

    def _add(self, *corrections: Correction) -> Correction:
        write_corrections(self.folder, merged(read_corrections(self.folder), corrections))
        return corrections[-1]


def merged(earlier: Iterable[Correction], later: Sequence[Correction]) -> list[Correction]:
    """Both lists, less the earlier entries that are repeated, or overruled by a decision on the same photo."""
    decisions = DROP_PHOTO, SET_BOXES
    decided = {each.digests for each in later if each.kind in decisions}
    kept = [each for each in earlier if each not in later and not (each.kind in decisions and each.digests in decided)]
    return [*kept, *later]


def boxed_photos(boxes: PathLike | Iterable[PathLike | Sample], concept: str, run: Path) -> list[Correction]:
    """The corrections that add these data sets and samples. Raises if they give no box of the concept.

    The run's own `boxes.json` will be written anew, so its boxes are copied.
    """
    items = list(boxes) if isinstance(boxes, Iterable) and not isinstance(boxes, str) else [boxes]
    if not all(isinstance(item, str | os.PathLike | Sample) for item in items):
        raise InputError("boxes must be a data set's path, or a list of those or of levan.Sample")
    corrections = []
    for path in (Path(item).resolve() for item in items if not isinstance(item, Sample)):
        whole = Correction(ADD_BOXES, photos=(path,))
        photo_by_photo = expanded(whole, concept)
        corrections += photo_by_photo if path in (run.resolve(), (run / BOXES).resolve()) else [whole]
    samples = [item for item in items if isinstance(item, Sample)]
    return corrections + (_of_samples(samples, concept, "the samples") if samples else [])


def expanded(correction: Correction, concept: str) -> list[Correction]:
    """A data set as one "set boxes" for each of its photos; any other correction as it is."""
    if correction.kind != ADD_BOXES:
        return [correction]
    return _of_samples(read_dataset(correction.photos[0]), concept, correction.photos[0])


def read_corrections(folder: Path) -> list[Correction]:
    """Those in the folder's file; none if it has no such file."""
    path = folder / CORRECTIONS
    if not path.exists():
        return []
    with explained(f"cannot read the corrections in {path}"):
        document = json.loads(path.read_bytes())
        if document["version"] > VERSION:
            raise InputError(f"their format version is {document['version']}, which needs a newer levan")
        places = Places(folder, document.get("folder"))
        return [_parsed(entry, places) for entry in document["corrections"]]


def write_corrections(folder: Path, corrections: Iterable[Correction]) -> None:
    """One entry a line, so that the file is easy to edit."""
    places, lines = Places(folder), []
    for correction in corrections:
        entry = vars(correction) | {"photos": [places.name_of(path) for path in correction.photos]}
        lines.append("\n" + json.dumps({key: value for key, value in entry.items() if value}))
    start = f'"version": {VERSION}, "folder": {json.dumps(str(folder.resolve()))}'
    write_text(folder / CORRECTIONS, f'{{{start}, "corrections": [{",".join(lines)}\n]}}\n')


def _parsed(entry: dict[str, Any], places: Places) -> Correction:
    correction = Correction(**entry)
    if correction.kind not in (DROP_PHRASE, DROP_COMPONENT, *_KINDS_OF_ONE_PATH):
        raise InputError(f"{correction.kind!r} is no kind of correction")
    if correction.kind in _KINDS_OF_ONE_PATH and (isinstance(entry.get("photos"), str) or len(correction.photos) != 1):
        raise InputError(f'"{correction.kind}" needs "photos", a list of one path')
    if correction.kind == DROP_PHRASE and not (isinstance(correction.phrase, str) and correction.phrase):
        raise InputError(f'"{correction.kind}" needs a "phrase"')
    paths = tuple(places.path_of(name) for name in entry.get("photos", ()))
    digests = tuple(correction.digests)
    if len(digests) != len(paths) and correction.kind != ADD_BOXES:  # an entry that a person wrote
        digests = _of_photos(correction.kind, [Photo(path) for path in paths]).digests
    boxes, ignored = (tuple(map(as_box, rows)) for rows in (correction.boxes, correction.ignored))
    if not np.isfinite(boxes).all() or not areas(boxes).all():
        raise InputError(f"a box must be x1, y1, x2, y2 with x1 < x2 and y1 < y2, got {boxes}")
    return replace(correction, photos=paths, digests=digests, boxes=boxes, ignored=ignored)


def _of_photos(kind: str, photos: Sequence[Photo], **details: Any) -> Correction:
    readable = [photo for photo in photos if photo.digest]
    if not readable:
        raise InputError(f"cannot read the photo {photos[0].path}")
    paths = tuple(photo.path.resolve() for photo in readable)
    return Correction(kind, photos=paths, digests=tuple(photo.digest for photo in readable), **details)


def _of_samples(samples: Sequence[Sample], concept: str, origin: object) -> list[Correction]:
    """The concept's boxes are those with its name, or all of them if they have only one label."""
    labels = {label_key(label): label for sample in samples for label in sample.labels}
    if label_key(concept) not in labels and len(labels) != 1:
        others = f"; the labels are {', '.join(sorted(labels.values())[:20])}" if labels else ""
        raise InputError(f"there is no box of {concept!r} in {origin}{others}")
    label = labels.get(label_key(concept)) or next(iter(labels.values()))
    corrections = []
    for sample in (each.only(label) for each in samples):
        if not isinstance(sample.image, str | os.PathLike):
            raise InputError("a boxed photo must be a file, so that the run can find it again")
        if not np.isfinite(sample.boxes).all():  # its object may lie anywhere, and must not become background
            continue
        is_box = areas(sample.boxes) > 0
        boxes = tuple(map(as_box, sample.boxes[is_box & ~sample.difficult]))
        ignored = tuple(map(as_box, sample.boxes[is_box & sample.difficult]))
        photo = Photo(Path(sample.image))
        corrections.append(Correction(SET_BOXES, "", (photo.path.resolve(),), (photo.digest,), boxes, ignored))
    if not corrections:
        raise InputError(f"every photo in {origin} has a box of {label!r} that lacks a coordinate")
    return corrections


def _checked(boxes: ArrayLike, photo: PathLike) -> tuple[Box, ...]:
    """The boxes cut to the photo."""
    try:
        rows = np.array(boxes, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"a box must be four numbers x1, y1, x2, y2, got {boxes!r:.80}") from error
    if rows.size and (rows.shape[1:] != (4,) or not np.isfinite(rows).all()):
        raise InputError(f"a box must be four numbers x1, y1, x2, y2, got {boxes!r:.80}")
    width, height = size = image_size(photo)
    inside = clip(rows.reshape(-1, 4), size)
    if (inside[:, 2:] - inside[:, :2] < 2).any():
        raise InputError(f"a box must cover 2 x 2 pixels of its {width} x {height} photo, as x1, y1, x2, y2: {boxes!r}")
    return tuple(map(as_box, inside))
