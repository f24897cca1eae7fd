"""Takes a source's phrases through the stages, and notes what became of every phrase, image and root."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.dpm.model import Model
from levan.errors import InputError, LevanError, StoreError
from levan.images.identity import photo_ids
from levan.images.loading import load_image
from levan.parallel.workers import Failure
from levan.runs.progress import track
from levan.runs.store import Store, digest
from levan.webly.collecting import MIN_IMAGES, Collection, collect
from levan.webly.common.screening import UNREADABLE
from levan.webly.grouping import Grouping, group_phrases
from levan.webly.pruning import MIN_THUMBNAILS, THUMBNAILS
from levan.webly.run.correcting import PhotoSets, apply_corrections
from levan.webly.run.corrections import DROP_PHOTO, Correction
from levan.webly.run.parts import MAX_PARTS, find_part_phrases, learn_part
from levan.webly.run.results import LEARNED, PART, Example, PhraseResult, SuperngramResult, Tally, Verdict
from levan.webly.run.trials import run_trials
from levan.webly.run.verdict import calibrated, give_verdict
from levan.webly.sources import Gathered, Photo, Source, digests
from levan.webly.stages import Context, PhraseScore, Stages, Superngram, Trained

logger = logging.getLogger(__name__)

# In the order in which they build on each other.
STAGE_VERSIONS = {
    "images": 1,
    "background": 1,
    "phrases": 1,
    "part-phrases": 1,
    "graph": 1,
    "roots": 1,
    "pools": 1,
    "instances": 2,
    "parts": 5,
    "trials": 1,
}
MAX_MEMBERS = 5  # of a superngram, whose full images are used
MAX_BACKGROUND = 1000
# Kept back from every stage, for the verdict and the confidences.
KEPT_BACK_SHARE, MOST_KEPT_BACK = 1 / 8, 48  # of each superngram
KEPT_BACK_BACKGROUND_SHARE, MOST_KEPT_BACK_BACKGROUND = 1 / 5, 100


@dataclass(frozen=True)
class Outcome:
    """The calibrated model, the photos that it learned from, and its verdict, and the models of named parts."""

    model: Model
    examples: Sequence[Example]
    n_background: int
    templates: Sequence[Floats]
    masks: Mapping[Photo, Sequence[Bools]]
    verdict: Verdict
    parts: Sequence[Trained] = ()


class Pipeline:
    """One run. Afterwards `phrases` and `superngrams` tell what became of each."""

    def __init__(self, source: Source, context: Context, make_stages: Callable[[Context], Stages]) -> None:
        self.source, self._make_stages = source, make_stages
        self._thumbnails: dict[str, Sequence[Photo]] = {}
        self.phrases = {name: PhraseResult(name) for name in source.phrases()}
        self.superngrams: list[SuperngramResult] = []
        self._unreadable: set[Path] = set()
        self._kept_back: list[Example] = []
        background = self._screen_background(context)
        spare = min(int(KEPT_BACK_BACKGROUND_SHARE * len(background)), len(background) - MIN_THUMBNAILS)
        n_kept_back = int(np.clip(spare, 0, MOST_KEPT_BACK_BACKGROUND))
        self._kept_back_background = background[:n_kept_back]
        self.context = replace(context, background=background[n_kept_back:])
        self.stages = make_stages(self.context)

    def run(self, budget: int, images_per_phrase: int, corrections: Sequence[Correction] = ()) -> Outcome | None:
        """All the stages, or as many as have something left to work on."""
        if not (scores := self.prune()):
            return None
        part_phrases = self.set_parts_aside(scores)
        grouping = self.group({name: score for name, score in scores.items() if name not in part_phrases}, budget)
        superngrams = self.collect(images_per_phrase)
        examples = self.locate(superngrams, grouping) if superngrams else []
        if not any(example.instances for example in examples):
            return None
        outcome = self.train(examples, corrections)
        return replace(outcome, parts=self.learn_parts(part_phrases[:MAX_PARTS], images_per_phrase, corrections))

    def drop(self, names: Iterable[str], fate: str, detail: str = "") -> None:
        """Notes that these phrases go no further."""
        for name in names:
            self.phrases[name].fate, self.phrases[name].detail = fate, detail
            if fate == "failed":
                logger.warning("%s failed: %s", name, detail)

    def prune(self) -> dict[str, PhraseScore]:
        """Stage 1: the phrases that are worth learning."""
        wanted = [name for name, phrase in self.phrases.items() if phrase.fate == LEARNED]
        answers = self._ask(self.source.thumbnails, track(wanted, "Gathering thumbnails"), THUMBNAILS)
        scores = {}
        for name, score in zip(answers, self.stages.judge([each.photos for each in answers.values()]), strict=True):
            if isinstance(score, Failure):
                self.drop([name], "failed", score.reason)
                continue
            scores[name], self._thumbnails[name] = score, answers[name].photos
            self._warn_of_unreadable(answers[name].photos, score.reasons)
            self.phrases[name].precision = score.precision
            self.phrases[name].thumbnails = _tally(answers[name], score.reasons)
        kept = {name: score for name, score in scores.items() if not score.fault}
        if not kept and (best := max(scores, key=lambda name: scores[name].precision, default=None)):
            # Objects that are small or off centre fail this test and may still be learned. Stage 4 will tell.
            kept = {best: scores[best]} if scores[best].precision else {}
        for name in scores.keys() - kept.keys():
            self.drop([name], "pruned", scores[name].fault)
        logger.info("Phrases that pass pruning: %d of %d", len(kept), len(self.phrases))
        return kept

    def set_parts_aside(self, scores: Mapping[str, PhraseScore]) -> list[str]:
        """The phrases that show a part of the concept, most recognisable first. They stay out of the whole's model."""
        parts = find_part_phrases({name: self._thumbnails[name] for name in scores}, self.context)
        parts = sorted(parts, key=lambda name: -scores[name].precision) if len(parts) < len(scores) else []
        self.drop(parts[:MAX_PARTS], PART, f"reported within each {self.context.concept}")
        self.drop(parts[MAX_PARTS:], "over the budget", f"a part, of which {MAX_PARTS} are learned")
        return parts

    def group(self, scores: Mapping[str, PhraseScore], budget: int) -> Grouping:
        """Stage 2: superngrams of the phrases that passed."""
        names, passed = list(scores), list(scores.values())
        grouping = self.context.store.cached(
            "graph",
            digest([score.key for score in passed], budget),
            lambda: group_phrases([score.precision for score in passed], self.stages.similarity(passed), budget),
        )
        for name, neighbours, likeness in zip(names, grouping.neighbours, grouping.likeness, strict=True):
            self.phrases[name].similar = list(zip([names[i] for i in neighbours], likeness.tolist(), strict=True))
        self.superngrams = [SuperngramResult([names[index] for index in members]) for members in grouping.superngrams]
        self.drop(set(names).difference(*(each.phrases for each in self.superngrams)), "over the budget")
        logger.info("Superngrams: %d", len(self.superngrams))
        return grouping

    def collect(self, images_per_phrase: int) -> dict[int, Superngram]:
        """Stage 3: by index, the superngrams whose full images could be had, less those kept back."""
        answers = [self._full_images(each, images_per_phrase) for each in track(self.superngrams, "Gathering images")]
        threads = self.context.threads_each(len(answers))
        photos = [[photo for gathered in each.values() for photo in gathered.photos] for each in answers]
        work = [(each, self.context.seed, threads) for each in photos]
        collected = {}
        for index, collection in enumerate(self.context.run_each(_collect, work, "Screening images")):
            if isinstance(collection, Failure):
                self.drop(answers[index], "failed", collection.reason)
            elif answers[index]:
                collected[index] = superngram = self._superngram(self.superngrams[index], answers[index], collection)
                self.superngrams[index].n_validation = int(superngram.is_validation.sum())
                self.superngrams[index].n_training = int((~superngram.is_validation).sum())
        return collected

    def locate(self, superngrams: Mapping[int, Superngram], grouping: Grouping) -> Sequence[Example]:
        """Stages 4 and 5: the instances in the photos."""
        indices = list(superngrams)
        located = self.stages.locate(list(superngrams.values()), grouping.between[np.ix_(indices, indices)])
        for position, roots in located.roots.items():
            self.superngrams[indices[position]].roots = list(roots)
        self._note_dropped(located.dropped)
        return located.examples

    def train(self, examples: Sequence[Example], corrections: Sequence[Correction]) -> Outcome:
        """Stage 6 on the corrected examples, and then the trials on the photos that were kept back."""
        background = [Example(photo) for photo in self.context.background]
        photos = PhotoSets(examples, background, self._kept_back, [*map(Example, self._kept_back_background)])
        photos = apply_corrections(photos, corrections, self.context.concept)
        if not any(example.instances for example in photos.examples):
            raise InputError("the corrections leave no instance to learn from; undo some with `levan correct --undo`")
        emptied = _phrases_with_instances(examples) - _phrases_with_instances(photos.examples)
        self.drop(emptied, "excluded", "corrections dropped all of its instances")
        trained = self.stages.train(photos.examples, photos.background)
        self._note_dropped(trained.dropped)
        kept_back = [each for each in photos.kept_back if self.phrases[each.phrase].fate == LEARNED]
        trials = run_trials(trained.model, kept_back, photos.kept_back_background, self.context)
        trained_on = [example.photo for example in (*trained.examples, *photos.background)]
        model = replace(calibrated(trained.model, trials), training_photos=self._photo_ids(trained_on))
        verdict = give_verdict(model, trials)
        return Outcome(model, trained.examples, len(photos.background), trained.templates, trained.masks, verdict)

    def learn_parts(self, names: Sequence[str], count: int, corrections: Sequence[Correction]) -> list[Trained]:
        """Stages 3 to 6 for each of these phrases alone."""
        context, parts = self.context, []
        dropped_photos = {each.digests[0] for each in corrections if each.kind == DROP_PHOTO}
        for name, answer in self._ask(self.source.images, names, count).items():
            collection = _collect(context.store, answer.photos, context.seed, context.n_jobs)
            superngram = self._superngram(SuperngramResult([name]), {name: answer}, collection)
            try:
                parts.append(learn_part(superngram, dropped_photos, context, self._make_stages))
            except StoreError:
                raise
            except LevanError as error:
                self.drop([name], "pruned", f"a part, but {error}")
        return parts

    def _photo_ids(self, photos: Sequence[Photo]) -> Ints:
        paths = [photo.path for photo in photos]
        return self.context.store.cached("ids", digest(digests(photos)), lambda: photo_ids(paths, self.context.n_jobs))

    def _screen_background(self, context: Context) -> list[Photo]:
        """The usable background photos, in a random order."""
        order = np.random.default_rng(context.seed).permutation(len(context.background))[:MAX_BACKGROUND]
        photos = [context.background[index] for index in order]
        if not photos:
            return []
        screening = _collect(context.store, photos, context.seed, context.n_jobs).screening
        self._warn_of_unreadable(photos, screening.reasons)
        if len(screening.kept) < MIN_THUMBNAILS:
            raise InputError(f"the background has {len(screening.kept)} usable images, and needs {MIN_THUMBNAILS}")
        return [photos[index] for index in screening.kept]

    def _full_images(self, superngram: SuperngramResult, images_per_phrase: int) -> dict[str, Gathered]:
        members = sorted(superngram.phrases[:MAX_MEMBERS])
        self.drop(superngram.phrases[MAX_MEMBERS:], "merged", f"into {superngram.phrases[0]}")
        total = images_per_phrase * min(len(members), 3)  # many phrases share three phrases' worth of images
        return self._ask(self.source.images, members, -(-total // len(members)))

    def _superngram(self, row: SuperngramResult, answers: Mapping[str, Gathered], collection: Collection) -> Superngram:
        """Notes what screening dropped, and keeps some of the rest back."""
        gathered = [Example(photo, name) for name, answer in answers.items() for photo in answer.photos]
        remaining_reasons = iter(collection.screening.reasons)
        for name, answer in answers.items():
            reasons = [next(remaining_reasons) for _ in answer.photos]
            self._warn_of_unreadable(answer.photos, reasons)
            self.phrases[name].images = _tally(answer, reasons)
            pairs = zip(answer.photos, reasons, strict=True)
            self.phrases[name].skipped = [(photo.path.name, reason) for photo, reason in pairs if reason]

        usable = [gathered[index] for index in collection.screening.kept]
        spare = min(int(KEPT_BACK_SHARE * len(usable)), len(usable) - MIN_IMAGES, MOST_KEPT_BACK)
        is_kept_back = np.random.default_rng([self.context.seed, 1]).permutation(len(usable)) < spare
        self._kept_back += [usable[index] for index in np.flatnonzero(is_kept_back)]
        used = [usable[index] for index in np.flatnonzero(~is_kept_back)]
        return Superngram(
            [name for name in row.phrases if name in answers],
            [each.photo for each in used],
            [each.phrase for each in used],
            collection.held_out[~is_kept_back],
        )

    def _ask(self, query: Callable[[str, int], Gathered], names: Iterable[str], count: int) -> dict[str, Gathered]:
        answers = {name: query(name, count) for name in names}
        for name, answer in answers.items():
            if answer.refusal:
                self.drop([name], "refused", f"{answer.refusal}; a rerun asks again")
        return {name: answer for name, answer in answers.items() if not answer.refusal}

    def _note_dropped(self, dropped: Mapping[str, tuple[str, str]]) -> None:
        for name, (fate, detail) in dropped.items():
            self.drop([name], fate, detail)

    def _warn_of_unreadable(self, photos: Sequence[Photo], reasons: Sequence[str]) -> None:
        for photo, reason in zip(photos, reasons, strict=True):
            if reason == UNREADABLE and photo.path not in self._unreadable:
                self._unreadable.add(photo.path)
                try:
                    load_image(photo.path)  # the saved screening does not hold the cause
                except InputError as error:
                    logger.warning("skipped: %s", error)


def _collect(store: Store, photos: Sequence[Photo], seed: int, n_jobs: int | None) -> Collection:
    return store.cached("images", digest(digests(photos), seed), lambda: collect(photos, seed, n_jobs))


def _phrases_with_instances(examples: Iterable[Example]) -> set[str]:
    return {example.phrase for example in examples if example.instances}


def _tally(answer: Gathered, reasons: Sequence[str]) -> Tally:
    dropped = Counter({"failed": answer.failed, "duplicate": answer.duplicate, "over the limit": answer.unused})
    return Tally(len(answer.photos) + dropped.total(), dict(dropped + Counter(filter(None, reasons))))
