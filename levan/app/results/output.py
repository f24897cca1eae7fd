"""What all outputs share, and those that are one file or a few."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from levan.app.results.formats import Format
from levan.datasets import writing
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector
from levan.files.outputs import open_output
from levan.files.tables import csv_lines
from levan.files.writing import safe_name

Results = Iterable[tuple[Path, Detections]]

KIND = "detections"


@dataclass
class Output(ABC):
    """A plan for the results, made before the search so that nothing is refused after it.

    Attributes
    ----------
    names
        Each image that was given, with its name below the folder that was given.
    place
        The file or folder to write; None is standard output.
    """

    detector: Detector
    names: dict[Path, Path]
    place: Path | None
    overwrite: bool

    @property
    def images(self) -> list[Path]:
        """The images to search."""
        return list(self.names)

    @abstractmethod
    def files(self) -> Iterable[tuple[Path | None, str]]:
        """Each file that will be written, with its kind."""

    @abstractmethod
    def write(self, results: Results) -> None: ...


@dataclass
class OneFile(Output):
    """A table, JSON, CSV or COCO; or one image's VOC XML."""

    format: Format

    def files(self) -> Iterable[tuple[Path | None, str]]:
        return [(self.place, KIND)]

    def write(self, results: Results) -> None:
        emit(self._text(results), self.place, self.overwrite)

    def _text(self, results: Results) -> Iterable[str]:
        labels, named = self.detector.labels, ((str(path), found) for path, found in results)
        match self.format:
            case Format.JSON:
                return json_list(writing.json_record(*each) for each in named)
            case Format.CSV:
                return csv_lines(writing.CSV_HEADINGS, (row for each in named for row in writing.csv_rows(*each)))
            case Format.COCO:
                below = ((self.names[path].as_posix(), found) for path, found in results)
                return json.dumps(writing.coco_document(below, labels)), "\n"
            case Format.VOC:
                return (writing.voc_text(path.name, found) for path, found in results)
        widths = max(len(str(path)) for path in self.names), max(map(len, labels))
        return writing.table_lines(named, *widths, any(component.phrase for component in self.detector.components))


@dataclass
class VocResults(Output):
    """The VOC kit's results files: one for each label, named as for its competition on the kit's own training data."""

    place: Path
    split: str

    def files(self) -> Iterable[tuple[Path, str]]:
        start = f"comp3_det_{safe_name(self.split).replace('_', '-')}"
        return [(self.place / f"{start}_{safe_name(label)}.txt", KIND) for label in self.detector.labels]

    def write(self, results: Results) -> None:
        with ExitStack() as stack:
            files = [stack.enter_context(open_output(*each, overwrite=self.overwrite)) for each in self.files()]
            for path, found in results:
                name = self.names[path].with_suffix("").as_posix()
                for label, file in zip(self.detector.labels, files, strict=True):
                    file.write(writing.voc_results_text(name, found, label).encode(errors="surrogateescape"))


def json_list(records: Iterable[dict[str, Any]]) -> Iterator[str]:
    """A JSON list with a record on each line, in pieces as the records come."""
    start = "[\n"
    for record in records:
        yield start + json.dumps(record)
        start = ",\n"
    yield "[]\n" if start == "[\n" else "\n]\n"


def emit(pieces: Iterable[str], out: Path | None, overwrite: bool) -> None:
    """Writes the text as it comes, to the file or to standard output."""
    if out is None:
        for piece in pieces:
            sys.stdout.write(piece)
        return
    with open_output(out, KIND, overwrite=overwrite) as file:
        for piece in pieces:
            file.write(piece.encode(errors="surrogateescape"))
