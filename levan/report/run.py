"""The report of a learning run: one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from levan.errors import InputError
from levan.images.drawing import draw_boxes
from levan.images.loading import load_image
from levan.report.pages import picture_address, render
from levan.report.templates import filter_picture

if TYPE_CHECKING:
    from levan.dpm.model import Component

_SIDE = 200  # pixels, of a picture


@dataclass
class Query:
    """What became of the results of one query. `dropped` counts them by reason."""

    found: int
    dropped: Mapping[str, int]

    @property
    def kept(self) -> int:
        return self.found - sum(self.dropped.values())


@dataclass
class PhraseRow:
    """A phrase. `fate` is "learned" or a few words for why not, and `detail` says more."""

    name: str
    fate: str = "learned"
    detail: str = ""
    precision: float | None = None
    thumbnails: Query | None = None
    images: Query | None = None
    similar: Sequence[tuple[str, float]] = ()
    skipped: list[tuple[str, str]] = field(default_factory=list)  # file names, each with a reason


@dataclass
class CandidateRow:
    """A root of a superngram's mixture. `fate` is "kept" or a few words for why not."""

    precision: float
    n_training: int
    n_validation: int
    fate: str
    detail: str = ""


@dataclass
class SuperngramRow:
    phrases: Sequence[str]
    n_training: int = 0
    n_validation: int = 0
    candidates: Sequence[CandidateRow] = ()


@dataclass
class Instance:
    """A training image, the box found in it as fractions of its size, and its credit."""

    path: Path
    box: Sequence[float]
    score: float
    phrase: str
    page: str = ""
    author: str = ""
    licence: str = ""


@dataclass
class ComponentCard:
    """A component, its place in the detector, how many instances each phrase gave it, and the best of them."""

    component: "Component"
    index: int
    sources: Mapping[str, int]
    instances: Sequence[Instance]


def write_report(
    path: Path,
    concept: str,
    phrases: Sequence[PhraseRow],
    superngrams: Sequence[SuperngramRow],
    cards: Sequence[ComponentCard],
    notice: str = "",
    overwrite: bool = False,
) -> None:
    """Writes the page: the funnel, the components beside their best instances, the superngrams and every phrase."""
    candidates = [candidate for superngram in superngrams for candidate in superngram.candidates]
    funnel = {
        "Phrases": _tally([Query(1, {} if row.fate == "learned" else {row.fate: 1}) for row in phrases]),
        "Thumbnails": _tally([row.thumbnails for row in phrases if row.thumbnails]),
        "Full images": _tally([row.images for row in phrases if row.images]),
        "Roots": _tally([Query(1, {} if row.fate == "kept" else {row.fate: 1}) for row in candidates]),
    }
    values = {"concept": concept, "phrases": phrases, "superngrams": superngrams, "cards": cards, "notice": notice}
    render("run.html", path, {"template": _template, "picture": _picture}, overwrite=overwrite, funnel=funnel, **values)


def _tally(queries: Sequence[Query]) -> Query:
    reasons = dict.fromkeys(reason for query in queries for reason, count in query.dropped.items() if count)
    dropped = {reason: sum(query.dropped.get(reason, 0) for query in queries) for reason in reasons}
    return Query(sum(query.found for query in queries), dropped)


def _template(component: "Component") -> str:
    return picture_address(filter_picture(component.root, max(7, _SIDE // max(component.root.shape[:2]))))


def _picture(instance: Instance) -> str:
    try:
        pixels = load_image(instance.path, _SIDE)
    except InputError:  # the file went away during the run
        return picture_address(Image.new("L", (_SIDE, _SIDE), "grey"))
    size = pixels.shape[1::-1] * 2
    return picture_address(
        draw_boxes(pixels, [edge * side for edge, side in zip(instance.box, size, strict=True)], [""])
    )
