"""LEVAN's stages on HOG, as the pipeline calls them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from levan.arrays import Floats
from levan.dpm.model import Component
from levan.errors import LevanError
from levan.features.hog import HOG
from levan.parallel.workers import Failure
from levan.runs.store import digest
from levan.webly.grouping import phrase_graph
from levan.webly.hog import tasks
from levan.webly.hog.alignment import Instances
from levan.webly.hog.examples import ClusterSet
from levan.webly.hog.shapes import with_shapes
from levan.webly.merging import MergedRoots, cluster_phrases
from levan.webly.mixture import Mixture
from levan.webly.pruning import background_features
from levan.webly.run.results import Example, Instance, RootResult, as_box
from levan.webly.sources import Photo, digests
from levan.webly.stages import Context, Located, PhraseScore, Superngram, Trained
from levan.webly.training import final_model

VALIDATION_BACKGROUND = 150  # photos
LIKELY_RIGHT = 0.75  # the share of a component's instances that one phrase must give, to lend the component its name


class HogStages:
    """Phrases run side by side in worker processes. Phrase clusters take turns with all the threads."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._validation: set[Photo] = set()
        self._cluster_of_component: list[int] = []

    def judge(self, thumbnails: Sequence[Sequence[Photo]]) -> Iterator[PhraseScore | Failure]:
        context = self.context
        key = digest(HOG, digests(context.background), context.seed)
        context.store.cached(
            "background", key, lambda: background_features(context.background, context.seed, context.n_jobs)
        )
        return context.run_each(tasks.judge, [(photos, key, context.seed) for photos in thumbnails], "Pruning phrases")

    def similarity(self, scores: Sequence[PhraseScore]) -> Floats:
        store = self.context.store
        return phrase_graph(lambda index: store.load("phrases", scores[index].key), len(scores), self.context.n_jobs)

    def locate(self, superngrams: Sequence[Superngram], between: Floats) -> Located:
        dropped: dict[str, tuple[str, str]] = {}
        roots: dict[int, list[RootResult]] = {}
        mixtures: dict[int, Mixture] = {}
        for index, mixture in enumerate(self._find_roots(superngrams)):
            if isinstance(mixture, Failure):
                dropped |= dict.fromkeys(superngrams[index].phrases, ("failed", mixture.reason))
                continue
            roots[index] = [RootResult(c.precision, c.n_training, c.n_validation, c.fault) for c in mixture.candidates]
            if all(candidate.fault for candidate in mixture.candidates):
                dropped |= dict.fromkeys(superngrams[index].phrases, ("pruned", "all of its roots are noise"))
            else:
                mixtures[index] = mixture

        examples: list[Example] = []
        for members, merged in self._merge_roots(superngrams, mixtures, between):
            if isinstance(merged, Failure):
                dropped |= {name: ("failed", merged.reason) for index in members for name in superngrams[index].phrases}
                continue
            _note_merges(merged, [(superngrams[index].phrases[0], roots[index]) for index in members])
            examples += self._examples([superngrams[index] for index in members], merged.instances)
        return Located(examples, dropped, roots)

    def train(self, examples: Sequence[Example], background: Sequence[Example]) -> Trained:
        context = self.context
        clusters = self._cluster_sets(examples, background)
        work = [(cluster, context.recipe.training, context.seed, context.threads_each(1)) for cluster in clusters]
        components: list[Component] = []
        salient_components: list[Component] = []
        instances: dict[Photo, list[Instance]] = defaultdict(list)
        dropped: dict[str, tuple[str, str]] = {}
        outcomes = context.run_each(tasks.train, work, "Training phrase clusters", in_turn=True)
        for cluster, trained in zip(clusters, outcomes, strict=True):
            if isinstance(trained, Failure):
                phrases = {example.phrase for example, _ in cluster.rows if not example.is_checked}
                dropped |= dict.fromkeys(phrases, ("failed", trained.reason))
                reason = trained.reason
                continue
            first = len(components)
            for (example, given), found in zip(cluster.rows, _as_instances(trained.instances, first), strict=True):
                if example.is_checked:  # its box stays as it was drawn, even if no window fits it
                    found = replace(found, box=given.box) if found else Instance(given.box, component=first)
                if found:
                    instances[example.photo].append(found)
            phrase_of_row = [example.phrase for example, _ in cluster.rows]
            for owner, component in enumerate(trained.components):
                components.append(_named(component, [phrase_of_row[row] for row in trained.instances.best_of(owner)]))
            salient_components += [_named(component, phrase_of_row) for component in trained.salient_components]
        if not components:
            raise LevanError(f"nothing was learned: {reason}")
        final = [_with_instances(example, instances[example.photo]) for example in examples]
        model = final_model([*components, *salient_components], context.recipe.training.size_prior)
        return with_shapes(Trained(model, final, [component.root for component in components], dropped), context.n_jobs)

    def _find_roots(self, superngrams: Sequence[Superngram]) -> Iterator[Mixture | Failure]:
        context = self.context
        threads = context.threads_each(len(superngrams))
        shared = context.background[:VALIDATION_BACKGROUND], context.recipe.discovery, context.seed, threads
        work = [(each.photos, each.is_validation, *shared) for each in superngrams]
        return context.run_each(tasks.find_roots, work, "Finding roots")

    def _merge_roots(
        self, superngrams: Sequence[Superngram], mixtures: dict[int, Mixture], between: Floats
    ) -> list[tuple[list[int], MergedRoots | Failure]]:
        """Each phrase cluster, as the indices of its superngrams, and its merged roots."""
        if not mixtures:
            return []
        context = self.context
        # An order that no other phrase affects, so that leaving one out changes no other cluster's key.
        order = sorted(mixtures, key=lambda index: superngrams[index].phrase_of_photo[0])
        sizes = [len(superngrams[index].photos) for index in order]
        clusters = [[order[i] for i in members] for members in cluster_phrases(between[np.ix_(order, order)], sizes)]
        work = [
            (
                [photo for index in members for photo in superngrams[index].photos],
                np.concatenate([superngrams[index].is_validation for index in members]),
                [mixtures[index] for index in members],
                *(context.recipe.pooling, context.seed, context.threads_each(1)),
            )
            for members in clusters
        ]
        return list(zip(clusters, context.run_each(tasks.merge, work, "Merging roots", in_turn=True), strict=True))

    def _examples(self, members: Sequence[Superngram], found: Instances) -> list[Example]:
        """The photos of one phrase cluster, whose components get the next free numbers."""
        first, cluster = len(self._cluster_of_component), len(set(self._cluster_of_component))
        self._cluster_of_component += [cluster] * (int(found.owners.max()) + 1)
        self._validation |= {photo for each in members for photo in compress(each.photos, each.is_validation)}
        pairs = [pair for each in members for pair in zip(each.photos, each.phrase_of_photo, strict=True)]
        return [
            Example(photo, phrase, (instance,)) if instance else Example(photo, phrase, note="no root fits it")
            for (photo, phrase), instance in zip(pairs, _as_instances(found, first), strict=True)
        ]

    def _cluster_sets(self, examples: Sequence[Example], background: Sequence[Example]) -> list[ClusterSet]:
        """The instances by phrase cluster. A drawn box that has no component goes to the largest."""
        rows: dict[int, list[tuple[Example, Instance]]] = defaultdict(list)
        pairs = [(example, instance) for example in examples for instance in example.instances]
        for example, instance in pairs:
            if instance.component >= 0:
                cluster = self._cluster_of_component[instance.component]
                first = self._cluster_of_component.index(cluster)
                rows[cluster].append((example, replace(instance, component=instance.component - first)))
        largest = max(rows, key=lambda cluster: len(rows[cluster]), default=0)
        rows[largest] += [(example, instance) for example, instance in pairs if instance.component < 0]
        corrected = [example for example in examples if example.is_checked or example.false_alarms]

        def is_validation(example: Example) -> bool:
            return example.photo in self._validation and not example.is_checked

        return [
            ClusterSet(members, np.array([is_validation(example) for example, _ in members]), background, corrected)
            for _, members in sorted(rows.items())
        ]


def _as_instances(found: Instances, first_component: int) -> list[Instance | None]:
    return [
        Instance(as_box(box), float(score), first_component + int(owner), bool(is_mirrored)) if owner >= 0 else None
        for box, owner, is_mirrored, score in zip(found.boxes, found.owners, found.flipped, found.scores, strict=True)
    ]


def _with_instances(example: Example, instances: Sequence[Instance]) -> Example:
    note = example.note or ("" if instances else "among its component's least clear instances")
    return replace(example, instances=tuple(instances), note=note)


def _named(component: Component, phrases: Sequence[str]) -> Component:
    """The component under the phrase of its instances, if they mostly have one."""
    ((phrase, count),) = Counter(phrases).most_common(1)
    return replace(component, phrase=phrase if count >= LIKELY_RIGHT * len(phrases) else "")


def _note_merges(merged: MergedRoots, members: Sequence[tuple[str, list[RootResult]]]) -> None:
    """Gives each sound root of these superngrams, which come with a name, its fate in stage 5."""
    places = [(name, roots, index) for name, roots in members for index in range(len(roots))]
    fates = dict.fromkeys(merged.vague, ("vague", ""))
    for chosen, *others in merged.groups:
        fates |= {chosen: ("kept", "")} | dict.fromkeys(others, ("merged", f"into a root of {places[chosen][0]}"))
    for number, (_, roots, index) in enumerate(places):
        fate, detail = fates.get(number, (roots[index].fate or "over the budget", ""))
        roots[index] = replace(roots[index], fate=fate, detail=detail)
