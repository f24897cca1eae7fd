"""Splits regions that hold several touching instances.

Most regions hold one instance, so a first detector that is trained on them, and on mosaics in which they touch, learns
what one looks like. Where it finds several side by side in a region, they take the region's place.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from levan.arrays import Floats
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.postprocessing import VOTER_SCORE, PostProcessor
from levan.dpm.detection.scanning import Scanner
from levan.dpm.detection.window_scanning import MappedImage
from levan.dpm.model import Model
from levan.features.deep.channels import Deep, Head, head_inputs
from levan.features.deep.encoding import Encoding
from levan.images.boxes import areas, intersections, iou
from levan.webly.run.results import Instance, as_box

MOST_WINDOWS, OVERLAP = 2000, 0.35
LEAST_SCORE, MARGIN = -0.2, 0.6  # a piece's score, and how far it may be below that of the whole region
LEAST_INSIDE, LEAST_PIECE, MOST_PIECE, WHOLE = 0.8, 0.1, 0.7, 0.75


class Splitter:
    def __init__(self, model: Model) -> None:
        self._head, self._scanner, self._post = (
            Head(cast(Deep, model.features)),
            Scanner([model]),
            PostProcessor([model]),
        )

    def split(self, encoding: Encoding, instances: Sequence[Instance]) -> tuple[Instance, ...]:
        """The instances of a photo, with each that holds several replaced by those."""
        size = encoding.codes.shape[1], encoding.codes.shape[0]
        image = MappedImage(self._head.channel_map(head_inputs(encoding.codes)))
        placed = self._scanner.scan(image, 1, threshold=VOTER_SCORE, limit=MOST_WINDOWS)  # type: ignore[arg-type]
        windows = placed.windows / np.tile(size, 2)
        split: list[Instance] = []
        for instance in instances:
            region, area = np.array(instance.box), areas(instance.box)[0]
            whole_score = placed.scores[iou(windows, region)[:, 0] > WHOLE].max(initial=VOTER_SCORE)
            is_piece = (intersections(windows, region)[:, 0] > LEAST_INSIDE * areas(windows)) & (
                np.abs(areas(windows) / area - (LEAST_PIECE + MOST_PIECE) / 2) < (MOST_PIECE - LEAST_PIECE) / 2
            )
            is_piece &= placed.scores > max(LEAST_SCORE, whole_score - MARGIN)
            pieces = self._distinct(placed[is_piece], size)
            split += [replace(instance, box=as_box(box)) for box in pieces] if len(pieces) > 1 else [instance]
        return tuple(split)

    def _distinct(self, placed: Placements, size: tuple[int, int]) -> Floats:
        return np.asarray(self._post.finish(placed, size, OVERLAP, True, 1)[1] / np.tile(size, 2))
