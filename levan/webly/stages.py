"""What the pipeline asks of one kind of features: the four steps of LEVAN that look at pictures.

The pipeline does the rest for both kinds: it gathers and screens the photos, groups the phrases, keeps some photos
back, applies the corrections, calibrates the confidences and gives the verdict. Boxes here are fractions of a photo's
width and height, since every step may use the photo at another size.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from levan.arrays import Bools, Floats
from levan.dpm.model import Model
from levan.parallel.cluster import active_cluster
from levan.parallel.threads import thread_count
from levan.parallel.workers import Failure, run_tasks, worker_count
from levan.runs.progress import track
from levan.runs.store import Store
from levan.webly.recipe import Recipe
from levan.webly.run.results import Example, RootResult
from levan.webly.sources import Photo

Result = TypeVar("Result")

MASK_SIDE = 80  # pixels, of an instance's mask


@dataclass(frozen=True)
class Context:
    """What every step of one run shares. The background is screened, and lacks the photos kept for the verdict."""

    concept: str
    store: Store
    background: Sequence[Photo]
    recipe: Recipe
    seed: int
    n_jobs: int | None

    def run_each(
        self, task: Callable[..., Result], work: Sequence[tuple[Any, ...]], description: str, in_turn: bool = False
    ) -> Iterator[Result | Failure]:
        """`task(store, *arguments)` for each of `work`: in worker processes, `in_turn` here, or on a cluster."""
        workers = 1 if in_turn else self.n_jobs
        return track(run_tasks(task, [(self.store, *each) for each in work], workers), description, len(work))

    def threads_each(self, n_tasks: int) -> int:
        """For tasks that run side by side. Few of them, as from a flat folder, share out the cores."""
        n_workers = max(1, min(n_tasks, worker_count(self.n_jobs)))
        return 1 if active_cluster() else max(1, thread_count(self.n_jobs) // n_workers)


@dataclass(frozen=True)
class PhraseScore:
    """How recognisable a phrase's thumbnails are.

    Attributes
    ----------
    key : names all that the score depends on, the features included
    reasons : for each thumbnail, why it was dropped; empty if it was kept
    precision : average precision on held-out thumbnails, where chance is 5%
    fault : why the phrase is to be pruned; empty if it is not
    """

    key: str
    reasons: Sequence[str]
    precision: float
    fault: str


@dataclass(frozen=True, eq=False)
class Superngram:
    """Phrases that look alike, and their screened photos. A random quarter of those is marked for validation."""

    phrases: Sequence[str]
    photos: Sequence[Photo]
    phrase_of_photo: Sequence[str]
    is_validation: Bools


@dataclass(frozen=True)
class Located:
    """The instances of the concept in the photos.

    Attributes
    ----------
    examples : the photos of the phrases that go on. One with no instance may give the reason in its `note`
    dropped : for each phrase that does not go on, its outcome in a few words, and the reason
    roots : by the index of a superngram, what became of the clusters that it started with
    """

    examples: Sequence[Example]
    dropped: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    roots: Mapping[int, Sequence[RootResult]] = field(default_factory=dict)


@dataclass(frozen=True)
class Trained:
    """A model, and the examples with the instances that it learned from.

    An instance's `component` is now a number from 0 with no gaps. `templates` has a root filter to draw for each, if
    the features have such a picture. The model keeps its own calibration only if too few photos can be kept back.
    `masks` has one for each instance of a photo, which covers its box.
    """

    model: Model
    examples: Sequence[Example]
    templates: Sequence[Floats] = ()
    dropped: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    masks: Mapping[Photo, Sequence[Bools]] = field(default_factory=dict)


class Stages(Protocol):
    """Made from a Context. Each step saves its work in the context's store, under keys that name the features."""

    def judge(self, thumbnails: Sequence[Sequence[Photo]]) -> Iterable[PhraseScore | Failure]:
        """Stage 1: a score for each phrase in turn."""

    def similarity(self, scores: Sequence[PhraseScore]) -> Floats:
        """Stage 2: from 0 to 1, how alike each two of these phrases look. `grouping.MERGE_AT` makes them one."""

    def locate(self, superngrams: Sequence[Superngram], between: Floats) -> Located:
        """Stages 4 and 5. `between` is the similarity of each two superngrams."""

    def train(self, examples: Sequence[Example], background: Sequence[Example]) -> Trained:
        """Stage 6, on corrected examples. A correction of photos or boxes repeats this step alone.

        The boxes of a checked example are a person's: they are all of its objects, and are never moved or left out.
        Their component is -1 if they match no instance that was located. Both lists may hold false alarms.
        """
