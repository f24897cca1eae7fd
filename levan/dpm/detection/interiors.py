"""Looks inside final detections: names the variation where a deep model is sure of it, and finds masks if asked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import cast

import numpy as np

from levan.arrays import Floats
from levan.dpm.appearance import Appearance
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.masks import object_mask, token_odds
from levan.dpm.model import Model
from levan.features.deep.channels import Deep
from levan.features.deep.descriptors import unit
from levan.features.deep.encoding import DEPTH, STEPS, Encoding
from levan.images.loading import ImageLike, load_scaled
from levan.images.segmentation import probability

MASK_PHOTO_SIDE = 500  # pixels, for a model that searches every photo at its own size


def with_interiors(
    found: Detections,
    models: Sequence[Model],
    image: ImageLike,
    encodings: Mapping[float, Encoding],
    masks: bool,
) -> Detections:
    """`encodings` are those that the search made of the photo, by their side."""
    if not (masks or (encodings and any(model.appearance for model in models))):
        return found
    pixels_at = cache(partial(load_scaled, image, found.image_size))
    owners = [(model, number) for model in models for number in range(len(model.components))]
    boxes = (found.boxes / np.tile(found.image_size, 2)).clip(0, 1)
    phrases = found.phrases.tolist()
    painted = np.zeros((len(found), *found.image_size[::-1]), bool) if masks else None

    @cache
    def tokens(model: Model) -> tuple[Encoding, Floats]:
        side = cast(Deep, model.features).side
        encoding = encodings[min(encodings, key=lambda other: abs(other - side))]
        return encoding, token_odds(encoding, cast(Appearance, model.appearance).token_weights)

    for row, (index, box) in enumerate(zip(found.components.tolist(), boxes, strict=True)):
        model, component = owners[index]
        appearance, odds = model.appearance, None
        if appearance and len(appearance.token_weights) and (masks or appearance.variations):
            encoding, odds = tokens(model)
            phrases[row] = variation(appearance, mean_token(encoding, odds, box)) or phrases[row]
        if painted is not None:
            pixels = pixels_at(min(model.photo_side or MASK_PHOTO_SIDE, max(found.image_size)))
            object_mask(model, component, pixels, odds, box, painted[row])
    return replace(found, phrases=np.array(phrases, str), masks=painted)


def mean_token(encoding: Encoding, odds: Floats, box: Floats) -> Floats:
    """The mean of the object's whitened tokens within a box, which is in fractions of the photo."""
    rows, columns = odds.shape
    in_box = np.outer(_coverage(box[1], box[3], rows), _coverage(box[0], box[2], columns))
    weights = (in_box * probability(odds)).ravel().astype(np.float32) + 1e-12
    return np.asarray(weights @ encoding.codes.reshape(-1, DEPTH) / (STEPS * weights.sum()))


def variation(appearance: Appearance, token: Floats) -> str:
    """The variation that an object with this mean token likely is; empty if there is none."""
    if not appearance.variations:
        return ""
    cosines = appearance.prototypes @ unit(token - appearance.centre)
    best = int(cosines.argmax())
    return appearance.variations[best] if cosines[best] >= appearance.least_cosines[best] else ""


def _coverage(start: float, end: float, count: int) -> Floats:
    """The share of each of `count` cells that lies between two fractions."""
    return np.diff(np.arange(count + 1).clip(start * count, end * count))
