"""Applies a run's corrections to its photos, between locating the instances and training on them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from levan.errors import InputError
from levan.images.boxes import areas, as_boxes, clip, iou
from levan.images.loading import image_size
from levan.webly.run.corrections import DROP_COMPONENT, DROP_PHOTO, FALSE_ALARM, SET_BOXES, Correction, expanded
from levan.webly.run.results import Box, Example, Instance, as_box
from levan.webly.sources import Photo

logger = logging.getLogger(__name__)

SAME_OBJECT = 0.5  # intersection over union
MAX_ADDED_BACKGROUND = 1000  # photos of a data set that have no box of the concept
DROPPED = "dropped by a correction"


@dataclass(frozen=True)
class PhotoSets:
    """The photos to train on, and those kept back for the verdict, each of the concept and of the background."""

    examples: Sequence[Example]
    background: Sequence[Example]
    kept_back: Sequence[Example]
    kept_back_background: Sequence[Example]


def apply_corrections(photos: PhotoSets, corrections: Sequence[Correction], concept: str) -> PhotoSets:
    """The photos as corrected. One that was kept back and has been corrected joins the training, and is not judged."""
    by_digest: dict[str, list[Correction]] = defaultdict(list)
    for correction in (each for entry in corrections for each in expanded(entry, concept)):
        if correction.kind in (DROP_PHOTO, SET_BOXES, FALSE_ALARM):
            by_digest[correction.digests[0]].append(correction)

    def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
        untouched = [each for each in examples if each.photo.digest not in by_digest]
        return untouched, [each for each in examples if each.photo.digest in by_digest]

    kept_back, moved = split(photos.kept_back)
    kept_back_background, moved_background = split(photos.kept_back_background)
    examples = [*_without_components(photos.examples, corrections), *moved]
    background = [*photos.background, *moved_background]
    known = {each.photo.digest for each in (*examples, *background)}
    added = [Example(Photo(entries[0].photos[0])) for digest, entries in by_digest.items() if digest not in known]

    positives, negatives = [], []
    for group, is_background in (examples, False), (background, True), (added, False):
        for example in group:
            entries = by_digest.get(example.photo.digest, [])
            corrected = _corrected(example, entries)
            lacks_concept = corrected.is_checked or (is_background and corrected.note != DROPPED)
            if lacks_concept and not corrected.instances:
                negatives.append(corrected)
            elif not is_background or corrected.instances:
                positives.append(replace(corrected, phrase=corrected.phrase or concept))
    return PhotoSets(positives, negatives[: len(background) + MAX_ADDED_BACKGROUND], kept_back, kept_back_background)


def _without_components(examples: Sequence[Example], corrections: Sequence[Correction]) -> list[Example]:
    """Takes out the instances in a dropped component's photos, and all of any component that was mostly those."""
    dropped_photos = {digest for each in corrections if each.kind == DROP_COMPONENT for digest in each.digests}
    sizes = Counter(instance.component for example in examples for instance in example.instances)
    losses = Counter(i.component for each in examples if each.photo.digest in dropped_photos for i in each.instances)
    dropped = {component for component, loss in losses.items() if 2 * loss > sizes[component]}

    def remainder(example: Example) -> Example:
        kept = tuple(instance for instance in example.instances if instance.component not in dropped)
        kept = () if example.photo.digest in dropped_photos else kept
        return replace(example, instances=kept, note="" if kept else DROPPED) if kept != example.instances else example

    return [remainder(example) for example in examples]


def _corrected(example: Example, corrections: Iterable[Correction]) -> Example:
    for correction in corrections:
        if correction.kind == DROP_PHOTO:
            example = Example(example.photo, example.phrase, note=DROPPED)
            continue
        try:
            size = image_size(example.photo.path)
        except InputError as error:
            logger.warning("skipped: %s", error)
            return Example(example.photo, example.phrase, note="unreadable")
        boxes = _as_fractions(correction.boxes, size)
        if correction.kind == SET_BOXES:
            example = replace(
                example,
                instances=tuple(_like_the_nearest(box, example.instances) for box in boxes),
                is_checked=True,
                false_alarms=tuple(alarm for alarm in example.false_alarms if not _is_among(alarm, boxes)),
                ignored=_as_fractions(correction.ignored, size),
                note="",
            )
        else:
            rest = tuple(instance for instance in example.instances if not _is_among(instance.box, boxes))
            note = example.note or ("" if rest else "a false alarm")
            example = replace(example, instances=rest, false_alarms=(*example.false_alarms, *boxes), note=note)
    return example


def _like_the_nearest(box: Box, located: Sequence[Instance]) -> Instance:
    """A drawn box takes the component and the direction of the located instance that it confirms."""
    same = [instance for instance in located if _is_among(instance.box, [box])]
    return replace(same[0], box=box) if same else Instance(box)


def _is_among(box: Box, others: Sequence[Box]) -> bool:
    return bool((iou(box, others) >= SAME_OBJECT).any())


def _as_fractions(boxes: Sequence[Box], size: tuple[int, int]) -> tuple[Box, ...]:
    inside = clip(as_boxes(boxes), size)
    return tuple(map(as_box, inside[areas(inside) > 0] / np.tile(size, 2)))
