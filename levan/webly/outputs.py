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
from levan.dpm.detections import Detections
from levan.dpm.model import Model
from levan.images.loading import image_size
from levan.report.run import ComponentCard, Instance
from levan.runs.files import atomic_write
from levan.webly.alignment import paired
from levan.webly.calibrating import confidence_curve
from levan.webly.pipeline import Learned

INSTANCES_SHOWN = 6


def describe_components(learned: Sequence[Learned]) -> list[ComponentCard]:
    """Every component, named after the phrase that gave it the most instances, with the best of them."""
    cards: list[ComponentCard] = []
    for each in learned:
        found = each.family.instances
        for owner, component in enumerate(each.family.components):
            rows = found.best_of(owner)
            sources = dict(Counter(each.phrases[row] for row in rows).most_common())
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
            cards.append(ComponentCard(replace(component, phrase=next(iter(sources))), 2 * len(cards), sources, best))
    return cards


def assemble(
    concept: str, cards: Sequence[ComponentCard], learned: Sequence[Learned], provenance: dict[str, Any]
) -> Model:
    """One model of all components and their mirror images, with confidences fitted to what was held out."""
    slope, intercept = confidence_curve([each.family.calibration for each in learned])
    model = paired([card.component for card in cards], padding=None)
    return replace(
        model,
        label=concept,
        voting=True,
        calibration=(slope, intercept),
        threshold=-intercept / slope,
        provenance=provenance,
    )


def write_boxes(path: Path, concept: str, learned: Sequence[Learned]) -> None:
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
    with atomic_write(path) as file:
        file.write(json.dumps(document).encode())
