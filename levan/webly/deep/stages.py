"""LEVAN's stages on deep features, as the pipeline calls them."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.appearance import Appearance
from levan.dpm.detection.interiors import mean_token
from levan.dpm.detection.masks import token_odds
from levan.dpm.model import Model
from levan.dpm.training.deep.fitting import fit_model, scene_weights
from levan.dpm.training.deep.scenes import DeepSettings, Scene
from levan.errors import InputError
from levan.features.deep.encoding import USUAL_SIDE, Encoding
from levan.features.deep.generic import generic_scenes
from levan.features.network import Network
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.runs.store import digest
from levan.webly.common.screening import UNREADABLE
from levan.webly.deep.background import hardest_and_others, unlike_all
from levan.webly.deep.locating import COSEGMENTED, Foreground, find_instances, learn_foreground
from levan.webly.deep.naming import with_variations
from levan.webly.deep.phrases import judge_phrase, phrase_similarity
from levan.webly.deep.regions import Likeness
from levan.webly.deep.splitting import Splitter
from levan.webly.deep.training import Seen, collage_scenes, mosaic_scenes, most_whole, photo_scenes, rescaled_scenes
from levan.webly.deep.views import Viewer, open_photo
from levan.webly.pruning import phrase_fault
from levan.webly.run.results import Example, Instance, as_box
from levan.webly.sources import Photo, digests
from levan.webly.stages import Context, Located, PhraseScore, Superngram, Trained

logger = logging.getLogger(__name__)

# The objects in search results are large. The photos of a single folder may be anything, and get the usual side.
SEARCH_RESULT_SIDE = 336
LEAST_A_PHRASE = 24  # photos
MOST_BACKGROUND = 500
# Of the given background, and beside those of the generic one, which shows the things that it lacks.
GIVEN_SCENES, GENERIC_SCENES = 150, 80
FOUND_SCENES, CHECKED_SCENES = 180, 400
SEARCH_RESULT_SCENES = 60  # that are learned as they are. More would teach that the concept is large and bright
COLLAGE_BACKGROUND = 200  # photos
CHECKED_SUMMARIES = 10  # how many photos a checked one counts as, in the scene prior
DETECTOR = DeepSettings(epochs=3)
USUAL_THRESHOLD = -0.2  # about what calibration gives, for runs that have no background to calibrate on
NOT_NEEDED, NOT_THE_CONCEPT = "more than needed", "not the concept"


class DeepStages:
    """All phrases share one foreground model and one detector. `train` builds on what `locate` has learned."""

    def __init__(self, context: Context) -> None:
        Network().load()
        self.context, self._settings, self._viewer = context, context.recipe.cosegmentation, Viewer(context.n_jobs)
        self._given = context.background[:MOST_BACKGROUND]
        self._foreground: Foreground
        self._side = USUAL_SIDE

    def judge(self, thumbnails: Sequence[Sequence[Photo]]) -> Iterator[PhraseScore]:
        def score(photos: Sequence[Photo]) -> PhraseScore:
            key = digest(Network().name, digests(photos))
            look = self.context.store.cached("phrases", key, lambda: judge_phrase(photos))
            fault = phrase_fault(len(look.tokens), look.precision)
            return PhraseScore(key, look.screening.reasons, look.precision, fault)

        return track(thread_map(score, thumbnails, self._viewer.threads), "Pruning phrases", len(thumbnails))

    def similarity(self, scores: Sequence[PhraseScore]) -> Floats:
        return phrase_similarity([self.context.store.load("phrases", score.key) for score in scores])

    def locate(self, superngrams: Sequence[Superngram], between: Floats) -> Located:
        """A component is a phrase."""
        examples = [
            Example(*pair) for each in superngrams for pair in zip(each.photos, each.phrase_of_photo, strict=True)
        ]
        phrases = sorted({example.phrase for example in examples})
        self._side = SEARCH_RESULT_SIDE if len(phrases) > 1 else USUAL_SIDE
        chosen = _in_turns(examples)[: max(self._settings.photos, LEAST_A_PHRASE * len(phrases))]
        steps = self._settings.without_people, self._settings.split
        key = digest(
            [Network().name, self.context.concept, self.context.seed, *steps],
            [digests(self._given), digests(each.photo for each in chosen), [each.phrase for each in chosen]],
        )
        self._foreground, rows = self.context.store.cached("instances", key, lambda: self._find(chosen))
        found = {
            example: replace(
                example,
                instances=tuple(Instance(as_box(row[:4]), float(row[4]), phrases.index(example.phrase)) for row in own),
                note="" if len(own) else NOT_THE_CONCEPT,
            )
            for example, own in zip(chosen, rows, strict=True)
        }
        why = "its photos show something else than those of the other phrases"
        dropped = dict.fromkeys(self._foreground.other_senses, ("another sense", why))
        for phrase in set(phrases) - dropped.keys() - {each.phrase for each in found.values() if each.instances}:
            dropped[phrase] = "pruned", "no object recurs in its photos"
        if count := self._foreground.suspects.sum():
            logger.info("Background photos left out, since they seem to show the concept: %d", count)
        kept = [found.get(each, replace(each, note=NOT_NEEDED)) for each in examples if each.phrase not in dropped]
        return Located(kept, dropped)

    def train(self, examples: Sequence[Example], background: Sequence[Example]) -> Trained:
        examples = _renumbered([self._if_readable(each) for each in examples])
        background = [self._if_readable(each) for each in background]
        corrected = [each for each in examples if each.is_checked or each.false_alarms]
        found = [each for each in examples if each.instances and not (each.is_checked or each.false_alarms)]
        checked = self._see(_in_turns(corrected)[:CHECKED_SCENES])
        model = self._fit(checked, self._see(most_whole(_in_turns(found))[:FOUND_SCENES]), background)

        shown, weights = [each for each in examples if each.instances], self._foreground.weights
        masks, tokens = zip(*thread_map(self._interiors, shown, self._viewer.threads), strict=True)
        appearance = with_variations(Appearance(token_weights=weights), np.array(tokens), [e.phrase for e in shown])
        by_photo = {example.photo: own for example, own in zip(shown, masks, strict=True)}
        return Trained(replace(model, appearance=appearance, threshold=USUAL_THRESHOLD), examples, masks=by_photo)

    def _find(self, examples: Sequence[Example]) -> tuple[Foreground, list[Floats]]:
        """The foreground model, and for each photo a row of a box and a score for each instance."""
        context, sample = self.context, self._see(examples[: max(COSEGMENTED, len(examples) // 3)])
        self._foreground = foreground = learn_foreground(
            [each.view.encoding for each in sample],
            [each.example.phrase for each in sample],
            context.concept,
            self._background,
            self._generic,
            self._settings,
            np.random.default_rng(context.seed),
        )
        if not len(foreground.known):
            return foreground, [np.zeros((0, 5))] * len(examples)
        likeness = Likeness(foreground.known)

        def with_instances(example: Example) -> Example:
            if example.phrase in foreground.other_senses:
                return example
            regions = find_instances(self._viewer.view(example.photo, self._side), foreground, likeness)
            return replace(example, instances=tuple(Instance(as_box(each.box), likeness(each)) for each in regions))

        found = [*track(thread_map(with_instances, examples, self._viewer.threads), "Finding instances", len(examples))]
        if self._settings.split and any(each.instances for each in found):
            found = self._split(found)
        return foreground, [np.reshape([[*i.box, i.score] for i in each.instances], (-1, 5)) for each in found]

    def _split(self, examples: Sequence[Example]) -> list[Example]:
        seen = self._see([each for each in examples if each.instances][:COSEGMENTED])
        largest = [(each.view.encoding, each.example.instances[0]) for each in seen]
        splitter = Splitter(largest, self._foreground.weights, np.random.default_rng(self.context.seed))

        def split(example: Example) -> Example:
            encoding = self._see_one(example).view.encoding
            pieces = (piece for whole in example.instances for piece in splitter.split(encoding, whole))
            return replace(example, instances=tuple(pieces))

        return [split(each) if each.instances else each for each in examples]

    @cached_property
    def _background(self) -> list[Encoding]:
        return [each.view.encoding for each in self._see([*map(Example, self._given)])]

    @cached_property
    def _generic(self) -> list[Encoding]:
        return generic_scenes()

    def _fit(self, checked: Sequence[Seen], found: Sequence[Seen], background: Sequence[Example]) -> Model:
        """From the photos, what is made of them, and the background. What a person has corrected is always used."""
        settings, weights = self._settings, self._foreground.weights
        seed, threads, seen = self.context.seed, self._viewer.threads, [*checked, *found]
        given, photos = self._clean_background(background)
        generic = unlike_all(list(compress(self._generic, ~self._foreground.generic_suspects)), given)
        canvases = self._see(photos[: settings.pixel_mosaics]) or seen
        rng = np.random.default_rng(seed)
        negatives = hardest_and_others(given, weights, GIVEN_SCENES, rng)
        negatives += hardest_and_others(generic, weights, max(GENERIC_SCENES, GIVEN_SCENES - len(given)), rng)
        corrected = [each for each in background if each.is_checked or each.false_alarms][:CHECKED_SCENES]
        scenes = [
            *photo_scenes([*checked, *found[: SEARCH_RESULT_SCENES if self._side == SEARCH_RESULT_SIDE else None]]),
            *rescaled_scenes([each.example for each in checked], self._viewer),
            *mosaic_scenes(seen, [*map(Scene, given or generic)], canvases, weights, settings, seed, threads),
            *collage_scenes(seen, photos[:COLLAGE_BACKGROUND], settings.collages, seed, threads),
            *map(Scene, negatives),
            *(each.scene for each in self._see(corrected)),
        ]
        detector = replace(DETECTOR, random_state=seed)
        scene = _scene_weights(seen, [*given, *generic]) if settings.scene_prior else None
        return fit_model(scenes, self.context.concept, detector, scene=scene, n_jobs=threads)

    def _clean_background(self, background: Sequence[Example]) -> tuple[list[Encoding], list[Example]]:
        """The given background, less what was corrected and what seems to show the concept."""
        untouched = {each.photo for each in background if not (each.is_checked or each.false_alarms)}
        is_clean = ~self._foreground.suspects & np.array([photo in untouched for photo in self._given], bool)
        return list(compress(self._background, is_clean)), [*map(Example, compress(self._given, is_clean))]

    def _if_readable(self, example: Example) -> Example:
        """The other photos have been screened, and one that a person boxed has not."""
        try:
            if example.is_checked or example.false_alarms:
                open_photo(example.photo)
        except InputError as error:
            logger.warning("skipped: %s", error)
            return Example(example.photo, example.phrase, note=UNREADABLE)
        return example

    def _interiors(self, example: Example) -> tuple[list[Bools], Floats]:
        """The masks of a photo's instances, and the mean token of the first."""
        seen, weights = self._see_one(example), self._foreground.weights
        encoding, box = seen.view.encoding, np.array(example.instances[0].box)
        return seen.masks(weights), mean_token(encoding, token_odds(encoding, weights), box)

    def _see(self, examples: Sequence[Example]) -> list[Seen]:
        seen = thread_map(self._see_one, examples, self._viewer.threads)
        return [*track(seen, "Looking at photos", len(examples))] if examples else []

    def _see_one(self, example: Example) -> Seen:
        """Background photos, and those that a person boxed, are like the ones that will be searched."""
        side = self._side if example.phrase and not example.is_checked else USUAL_SIDE
        return Seen(example, self._viewer.view(example.photo, side))


def _scene_weights(seen: Sequence[Seen], background: Sequence[Encoding]) -> Floats:
    """What tells from a photo's class token whether the concept is likely in it."""
    shown = [each for each in seen if each.example.instances]
    repeats = [CHECKED_SUMMARIES if each.example.is_checked else 1 for each in shown]
    positives = np.repeat([each.view.encoding.summary for each in shown], repeats, axis=0)
    summaries = np.array([*positives, *(each.summary for each in background)])
    return scene_weights(summaries, np.arange(len(summaries)) < len(positives))


def _in_turns(examples: Sequence[Example]) -> list[Example]:
    """A photo of each phrase in turn, so that any number from the start is a fair sample. The order is by content."""
    counts: Counter[str] = Counter()

    def turn(example: Example) -> int:
        counts[example.phrase] += 1
        return counts[example.phrase]

    return sorted(sorted(examples, key=lambda example: example.photo.digest), key=turn)


def _renumbered(examples: Sequence[Example]) -> list[Example]:
    """Each phrase that has instances is a component."""
    numbers = {phrase: n for n, phrase in enumerate(sorted({each.phrase for each in examples if each.instances}))}
    return [
        replace(each, instances=tuple(replace(i, component=numbers[each.phrase]) for i in each.instances))
        for each in examples
    ]
