"""Shows the network how small instances look in their own surroundings, many to one pass.

A collage is rows of shrunken photos, of the concept and of the background (Bochkovskiy, Wang and Liao, 2020). Some are
cut close to an instance or through it, and some are dimmed, since search results are brighter than most photos.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageEnhance

from levan.arrays import Floats
from levan.dpm.training.deep.scenes import Scene
from levan.features.deep.encoding import USUAL_SIDE, encode
from levan.features.deep.patches import PATCH_SIZE
from levan.images.boxes import areas, as_boxes, as_fractions_of, clip, part_of
from levan.webly.deep.views import open_photo
from levan.webly.run.results import Example

SIZE = USUAL_SIDE, USUAL_SIDE * 3 // 4
ROWS = 2, 4  # the least and the most
BACKGROUND_SHARE, CUT_SHARE, DIMMED_SHARE = 0.3, 0.5, 0.5  # of the photos
MOST_INDENT = 0.4  # of a row's height, by which it starts beyond the edge
# What a cut leaves around an instance at its left, top, right and bottom, as shares of it. Below 0 it takes some off.
LEAST_MARGINS, MOST_MARGINS = np.array([-0.25, -0.05, -0.25, -0.35]), np.array([0.1, 0.4, 0.1, 0.3])
LEAST_CUT = 0.1  # of a photo's width and height
DIMMING = {ImageEnhance.Contrast: 0.4, ImageEnhance.Brightness: 0.35, ImageEnhance.Color: 0.3}  # the least factors
LEAST_VISIBLE = 0.35  # of an instance
WHOLE = np.array([0.0, 0, 1, 1])


def collage(choose: Callable[[np.random.Generator], Example], background: Sequence[Example], seed: list[int]) -> Scene:
    """Instances that are mostly cut off, or thinner than a cell, count neither way."""
    rng = np.random.default_rng(seed)
    canvas = Image.new("RGB", SIZE)
    objects: list[Floats] = []
    ignored: list[Floats] = []
    edges = np.linspace(0, SIZE[1], rng.integers(ROWS[0], ROWS[1] + 1) + 1).round().astype(int).tolist()
    for top, bottom in pairwise(edges):
        left = -int(rng.uniform(0, MOST_INDENT) * (bottom - top))
        while left < SIZE[0]:
            is_background = background and rng.random() < BACKGROUND_SHARE
            example = background[int(rng.integers(len(background)))] if is_background else choose(rng)
            tile, piece = _tile(example, bottom - top, rng)
            canvas.paste(tile, (left, top))
            place = np.array([left, top, left + tile.width, bottom])
            boxes = as_boxes([*(instance.box for instance in example.instances), *example.ignored])
            for number, box in enumerate(boxes):
                own = as_fractions_of(box, piece)
                shown = clip(as_boxes(part_of(place, own.clip(0, 1))), SIZE)[0]
                is_clear = areas(shown) > LEAST_VISIBLE * areas(part_of(place, own))
                is_object = is_clear and min(shown[2:] - shown[:2]) > PATCH_SIZE and number < len(example.instances)
                (objects if is_object else ignored).append(shown / PATCH_SIZE)
            left += tile.width
    unclear = as_boxes(ignored)
    return Scene(encode(np.asarray(canvas), cached=True), as_boxes(objects), unclear[areas(unclear) > 0])


def _tile(example: Example, height: int, rng: np.random.Generator) -> tuple[Image.Image, Floats]:
    """The photo or a piece of it at this height, and the box of that piece."""
    picture, piece = Image.fromarray(open_photo(example.photo)), WHOLE
    if example.instances and rng.random() < CUT_SHARE:
        margins = rng.uniform(LEAST_MARGINS, MOST_MARGINS) * [-1, -1, 1, 1]
        cut = part_of(example.instances[rng.integers(len(example.instances))].box, WHOLE + margins).clip(0, 1)
        piece = cut if min(cut[2:] - cut[:2]) > LEAST_CUT else WHOLE
    left, top, right, bottom = (piece * np.tile(picture.size, 2)).tolist()
    width = int(np.clip(height * (right - left) / (bottom - top), 1, 2 * SIZE[0]))
    tile = picture.resize((width, height), Image.Resampling.BICUBIC, (left, top, right, bottom))
    for enhancer, least in DIMMING.items() if rng.random() < DIMMED_SHARE else ():
        tile = enhancer(tile).enhance(rng.uniform(least, 1))
    return tile, piece
