"""Boxed objects as positives: first roots from their warped boxes, then the best placement on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.model import Component, Model, mirror_features
from levan.dpm.photos import Photo
from levan.dpm.roots import facing_away, root_shape, warped_features
from levan.dpm.scanning import EVERYWHERE, Placements, Scanner
from levan.dpm.whitening import lda_root
from levan.errors import InputError
from levan.jobs import thread_map
from levan.runs.progress import track

INTERVAL = 5
MOST_WARPED = 400


@dataclass(frozen=True)
class Objects:
    """Some boxes of one photo, and the aspect group of each."""

    photo: Photo
    rows: Ints
    groups: Ints


def first_root(
    objects: Sequence[Objects], group: int, sizes: Floats, mirror: bool, rng: np.random.Generator, n_jobs: int | None
) -> Component:
    """The whitened mean of one aspect group, whose boxes have `sizes`. With `mirror`, all are turned to face one way."""
    shape = root_shape(sizes)

    def warp(own: Objects) -> list[Floats]:
        opened = own.photo.open()
        return (
            [warped_features(opened[0], box, shape) for box in opened[1][own.rows[own.groups == group]]]
            if opened
            else []
        )

    holders = [own for own in objects if group in own.groups]
    chosen = [holders[index] for index in rng.permutation(len(holders))[:MOST_WARPED]]
    features = np.array([one for some in thread_map(warp, chosen, n_jobs) for one in some][: 2 * MOST_WARPED])
    if not len(features):
        raise InputError("too few of the photos with boxes can be read")
    if mirror:
        away = facing_away(features - mirror_features(features), rng)
        features[away] = mirror_features(features[away])
    return lda_root(features)


def place_on_boxes(
    model: Model,
    objects: Sequence[Objects],
    overlap: float,
    *,
    mirror: bool,
    by_group: bool = False,
    n_jobs: int | None = None,
) -> Iterator[tuple[Placements, Floats, tuple[int, int]]]:
    """The best placement that overlaps each box enough, in a crop around it; the box in that crop; the crop's size.

    With `mirror`, each box is also searched in the mirrored photo. `by_group` keeps it to its own group's components.
    """
    scanner = Scanner([model])
    group_of = np.cumsum([not component.is_mirror for component in model.components]) - 1

    def search(own: Objects) -> list[tuple[Placements, Floats, tuple[int, int]]]:
        if (opened := own.photo.open()) is None:
            return []
        results = []
        for row, group in zip(own.rows, own.groups, strict=True):
            for crop, box in _crops(opened[0], opened[1][row], mirror):
                size = crop.shape[1], crop.shape[0]
                # An object that fills the photo would otherwise be matched by any huge window, once that is clipped.
                fills = np.prod(box[2:] - box[:2]) >= 0.7 * opened[0].shape[0] * opened[0].shape[1]
                frame = EVERYWHERE if fills else (0, 0, *size)
                found = scanner.scan(
                    crop, INTERVAL, latent=True, boxes=box, overlap=overlap, frame=frame, features=True
                )
                rows = np.flatnonzero((group_of[found.components] == group) | (not by_group))[:1]
                if len(rows):
                    results.append((found[rows], box, size))
        return results

    for results in track(thread_map(search, objects, n_jobs), "Placing positives", len(objects)):
        yield from results


def _crops(pixels: Bytes, box: Floats, mirror: bool) -> Iterator[tuple[Bytes, Floats]]:
    """The box with enough around it for any window that overlaps it well, and for the parts of that window."""
    sides = box[2:] - box[:2]
    margin = 0.15 * sides + 0.25 * np.sqrt(sides.prod()) + 4
    left, top = np.maximum(box[:2] - margin, 0).astype(int)
    right, bottom = np.ceil(box[2:] + margin).astype(int)
    crop, box = np.ascontiguousarray(pixels[top:bottom, left:right]), box - (left, top, left, top)
    yield crop, box
    if mirror:
        yield (
            np.asarray(Image.fromarray(crop).transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
            np.array([crop.shape[1] - box[2], box[1], crop.shape[1] - box[0], box[3]]),
        )
