"""Runs the stages in order over a run folder, and notes what became of every phrase, image and root."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from levan.errors import InputError
from levan.images.loading import load_image
from levan.parallel.cluster import active_cluster
from levan.parallel.threads import thread_count
from levan.parallel.workers import Failure, run_tasks
from levan.report.run import CandidateRow, PhraseRow, Query, SuperngramRow
from levan.runs.progress import track
from levan.runs.store import Store, digest
from levan.webly import tasks
from levan.webly.grouping import Grouping, group_phrases, phrase_graph
from levan.webly.merging import Pool, find_families
from levan.webly.pruning import MIN_THUMBNAILS, THUMBNAILS, make_backdrop
from levan.webly.recipe import Recipe
from levan.webly.screening import UNREADABLE
from levan.webly.sources import Gathered, Photo, Source
from levan.webly.training import Family

logger = logging.getLogger(__name__)

MAX_MEMBERS = 5  # of a superngram, whose full images are used
MAX_BACKGROUND = 1000


@dataclass
class Learned:
    """A trained family, with the photo and the phrase of each of its instances, and its superngrams."""

    family: Family
    photos: list[Photo]
    phrases: list[str]
    superngrams: list[Sequence[str]]


@dataclass
class _Group:
    """A superngram on its way through stages 3 to 6."""

    index: int
    row: SuperngramRow
    photos: list[Photo] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)  # of each photo
    answers: dict[str, Gathered] = field(default_factory=dict)


class Pipeline:
    """One run. Afterwards `phrases` and `superngrams` hold what its report tells."""

    def __init__(
        self, source: Source, background: Sequence[Photo], folder: Path, recipe: Recipe, seed: int, n_jobs: int | None
    ) -> None:
        self.source, self.store, self.recipe, self.seed, self.n_jobs = source, Store(folder), recipe, seed, n_jobs
        self.phrases = {name: PhraseRow(name) for name in source.phrases()}
        self.superngrams: list[SuperngramRow] = []
        self._unreadable: set[Path] = set()
        pool = [background[i] for i in np.random.default_rng(seed).permutation(len(background))[:MAX_BACKGROUND]]
        screening = tasks.gather(self.store, pool, seed, n_jobs).screening
        self._warn_of_unreadable(pool, screening.reasons)
        self.background = [pool[index] for index in screening.kept]
        if len(self.background) < MIN_THUMBNAILS:
            raise InputError(f"the background has {len(self.background)} usable images, and needs {MIN_THUMBNAILS}")

    def run(self, budget: int, images_per_phrase: int) -> list[Learned]:
        """All the stages, or as many as have something left to work on."""
        if not (verdicts := self.prune()):
            return []
        grouping = self.group(verdicts, budget)
        sound = self.discover(images_per_phrase)
        return self.finish(sound, grouping) if sound else []

    def prune(self) -> dict[str, tasks.Verdict]:
        """Stage 1: the phrases that are worth learning."""
        key = digest(tasks.contents(self.background), self.seed)
        self.store.cached("background", key, lambda: make_backdrop(self.background, self.seed, self.n_jobs))
        wanted = [name for name, row in self.phrases.items() if row.fate == "learned"]
        answers = self._ask(self.source.thumbnails, track(wanted, "Gathering thumbnails"), THUMBNAILS)
        work = [(answer.photos, key, self.seed) for answer in answers.values()]
        verdicts = {}
        for (name, answer), verdict in zip(
            answers.items(), self._each(tasks.judge, work, "Pruning phrases"), strict=True
        ):
            if self._succeeded(verdict, [name]):
                verdicts[name] = verdict
                self._warn_of_unreadable(answer.photos, verdict.screening.reasons)
                self.phrases[name].precision = verdict.precision
                self.phrases[name].thumbnails = _counted(answer, verdict.screening.reasons)
        kept = {name: verdict for name, verdict in verdicts.items() if not verdict.fault}
        if not kept and (best := max(verdicts, key=lambda name: verdicts[name].precision, default=None)):
            # Objects that are small or off centre fail this test and may still be learned. Stage 4 will tell.
            kept = {best: verdicts[best]} if verdicts[best].precision else {}
        for name in verdicts.keys() - kept.keys():
            self.phrases[name].fate, self.phrases[name].detail = "pruned", verdicts[name].fault
        logger.info("Phrases that pass pruning: %d of %d", len(kept), len(self.phrases))
        return kept

    def group(self, verdicts: dict[str, tasks.Verdict], budget: int) -> Grouping:
        """Stage 2: superngrams of the phrases that passed."""
        names, keys = list(verdicts), [verdict.key for verdict in verdicts.values()]

        def compute() -> Grouping:
            graph = phrase_graph(lambda index: self.store.load("phrases", keys[index]), len(keys), self.n_jobs)
            return group_phrases([verdict.precision for verdict in verdicts.values()], graph, budget)

        grouping = self.store.cached("graph", digest(keys, budget), compute)
        chosen = {index for members in grouping.superngrams for index in members}
        for index, name in enumerate(names):
            others = zip(grouping.neighbours[index], grouping.likeness[index].tolist(), strict=True)
            self.phrases[name].similar = [(names[other], likeness) for other, likeness in others]
            if index not in chosen:
                self.phrases[name].fate = "over the budget"
        self.superngrams = [SuperngramRow([names[index] for index in members]) for members in grouping.superngrams]
        logger.info("Superngrams: %d", len(self.superngrams))
        return grouping

    def discover(self, images_per_phrase: int) -> list[tuple[_Group, tasks.Superngram]]:
        """Stages 3 and 4: the superngrams that have a sound root."""
        groups = [_Group(index, row) for index, row in enumerate(self.superngrams)]
        for group in track(groups, "Gathering images"):
            members = sorted(group.row.phrases[:MAX_MEMBERS])
            for name in group.row.phrases[MAX_MEMBERS:]:
                self.phrases[name].fate, self.phrases[name].detail = "merged", f"into {group.row.phrases[0]}"
            # A superngram of many phrases gets three phrases' worth of images.
            group.answers = self._ask(
                self.source.images, members, -(-images_per_phrase * min(len(members), 3) // len(members))
            )
            group.photos = [photo for answer in group.answers.values() for photo in answer.photos]
            group.phrases = [name for name, answer in group.answers.items() for _ in answer.photos]

        ready, work, threads = [], [], self._threads_each(len(groups))
        shared = self.background[: tasks.VALIDATION_BACKGROUND], self.recipe.discovery, self.seed, threads
        collections = self._each(tasks.gather, [(g.photos, self.seed, threads) for g in groups], "Screening images")
        for group, collection in zip(groups, collections, strict=True):
            if group.answers and self._succeeded(collection, list(group.answers)):
                self._note_images(group, collection.screening.reasons, collection.held_out)
                ready.append(group)
                work.append((group.photos, collection, *shared))

        sound = []
        for group, found in zip(ready, self._each(tasks.discover, work, "Finding roots"), strict=True):
            if self._succeeded(found, list(group.answers)):
                group.photos, group.phrases = found.photos, [group.phrases[i] for i in found.collection.screening.kept]
                candidates = found.mixture.candidates
                group.row.candidates = [
                    CandidateRow(c.precision, c.n_training, c.n_validation, c.fault) for c in candidates
                ]
                if all(candidate.fault for candidate in candidates):
                    for name in group.answers:
                        self.phrases[name].fate, self.phrases[name].detail = "pruned", "all of its roots are noise"
                else:
                    sound.append((group, found))
        return sorted(sound, key=lambda pair: pair[0].phrases[0])

    def finish(self, sound: Sequence[tuple[_Group, tasks.Superngram]], grouping: Grouping) -> list[Learned]:
        """Stages 5 and 6: trained families. They take turns with all the threads, or get one of a cluster's."""
        indices = [group.index for group, _ in sound]
        families = find_families(grouping.between[np.ix_(indices, indices)], [len(found.photos) for _, found in sound])
        threads = self._threads_each(1)
        work = [
            ([sound[i][1] for i in members], self.background, self.recipe, self.seed, threads) for members in families
        ]
        learned = []
        for members, outcome in zip(families, self._each(tasks.finish, work, "Training families", 1), strict=True):
            groups = [sound[i][0] for i in members]
            if self._succeeded(outcome, [name for group in groups for name in group.answers]):
                _note_merges(groups, outcome[0])
                photos = [photo for group in groups for photo in group.photos]
                phrases = [name for group in groups for name in group.phrases]
                learned.append(Learned(outcome[1], photos, phrases, [group.row.phrases for group in groups]))
        return learned

    def _ask(self, query: Callable[[str, int], Gathered], names: Any, count: int) -> dict[str, Gathered]:
        answers = {name: query(name, count) for name in names}
        for name, answer in answers.items():
            if answer.refusal:
                self.phrases[name].fate, self.phrases[name].detail = "refused", f"{answer.refusal}; a rerun asks again"
        return {name: answer for name, answer in answers.items() if not answer.refusal}

    def _threads_each(self, n_tasks: int) -> int:
        """For tasks that run side by side. Few of them, as from a flat folder, share out the cores."""
        return 1 if active_cluster() else max(1, thread_count(self.n_jobs) // max(n_tasks, 1))

    def _each(
        self, task: Callable[..., Any], work: Sequence[tuple[Any, ...]], description: str, most: int = 10**6
    ) -> Iterator[Any]:
        workers = thread_count(self.n_jobs) if min(most, len(work)) > 1 else 1
        return track(run_tasks(task, ((self.store, *each) for each in work), workers), description, len(work))

    def _succeeded(self, outcome: object, names: Sequence[str]) -> bool:
        if isinstance(outcome, Failure):
            logger.warning("%s failed: %s", ", ".join(names), outcome.reason)
            for name in names:
                self.phrases[name].fate, self.phrases[name].detail = "failed", outcome.reason
        return not isinstance(outcome, Failure)

    def _warn_of_unreadable(self, photos: Sequence[Photo], reasons: Sequence[str]) -> None:
        for photo, reason in zip(photos, reasons, strict=True):
            if reason == UNREADABLE and photo.path not in self._unreadable:
                self._unreadable.add(photo.path)
                try:
                    load_image(photo.path)  # the saved screening does not hold the cause
                except InputError as error:
                    logger.warning("skipped: %s", error)

    def _note_images(self, group: _Group, reasons: Sequence[str], held_out: Any) -> None:
        self._warn_of_unreadable(group.photos, reasons)
        group.row.n_training, group.row.n_validation = int((~held_out).sum()), int(held_out.sum())
        for name, answer in group.answers.items():
            own = [reason for reason, phrase in zip(reasons, group.phrases, strict=True) if phrase == name]
            self.phrases[name].images = _counted(answer, own)
            self.phrases[name].skipped = [(p.path.name, why) for p, why in zip(answer.photos, own, strict=True) if why]


def _counted(answer: Gathered, reasons: Sequence[str]) -> Query:
    dropped = Counter({"failed": answer.failed, "duplicate": answer.duplicate, "over the limit": answer.unused})
    return Query(len(answer.photos) + dropped.total(), dropped + Counter(filter(None, reasons)))


def _note_merges(groups: Sequence[_Group], pool: Pool) -> None:
    rows = [(group.row.phrases[0], row) for group in groups for row in group.row.candidates]
    for index, (_, row) in enumerate(rows):
        row.fate = row.fate or ("vague" if index in pool.vague else "over the budget")
    for chosen, *others in pool.groups:
        rows[chosen][1].fate = "kept"
        for other in others:
            rows[other][1].fate, rows[other][1].detail = "merged", f"into a root of {rows[chosen][0]}"
