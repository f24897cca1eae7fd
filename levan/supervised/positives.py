"""Boxed objects as positives: first roots from their warped boxes, then the best placement on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from levan.arrays import Bytes, Floats, Ints
from levan.dpm.detection.placements import EVERYWHERE, Placements
from levan.dpm.detection.scanning import training_scanner
from levan.dpm.model import Component, Model
from levan.dpm.training.photos import Photo, map_photos
from levan.dpm.training.roots import facing_away, lda_root, root_shape
from levan.errors import InputError
from levan.features.hog import HOG
from levan.runs.progress import track
from levan.supervised.census import FILLING

INTERVAL = 5
MOST_WARPED = 400
MOST_TURN, MOST_STRETCH = 0.14, 0.12  # radians, and the logarithm of the factor


@dataclass(frozen=True)
class Objects:
    """Some boxes of one photo, and the aspect group of each."""

    photo: Photo
    rows: Ints
    groups: Ints


def first_root(
    objects: Sequence[Objects], group: int, sizes: Floats, mirror: bool, rng: np.random.Generator, n_jobs: int | None
) -> Component:
    """The whitened mean of one aspect group, whose boxes have `sizes`. With `mirror`, all are made to face one way."""
    shape = root_shape(sizes)

    def warp(pixels: Bytes, boxes: Floats, rows: Ints) -> list[Floats]:
        return list(HOG.windows(pixels, boxes[rows], shape))

    holders = [own for own in objects if group in own.groups]
    chosen = [holders[index] for index in rng.permutation(len(holders))[:MOST_WARPED]]
    rows = [own.rows[own.groups == group] for own in chosen]
    warped = map_photos(warp, [own.photo for own in chosen], rows, n_jobs=n_jobs)
    features = np.array([one for some in warped for one in some or ()][: 2 * MOST_WARPED])
    if not len(features):
        raise InputError("too few of the photos with boxes can be read")
    if mirror:
        away = facing_away(features - HOG.mirror(features), rng)
        features[away] = HOG.mirror(features[away])
    return lda_root(features)


def place_on_boxes(
    model: Model,
    objects: Sequence[Objects],
    overlap: float,
    *,
    mirror: bool = False,
    copies: int = 1,
    by_group: bool = False,
    n_jobs: int | None = None,
) -> Iterator[tuple[Placements, Floats, tuple[int, int]]]:
    """The best placement that overlaps each box enough, in a crop around it; the box in that crop; the crop's size.

    Further `copies` of each crop are slightly turned and stretched, and with `mirror` every other one is mirrored.
    `by_group` keeps a box to its own group's components.
    """
    scanner = training_scanner([model])
    group_of = np.cumsum([not component.is_mirror for component in model.components]) - 1

    def search(pixels: Bytes, boxes: Floats, wanted: Ints) -> list[tuple[Placements, Floats, tuple[int, int]]]:
        results = []
        for row, group in wanted:
            for crop, box in _crops(pixels, boxes[row], mirror, copies):
                size = crop.shape[1], crop.shape[0]
                # An object that fills the photo would otherwise be matched by any huge window, once that is clipped.
                fills = np.prod(box[2:] - box[:2]) >= FILLING * pixels.shape[0] * pixels.shape[1]
                frame = EVERYWHERE if fills else (0, 0, *size)
                found = scanner.scan(
                    crop, INTERVAL, latent=True, boxes=box, overlap=overlap, frame=frame, features=True
                )
                rows = np.flatnonzero((group_of[found.components] == group) | (not by_group))[:1]
                if len(rows):
                    results.append((found[rows], box, size))
        return results

    wanted = (np.column_stack([own.rows, own.groups]) for own in objects)
    placed = map_photos(search, [own.photo for own in objects], wanted, n_jobs=n_jobs)
    for results in track(placed, "Placing positives", len(objects)):
        yield from results or ()


def _crops(pixels: Bytes, box: Floats, mirror: bool, copies: int) -> Iterator[tuple[Bytes, Floats]]:
    """The box with enough around it for any window that overlaps it well, and then variations of that."""
    sides = box[2:] - box[:2]
    margin = 0.15 * sides + 0.25 * np.sqrt(sides.prod()) + 4
    left, top = np.maximum(box[:2] - margin, 0).astype(int)
    right, bottom = np.ceil(box[2:] + margin).astype(int)
    crop, box = np.ascontiguousarray(pixels[top:bottom, left:right]), box - (left, top, left, top)
    yield crop, box
    rng = np.random.default_rng([left, top, right, bottom])
    for copy in range(1, copies):
        turn = (-1) ** ((copy - 1) // 2) * rng.uniform(0.3, 1) * MOST_TURN
        yield _varied(crop, box, turn, np.exp(rng.uniform(-1, 1) * MOST_STRETCH), mirror and copy % 2 == 1)


def _varied(crop: Bytes, box: Floats, turn: float, stretch: float, flip: bool) -> tuple[Bytes, Floats]:
    """The crop turned about the box's centre, widened by `stretch` and perhaps mirrored, with the box to match."""
    size = np.array(crop.shape[1::-1])
    # Large objects are shrunk first, which saves time and loses nothing that the parts could see.
    factor = max(int(np.sqrt(np.prod(box[2:] - box[:2])) / 190), 1)
    border = int(size.max() / factor * MOST_TURN) + 2
    source = np.pad(
        np.asarray(Image.fromarray(crop).reduce(factor)), ((border, border), (border, border), (0, 0)), "edge"
    )
    new_size = np.maximum(np.rint(size * (stretch, 1) / factor), 1).astype(int)
    corners = box.reshape(2, 2) * new_size / size
    if flip:
        corners[:, 0] = new_size[0] - corners[::-1, 0]
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    to_source = rotation * (size / new_size / factor * (-1 if flip else 1, 1))
    offset = (box[:2] + box[2:]) / (2 * factor) + border - to_source @ corners.mean(axis=0)
    matrix = np.column_stack([to_source, offset]).ravel().tolist()
    varied = Image.fromarray(source).transform(
        new_size.tolist(), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    return np.asarray(varied), corners.ravel()
