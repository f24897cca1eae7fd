"""The run folder: which files are levan's, whose run it is, and its results in `run.json`."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from levan.datasets.samples import label_key
from levan.dpm.files.storage import read_models
from levan.errors import InputError
from levan.files.archives import explained
from levan.files.outputs import RECORD_NAME, is_own_output
from levan.files.writing import safe_name
from levan.runs.folder import adopt_version_1, check_run_outputs
from levan.webly.run.results import (
    Example,
    Instance,
    PhraseResult,
    RootResult,
    RunResult,
    SuperngramResult,
    Tally,
    Verdict,
    as_box,
)
from levan.webly.similar import FILE_NAME as GRAPH
from levan.webly.sources import Photo

Result = TypeVar("Result")

VERSION = 2
RESULTS, CORRECTIONS, BOXES, REPORT = "run.json", "corrections.json", "boxes.json", "report.html"
STAGES, DOWNLOADS = "stages", "downloads"
PHOTOS = ".photos"  # hidden, so that no search of a folder above the run finds the photos twice
KINDS = {RESULTS: "run", BOXES: "boxes", GRAPH: "graph", REPORT: "report"}
METHOD = "learned with no boxes"  # in the provenance of a run's detector


@dataclass(frozen=True)
class Places:
    """Names files relative to a run folder, and finds them again whether the folder moved with them or alone."""

    folder: Path
    written_in: str | None = None

    def name_of(self, path: str | os.PathLike[str]) -> str:
        try:
            return Path(os.path.relpath(Path(path).resolve(), self.folder.resolve())).as_posix()
        except ValueError:  # on another drive
            return Path(path).resolve().as_posix()

    def path_of(self, name: str) -> Path:
        here = Path(os.path.normpath(self.folder.resolve() / name))
        there = Path(os.path.normpath(Path(self.written_in or self.folder.resolve(), name)))
        return there if there != here and not here.exists() and there.exists() else here


def detector_path(folder: Path, concept: str) -> Path:
    return folder / f"{safe_name(concept)}.levan"


def read_run(folder: str | os.PathLike[str]) -> RunResult:
    """The results of the run in `folder`, whichever release of levan wrote it."""
    folder = Path(folder)
    if (folder / RESULTS).is_file():
        with explained(f"cannot read the run in {folder}"):
            return _parsed_run(*_document(folder))
    if not (folder / GRAPH).is_file():
        raise InputError(f"{folder} is not the folder of a run: it has no {RESULTS}")
    with explained(f"cannot read the run in {folder}"):
        return _read_version_1(folder)


def read_arguments(folder: Path) -> tuple[dict[str, Any] | None, Places]:
    """The arguments of the call that made the run, or None if they were not recorded, and where its paths lead."""
    read_run(folder)
    if not (folder / RESULTS).is_file():
        return None, Places(folder)
    document, places = _document(folder)
    return document.get("arguments"), places


def results_text(folder: Path, result: RunResult, arguments: Mapping[str, Any] | None) -> str:
    """The content of `run.json`."""
    start = {"version": VERSION, "folder": str(folder.resolve()), "arguments": arguments}
    return json.dumps(start | asdict(result), default=Places(folder).name_of)


def claim(folder: Path, concept: str, inputs: list[Any], overwrite: bool) -> RunResult | None:
    """Raises unless the concept's outputs may be written in `folder`. Gives the finished run that it holds, if any."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot keep the run in {folder}: it is not a folder")
    earlier = _earlier_run(folder)
    if earlier and earlier.detector and label_key(earlier.concept) != label_key(concept):
        raise InputError(f"{folder} holds the run of {earlier.concept!r}: give {concept!r} a folder of its own")
    model = detector_path(folder, concept)
    if model.is_file() and _learned_concept(model) is None and not overwrite:
        raise InputError(f"{model} is not from a run: choose another folder, or pass --overwrite (overwrite=True)")
    outputs = KINDS | {model.name: "detector"}
    check_run_outputs(folder, outputs, inputs=inputs, overwrite=overwrite, is_run=earlier is not None)
    return earlier if earlier and earlier.detector else None


def run_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The files and folders in a run's folder that levan made, less any output that was changed since."""
    folder = Path(folder)
    earlier = _earlier_run(folder)
    if earlier:
        adopt_version_1(folder, KINDS)
    outputs = [folder / name for name, kind in KINDS.items() if is_own_output(folder / name, kind)]
    names = STAGES, DOWNLOADS, PHOTOS, CORRECTIONS, RECORD_NAME
    others = [folder / name for name in names if (folder / name).exists()]
    return [*outputs, *others, *([earlier.detector] if earlier and earlier.detector else [])]


def _earlier_run(folder: Path) -> RunResult | None:
    try:
        return read_run(folder)
    except InputError:
        return None


def _document(folder: Path) -> tuple[dict[str, Any], Places]:
    document = json.loads((folder / RESULTS).read_bytes())
    if document["version"] > VERSION:
        raise InputError(f"its format version is {document['version']}, which needs a newer levan")
    return document, Places(folder, document["folder"])


def _built(kind: Callable[..., Result], entry: dict[str, Any], **parsed: Any) -> Result:
    """A dataclass from its JSON fields, some of which have been parsed further."""
    return kind(**entry | parsed)


def _parsed_run(document: dict[str, Any], places: Places) -> RunResult:
    def example(entry: dict[str, Any]) -> Example:
        photo = _built(Photo, entry["photo"], path=places.path_of(entry["photo"]["path"]))
        instances = tuple(_built(Instance, each, box=as_box(each["box"])) for each in entry["instances"])
        boxes = {name: tuple(map(as_box, entry[name])) for name in ("false_alarms", "ignored")}
        return _built(Example, entry, photo=photo, instances=instances, **boxes)

    def verdict(entry: dict[str, Any] | None) -> Verdict | None:
        if entry is None:
            return None
        pictures = {name: tuple(map(example, entry[name])) for name in ("misses", "worst_false_alarms")}
        return _built(Verdict, entry, advice=tuple(entry["advice"]), **pictures)

    def phrase(entry: dict[str, Any]) -> PhraseResult:
        tallies = {name: entry[name] and Tally(**entry[name]) for name in ("thumbnails", "images")}
        pairs = {name: [tuple(pair) for pair in entry[name]] for name in ("similar", "skipped")}
        return _built(PhraseResult, entry, **tallies, **pairs)

    def superngram(entry: dict[str, Any]) -> SuperngramResult:
        return _built(SuperngramResult, entry, roots=[RootResult(**root) for root in entry["roots"]])

    model = detector_path(places.folder, document["concept"])
    return RunResult(
        document["concept"],
        document["features"],
        model if document["detector"] and model.is_file() else None,
        verdict(document["verdict"]),
        verdict(document["earlier_verdict"]),
        [phrase(entry) for entry in document["phrases"]],
        [superngram(entry) for entry in document["superngrams"]],
        [example(entry) for entry in document["examples"]],
        document["notice"],
        [example(entry) for entry in document["part_examples"]],
    )


def _read_version_1(folder: Path) -> RunResult:
    """Such a folder has no `run.json`: its detector names the concept, and its other files tell the rest."""
    phrases = [
        PhraseResult(name, entry["fate"], similar=[tuple(pair) for pair in entry["similar"]])
        for name, entry in json.loads((folder / GRAPH).read_bytes())["phrases"].items()
    ]
    newest_first = sorted(folder.glob("*.levan"), key=lambda path: -path.stat().st_mtime)
    concepts = {path: _learned_concept(path) for path in newest_first}
    model = next((path for path, name in concepts.items() if name and path == detector_path(folder, name)), None)
    if model is None:
        return RunResult("", phrases=phrases)
    return RunResult(concepts[model] or "", detector=model, phrases=phrases, examples=_examples_in_boxes(folder))


def _examples_in_boxes(folder: Path) -> list[Example]:
    if not (folder / BOXES).is_file():
        return []
    document, annotations = json.loads((folder / BOXES).read_bytes()), defaultdict(list)
    numbers: dict[str, int] = {}
    for annotation in document["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    examples = []
    for image in (each for each in document["images"] if each["id"] in annotations):
        phrase, instances = annotations[image["id"]][0].get("phrase", ""), []
        for annotation in annotations[image["id"]]:
            (x, y, width, height), across, down = annotation["bbox"], image["width"], image["height"]
            box = as_box([x / across, y / down, (x + width) / across, (y + height) / down])
            instances.append(Instance(box, annotation.get("score", 0.0), numbers.setdefault(phrase, len(numbers))))
        examples.append(Example(Photo(Places(folder).path_of(image["file_name"])), phrase, tuple(instances)))
    return examples


def _learned_concept(path: Path) -> str | None:
    """The label of a detector that was learned with no boxes; None for any other file."""
    try:
        model = read_models(path)[0]
    except InputError:
        return None
    return model.label if model.provenance.get("method") == METHOD else None
