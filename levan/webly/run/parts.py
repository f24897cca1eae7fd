"""The phrases that show a part of the concept: finding them, and learning a model of each apart from the whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from levan.dpm.model import USUAL_MIDPOINT
from levan.errors import LevanError
from levan.webly.hog.part_phrases import may_name_a_part, shows_a_part
from levan.webly.run.results import Example
from levan.webly.sources import Photo
from levan.webly.stages import Context, Stages, Superngram, Trained

MAX_PARTS = 8
WHOLE_PHOTOS = 64  # in which a part is looked for


def find_part_phrases(thumbnails: Mapping[str, Sequence[Photo]], context: Context) -> list[str]:
    """Those of the phrases that show a part of what the others show."""
    candidates = [name for name in thumbnails if may_name_a_part(name, context.concept)]
    wholes = [name for name in thumbnails if name not in candidates] or candidates

    def others_than(candidate: str) -> list[Photo]:
        photos = [photo for name in wholes if name != candidate for photo in thumbnails[name]]
        return [photos[index] for index in np.random.default_rng(context.seed).permutation(len(photos))[:WHOLE_PHOTOS]]

    work = [(thumbnails[name], others_than(name), context.seed) for name in candidates]
    answers = context.run_each(shows_a_part, work, "Looking for parts") if work else []
    return [name for name, is_part in zip(candidates, answers, strict=True) if is_part is True]


def learn_part(
    superngram: Superngram, dropped_photos: set[str], context: Context, make_stages: Callable[[Context], Stages]
) -> Trained:
    """The model of one part, whose detections will be reported within the concept's. Raises if there is none."""
    (phrase,) = superngram.phrases
    # A part fills its own photos, and is wanted where it is small and far from the frame.
    training = replace(context.recipe.training, border=0.1, salient_components=0, size_prior=0)
    stages = make_stages(replace(context, concept=phrase, recipe=replace(context.recipe, training=training)))
    located = stages.locate([superngram], np.ones((1, 1)))
    examples = [example for example in located.examples if example.photo.digest not in dropped_photos]
    if not any(example.instances for example in examples):
        raise LevanError(located.dropped.get(phrase, ("", "no instance was found"))[1])
    trained = stages.train(examples, [Example(photo) for photo in context.background])
    # Within its whole, a part needs less evidence than it would anywhere in a photo, so nothing is calibrated.
    model = replace(trained.model, label=phrase, part_of=context.concept, calibration=None, threshold=USUAL_MIDPOINT)
    return replace(trained, model=model)
