"""What a run found, as plain values. The report and the web page only read these.

Boxes are x1, y1, x2, y2 as fractions of the upright photo's width and height.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from levan.webly.sources import Photo

Box = tuple[float, float, float, float]
LEARNED, PART = "learned", "a part"


def as_box(corners: Iterable[float]) -> Box:
    x1, y1, x2, y2 = (round(float(corner), 6) for corner in corners)
    return x1, y1, x2, y2


@dataclass(frozen=True)
class Instance:
    """An object in a photo. `component` is -1 if it has none, and `is_mirrored` if it faces the other way."""

    box: Box
    score: float = 0.0
    component: int = -1
    is_mirrored: bool = False


@dataclass(frozen=True)
class Example:
    """A photo with the objects that were found in it, or that a person drew if it `is_checked`.

    `false_alarms` are boxes that a person marked as wrong. `ignored` ones, such as difficult objects, are neither
    positive nor negative. `note` says why a photo has no instance.
    """

    photo: Photo
    phrase: str = ""
    instances: tuple[Instance, ...] = ()
    is_checked: bool = False
    false_alarms: tuple[Box, ...] = ()
    note: str = ""
    ignored: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Tally:
    """How many things came in, and how many of them were dropped for each reason."""

    found: int
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        return self.found - sum(self.dropped.values())


@dataclass
class PhraseResult:
    """A phrase. `fate` is "learned" or a few words for why not, and `detail` says more."""

    name: str
    fate: str = LEARNED
    detail: str = ""
    precision: float | None = None
    thumbnails: Tally | None = None
    images: Tally | None = None
    similar: list[tuple[str, float]] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # file names, each with a reason


@dataclass(frozen=True)
class RootResult:
    """A root of a superngram's mixture. `fate` is "kept" or a few words for why not."""

    precision: float
    n_training: int
    n_validation: int
    fate: str
    detail: str = ""


@dataclass
class SuperngramResult:
    phrases: list[str]
    n_training: int = 0
    n_validation: int = 0
    roots: list[RootResult] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    """How the final detector does at its default threshold, on photos that it did not train on.

    Attributes
    ----------
    grade : "good", "fair", "poor", or "unknown" if there were too few photos to keep back
    score : from 0 to 1, the one figure that ranks detectors and gives the grade
    found, found_small : the share of the concept's photos in which it is found: as they are, and shrunk into a scene
    false_alarms : how many there are in each background photo, on average; None with no background
    steadiness : the median intersection over union of a photo's box with the one found when it is shrunk
    advice : what to try, a sentence each
    misses : the photos in which nothing was found, each with the best guess if there was one
    worst_false_alarms : background photos with one instance each, the most confident first
    """

    grade: str
    score: float = 0.0
    n_photos: int = 0
    n_background: int = 0
    found: float = 0.0
    found_small: float = 0.0
    false_alarms: float | None = None
    steadiness: float = 0.0
    advice: tuple[str, ...] = ()
    misses: tuple[Example, ...] = ()
    worst_false_alarms: tuple[Example, ...] = ()


@dataclass(frozen=True)
class ComponentResult:
    """One variation of the concept: its instances, best first, each with the example that holds it."""

    number: int
    instances: list[tuple[Example, Instance]]

    @property
    def sources(self) -> dict[str, int]:
        """How many instances each phrase gave, most first."""
        return dict(Counter(example.phrase for example, _ in self.instances).most_common())

    @property
    def phrase(self) -> str:
        return next(iter(self.sources))


@dataclass(frozen=True)
class RunResult:
    """A whole run. `detector` is the model's file, and is None if nothing was learned.

    A run folder of format version 1 has no verdict and no superngrams, and its components are its phrases.
    """

    concept: str
    features: str = "hog"
    detector: Path | None = None
    verdict: Verdict | None = None
    earlier_verdict: Verdict | None = None  # of the detector that this one replaced
    phrases: list[PhraseResult] = field(default_factory=list)
    superngrams: list[SuperngramResult] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    notice: str = ""
    part_examples: list[Example] = field(default_factory=list)  # of the phrases that show a part

    @property
    def components(self) -> list[ComponentResult]:
        members: dict[int, list[tuple[Example, Instance]]] = {}
        for example in self.examples:
            for instance in example.instances:
                members.setdefault(instance.component, []).append((example, instance))
        return [ComponentResult(number, _best_first(members[number])) for number in sorted(members)]

    @property
    def parts(self) -> list[ComponentResult]:
        """The instances of each phrase that shows a part."""
        members: dict[str, list[tuple[Example, Instance]]] = {}
        for example in self.part_examples:
            members.setdefault(example.phrase, []).extend((example, instance) for instance in example.instances)
        return [ComponentResult(number, _best_first(pairs)) for number, pairs in enumerate(members.values())]


def _best_first(pairs: list[tuple[Example, Instance]]) -> list[tuple[Example, Instance]]:
    return sorted(pairs, key=lambda pair: -pair[1].score)
