"""A run's results and corrections as the page shows them. Boxes are fractions of the upright photo, as in the results.

The page knows a photo only by an id, so it can ask for no file that the run does not list.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from levan.errors import InputError
from levan.images.loading import image_size, load_image
from levan.runs.store import digest
from levan.webly.run import corrections as kinds
from levan.webly.run.corrections import Correction, Corrections
from levan.webly.run.folder import CORRECTIONS, RESULTS, read_run
from levan.webly.run.results import Example, Instance, Verdict
from levan.webly.similar import FILE_NAME as GRAPH

TILE_SIZE = 160, 120  # of each of the four instances on a variation's cover
CROP_MARGIN = 0.06
Json = dict[str, Any]


def results_version(folder: Path) -> str | None:
    """Changes whenever the run's results do. None if it has none yet."""
    path = next((folder / name for name in (RESULTS, GRAPH) if (folder / name).is_file()), None)
    return str(path.stat().st_mtime_ns) if path else None


def corrections_version(folder: Path) -> str | None:
    return str((folder / CORRECTIONS).stat().st_mtime_ns) if (folder / CORRECTIONS).exists() else None


def review_of(folder: Path) -> "Review":
    return _review(folder, results_version(folder))


@lru_cache(maxsize=3)
def _review(folder: Path, version: str | None) -> "Review":
    return Review(folder, version)


class Review:
    """One version of a run's results."""

    def __init__(self, folder: Path, version: str | None) -> None:
        self.folder, self.version, self._run = folder, version, read_run(folder)
        self._components = {str(component.number): component for component in self._run.components}
        verdict = self._run.verdict
        self._mistakes = {
            "false-alarms": list(verdict.worst_false_alarms) if verdict else [],
            "misses": list(verdict.misses) if verdict else [],
            "unboxed": [example for example in self._run.examples if not example.instances],
        }
        examples = [*self._run.examples, *self._mistakes["false-alarms"], *self._mistakes["misses"]]
        self._photos = {_photo_id(example.photo.path): example.photo.path for example in examples}

    def summary(self) -> Json:
        variations = [
            {"key": key, "phrase": each.phrase, "phrases": list(each.sources), "count": len(each.instances)}
            for key, each in self._components.items()
        ]
        return {
            "version": self.version,
            "features": self._run.features,
            "notice": self._run.notice,
            "verdict": _figures(self._run.verdict),
            "earlier_verdict": _figures(self._run.earlier_verdict),
            "variations": variations,
            "mistakes": {key: len(examples) for key, examples in self._mistakes.items()},
            "phrases": [{"name": each.name, "fate": each.fate, "detail": each.detail} for each in self._run.phrases],
        }

    def items(self, key: str) -> list[Json]:
        """The photos of a kind of mistake, worst first, or those of a variation, least certain first."""
        if key in self._mistakes:
            return [_item(example, next(iter(example.instances), None)) for example in self._mistakes[key]]
        ranked = sorted(self._instances(key), key=lambda pair: (pair[0].is_checked, pair[1].score))
        weakest = {example.photo.path: instance for example, instance in reversed(ranked)}
        return [_item(example, instance) for example, instance in ranked if weakest[example.photo.path] is instance]

    def photo(self, photo_id: object) -> Path:
        if not isinstance(photo_id, str) or photo_id not in self._photos:
            raise InputError("this run has no such photo")
        return self._photos[photo_id]

    def cover(self, key: str) -> Image.Image:
        """The best four instances of a variation, all facing one way."""
        width, height = TILE_SIZE
        cover = Image.new("RGB", (2 * width + 2, 2 * height + 2), "#e8ebf0")
        for place, (example, instance) in enumerate(self._instances(key)[:4]):
            try:
                photo = Image.fromarray(load_image(example.photo.path, 500))
            except InputError:  # it has been moved since
                continue
            box = np.reshape(instance.box, (2, 2))
            padded = (box + np.outer([-CROP_MARGIN, CROP_MARGIN], box[1] - box[0])).clip(0, 1) * photo.size
            crop = photo.crop((*np.floor(padded[0]), *np.ceil(padded[1] + 1e-3)))
            tile = ImageOps.fit(ImageOps.mirror(crop) if instance.is_mirrored else crop, TILE_SIZE)
            cover.paste(tile, (place % 2 * (width + 2), place // 2 * (height + 2)))
        return cover

    def corrections(self) -> Json:
        version = corrections_version(self.folder)
        return {
            "version": version,
            "is_unlearned": int(version or 0) > int(self.version or 0),
            "entries": [self._entry(correction) for correction in kinds.read_corrections(self.folder)],
        }

    def correct(self, order: Mapping[str, Any]) -> None:
        """Carries out what the page sent: a `kind` of correction or "undo", and what that kind needs."""
        corrections, kind = Corrections(self.folder), order.get("kind")
        if kind == "undo":
            texts, index = [str(each) for each in corrections], order.get("index")
            if not (isinstance(index, int) and texts[index : index + 1] == [order.get("text")]):
                raise InputError("the corrections have changed meanwhile; try again")
            corrections.undo(index)
        elif kind == kinds.DROP_PHRASE:
            corrections.drop_phrase(str(order.get("phrase")))
        elif kind == kinds.DROP_COMPONENT:
            if order.get("version") != self.version:  # which numbers its components anew
                raise InputError("the run has been learned again meanwhile; try again")
            self._instances(key := str(order.get("key")))
            corrections.drop_component(int(key))
        elif kind == kinds.DROP_PHOTO:
            corrections.drop_photo(self.photo(order.get("photo")))
        elif kind in (kinds.SET_BOXES, kinds.FALSE_ALARM):
            path = self.photo(order.get("photo"))
            correct = corrections.set_boxes if kind == kinds.SET_BOXES else corrections.mark_false_alarm
            correct(path, _in_pixels(order.get("boxes"), path))
        else:
            raise InputError(f"there is no kind of correction {kind!r:.40}")

    def _instances(self, key: str) -> list[tuple[Example, Instance]]:
        if key not in self._components:
            raise InputError("this run has no such variation")
        return self._components[key].instances

    def _entry(self, correction: Correction) -> Json:
        entry: Json = {"kind": correction.kind, "text": str(correction), "phrase": correction.phrase}
        if correction.kind == kinds.DROP_COMPONENT:
            dropped = _ids(correction.photos)
            entry["keys"] = [
                key
                for key, each in self._components.items()
                if each.phrase == correction.phrase and _ids(pair[0].photo.path for pair in each.instances) <= dropped
            ]
        elif correction.photos and (photo_id := _photo_id(correction.photos[0])) in self._photos:
            entry["photo"] = photo_id
            if correction.photos[0].is_file():
                size = np.tile(image_size(correction.photos[0]), 2)
                entry["boxes"] = (np.reshape(correction.boxes, (-1, 4)) / size).tolist()
        return entry


def _photo_id(path: Path) -> str:
    return digest(str(path))[:16]


def _ids(paths: Iterable[Path]) -> set[str]:
    return set(map(_photo_id, paths))


def _item(example: Example, instance: Instance | None) -> Json:
    """A photo with all its boxes. `focus` is the one for which it is shown."""
    photo = example.photo
    return {
        "photo": _photo_id(photo.path),
        "name": photo.path.name,
        "phrase": example.phrase,
        "note": example.note,
        "credit": ", ".join(filter(None, [photo.author, photo.licence])),
        "page": photo.page if photo.page.startswith(("https://", "http://")) else "",
        "boxes": [each.box for each in example.instances],
        "focus": example.instances.index(instance) if instance else None,
        "score": instance.score if instance and not example.is_checked else None,
    }


def _figures(verdict: Verdict | None) -> Json | None:
    names = [field.name for field in fields(Verdict) if field.name not in ("misses", "worst_false_alarms")]
    return {name: getattr(verdict, name) for name in names} if verdict else None


def _in_pixels(boxes: Any, photo: Path) -> Any:
    try:
        fractions = np.array(boxes, float).reshape(-1, 4)
    except (TypeError, ValueError) as error:
        raise InputError("boxes must be rows of four numbers") from error
    return fractions * np.tile(image_size(photo), 2)
