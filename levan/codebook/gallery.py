"""What a codebook's words respond to in some images, for the report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from levan import _core
from levan.arrays import Bytes, Floats, Ints
from levan.codebook.encoding import Sampling
from levan.codebook.matching import MIDDLE, Centres
from levan.codebook.model import Codebook, project
from levan.codebook.patches import patch_boxes, working_image
from levan.errors import InputError
from levan.images.loading import ImageLike

EXAMPLES, MAPS = 2, 3  # patches of a concept, and images of a word
STRIDE = 2


@dataclass(frozen=True, eq=False)
class ResponseMap:
    """An image with its patches' boxes, as fractions of it, their scores for one word, and their concepts."""

    pixels: Bytes
    boxes: Floats
    scores: Floats
    concepts: Ints


@dataclass(frozen=True, eq=False)
class WordExamples:
    """A word, the notes on its data, rows with a patch (an image and a box) for each concept, and its best images."""

    word: str
    notes: Mapping[str, Any]
    patches: list[list[tuple[Bytes, Floats]]]
    maps: list[ResponseMap]


@dataclass(frozen=True, eq=False)
class _View:
    pixels: Bytes
    boxes: Floats
    scores: Floats
    points: Bytes


def word_examples(
    codebook: Codebook, patch_sizes: Sequence[int], words: Sequence[str], images: Sequence[ImageLike]
) -> Iterator[WordExamples]:
    """For each word, the patches of these images that are most typical of its concepts, and its strongest responses."""
    views = []
    for image in images:
        with suppress(InputError):  # learning or encoding has reported it
            pixels = working_image(image)
            patches = np.concatenate(Sampling(patch_sizes, STRIDE).patches(pixels.shape))
            descriptors = _core.describe_patches(pixels, patches)
            scores, points = (
                codebook.classifiers(descriptors).astype(np.float16),
                project(codebook.projection, descriptors),
            )
            views.append(_View(pixels, patch_boxes(pixels.shape, patches), scores, points))
    for word in words if views else ():
        index = codebook.words.index(word)
        # Most images do not show the word, so only those that respond most are searched.
        ranked = sorted(views, key=lambda view: -np.sort(view.scores[:, index])[-20:].mean(dtype=float))[:12]
        centres = codebook.centres[index]
        nearest = [_typical_patches(view, centres, index) for view in ranked]
        order = np.argsort([distances for _, distances in nearest], axis=0, kind="stable")[:EXAMPLES]
        rows = [[(ranked[i].pixels, ranked[i].boxes[nearest[i][0][k]]) for k, i in enumerate(row)] for row in order]
        maps = [
            ResponseMap(
                view.pixels,
                view.boxes,
                view.scores[:, index].astype(float),
                Centres(centres).nearest(view.points)[0],
            )
            for view in ranked[:MAPS]
        ]
        yield WordExamples(word, codebook.notes[index], rows, maps)


def _typical_patches(view: _View, centres: Bytes, word: int) -> tuple[Ints, Floats]:
    """For each concept a patch, and its dissimilarity to it. Its own positive patches come first.

    Similarity is the angle about the mean patch, since by distance the blandest patch is the nearest to most concepts.
    """
    points, means = (normalize(each.astype(np.float32) - MIDDLE) for each in (view.points, centres))
    is_member = Centres(centres).nearest(view.points)[0] == np.arange(len(centres))[:, None]
    dissimilarity = -means @ points.T - (is_member & (view.scores[:, word] > 0))
    return dissimilarity.argmin(axis=1), dissimilarity.min(axis=1)
