"""What a run leaves for its user: one detector, its components' best instances, and the boxes that it found."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from levan.datasets.writing import coco_document
from levan.dpm.detection.detections import Detections
from levan.dpm.model import Model
from levan.files.outputs import write_output
from levan.images.loading import image_size
from levan.report.run import ComponentCard, Instance
from levan.webly.alignment import INTERVAL, paired
from levan.webly.calibrating import confidence_curve
from levan.webly.pipeline import Learned

INSTANCES_SHOWN = 6


def describe_components(learned: Sequence[Learned]) -> list[ComponentCard]:
    """Every component, with its best instances, named after the phrase that gave most in the superngram that did."""
    cards: list[ComponentCard] = []
    for each in learned:
        found = each.family.instances
        for owner, component in enumerate(each.family.components):
            rows = found.best_of(owner)
            counts = Counter(each.phrases[row] for row in rows)
            superngram = max(each.superngrams, key=lambda phrases: sum(counts[phrase] for phrase in phrases))
            named = replace(component, phrase=max(superngram, key=counts.__getitem__))
            best = [
                Instance(
                    photo.path,
                    found.boxes[row].tolist(),
                    found.scores[row],
                    each.phrases[row],
                    photo.page,
                    photo.author,
                    photo.licence,
                )
                for row in rows[:INSTANCES_SHOWN]
                for photo in [each.photos[row]]
            ]
            cards.append(ComponentCard(named, 2 * len(cards), dict(counts.most_common()), best))
    return cards


def assemble(
    concept: str, cards: Sequence[ComponentCard], learned: Sequence[Learned], provenance: dict[str, Any]
) -> Model:
    """One model of all components and their mirror images, with confidences fitted to what was held out."""
    slope, intercept = confidence_curve([each.family.calibration for each in learned])
    model = with_small_objects(paired([card.component for card in cards], padding=None))
    return replace(
        model,
        label=concept,
        voting=True,
        calibration=(slope, intercept),
        threshold=-intercept / slope,
        provenance=provenance,
    )


def with_small_objects(model: Model) -> Model:
    """`model` searching one octave finer, since search results say nothing of how small the concept is elsewhere.

    Training gave windows in the finest octave a lower bias than larger ones. A component has only two biases, and the
    first is now the extra octave's, so the model's penalty keeps that difference for the octave that was finest.
    """
    penalty = max(0.0, float(np.median([each.bias[1] - each.bias[0] for each in model.components])))
    components = tuple(replace(each, bias=each.bias + np.array([penalty, 0])) for each in model.components)
    return replace(model, components=components, extra_octave=True, interval=INTERVAL, small_penalty=penalty)


def write_boxes(path: Path, concept: str, learned: Sequence[Learned], overwrite: bool = False) -> None:
    """The box found in each training image, as COCO. File names are relative to the folder of `path`."""
    phrases = []

    def results() -> Iterator[tuple[str, Detections]]:
        for each in learned:
            found = each.family.instances
            for row in np.flatnonzero(found.owners >= 0):
                photo = each.photos[row]
                size = image_size(photo.path)
                boxes, scores = found.boxes[[row]] * (size * 2), found.scores[[row]]
                phrases.append(each.phrases[row])
                name = Path(os.path.relpath(photo.path.resolve(), path.parent.resolve())).as_posix()
                yield name, Detections(boxes, scores, np.array([concept]), source=name, image_size=size)

    document = coco_document(results(), [concept])
    for annotation, phrase in zip(document["annotations"], phrases, strict=True):
        annotation["phrase"] = phrase
    document |= {"info": {"description": "Model-labelled boxes that levan found in its training images"}}
    write_output(path, "boxes", json.dumps(document), overwrite=overwrite)
