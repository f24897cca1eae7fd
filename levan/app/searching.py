"""The search of `levan detect`: it detects, draws and keeps count, whatever becomes of the results."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector
from levan.dpm.detection.options import Keywords
from levan.dpm.detection.sizes import smallest_object, usual_scale
from levan.errors import InputError
from levan.images.saving import save_picture
from levan.parallel.memory import reserve_memory
from levan.parallel.threads import thread_map
from levan.runs.progress import track

logger = logging.getLogger(__name__)

DRAWING_PIXEL_BYTES = 16
NOTABLE_SCALE = 0.75  # the sizes that are searched are mentioned for a photo that is shrunk more than this


@dataclass
class Search:
    """`drawings` gives the file in which to draw each image, or is empty."""

    unit: ClassVar[str] = "image"

    detector: Detector
    keywords: Keywords
    jobs: int | None
    drawings: Mapping[Path, Path]
    overwrite: bool
    _errors: list[str] = field(default_factory=list)
    _counts: list[int] = field(default_factory=list)
    _has_noted_sizes: bool = False

    def results(self, images: Sequence[Path]) -> Iterator[tuple[Path, Detections]]:
        """Each image with what was found in it. An only image that cannot be read is an error."""
        results: Iterator[tuple[Path, Detections]] = zip(
            track(images, "Detecting"),
            self.detector.detect_many(images, n_jobs=self.jobs, **self.keywords),
            strict=True,
        )
        for path, found in thread_map(self._draw, results, self.jobs) if self.drawings else results:
            if found.error and len(images) == 1:
                raise InputError(found.error)
            if found.error:
                self._errors.append(found.error)
            else:
                self._counts.append(len(found))
                self.note_sizes(found.image_size)
            yield path, found

    def note_sizes(self, size: tuple[int, int]) -> None:
        """Says, once, how small an object is looked for, if an image of this size makes that worth saying."""
        if self._has_noted_sizes:
            return
        models, min_size = self.detector.models, self.keywords.get("min_size")
        usual = min(smallest_object(model, size) for model in models)
        if min_size and min_size < usual:
            reached = max(min_size, min(smallest_object(model, size, min_size) for model in models))
            note = f"--min-size reaches objects of {reached:.0f} pixels, where the usual least is {usual:.0f}"
            note += ": that takes longer, and gives more false detections"
        elif not min_size and any(usual_scale(model, size) < NOTABLE_SCALE for model in models):
            least = f"objects of about {usual:.0f} pixels or more" if usual else "the sizes that the model knows"
            note = f"In {size[0]}x{size[1]} pixels the search is for {least}; --min-size reaches smaller ones"
        else:
            return
        logger.info("%s", note)
        self._has_noted_sizes = True

    def summarise(self, places: Sequence[Path]) -> None:
        """Lists the skipped images, then counts the results and names the `places` that were written."""
        for error in self._errors:
            logger.warning("skipped: %s", error)
        if not self._counts:
            raise InputError(f"none of the {len(self._errors)} images could be read")
        total, read = sum(self._counts), len(self._counts)
        notes = [f"{total} detection{'s' * (total != 1)} in {read} {self.unit}{'s' * (read != 1)}"]
        notes += [f"{len(self._errors)} skipped"] if self._errors else []
        notes += [f"wrote {' and '.join(map(str, places))}"] if places else []
        cut = "threshold" if self.keywords.get("confidence") is None else "confidence"
        notes += [] if total else [f"a lower --{cut} finds more"]
        logger.info("%s", "; ".join(notes))

    def _draw(self, result: tuple[Path, Detections]) -> tuple[Path, Detections]:
        path, found = result
        if found.error:
            return result
        width, height = found.image_size
        with reserve_memory(DRAWING_PIXEL_BYTES * width * height):
            try:
                picture = found.plot()
            except (InputError, MemoryError) as error:
                return path, Detections(source=path, error=f"cannot draw {path}: {str(error) or 'not enough memory'}")
            save_picture(picture, self.drawings[path], overwrite=self.overwrite)
        return result
