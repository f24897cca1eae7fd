"""Training photos, decoded only while they are in use."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from levan.arrays import Bools, Bytes, Floats
from levan.errors import InputError
from levan.images.loading import ImageLike, image_size, load_image, portable
from levan.parallel.cluster import spread_map

Result = TypeVar("Result")
logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Photo:
    """An image with the boxes of the objects in it, used at a size of at most `max_side` pixels.

    `border` repeats its edge pixels outwards, by this share of its longer side. `is_ignored` marks the boxes that count
    neither for nor against a detector, and `is_crowd` those of them that hold many objects.
    """

    image: ImageLike
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    max_side: int = 640
    border: float = 0
    is_ignored: Bools | None = None
    is_crowd: Bools | None = None
    is_unreadable: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"image": portable(self.image)}

    def open(self) -> tuple[Bytes, Floats] | None:
        """The pixels and the boxes at the size in use. An image that cannot be read is reported once and gives None."""
        if self.is_unreadable:
            return None
        try:
            pixels = load_image(self.image, self.max_side)
            boxes = self.boxes
            if max(pixels.shape[:2]) == self.max_side and len(boxes):
                boxes = boxes * np.tile(np.divide(pixels.shape[1::-1], image_size(self.image)), 2)
        except InputError as error:
            logger.warning("skipped: %s", error)
            self.is_unreadable = True
            return None
        return with_border(pixels, boxes, self.border)


def with_border(pixels: Bytes, boxes: Floats, share: float) -> tuple[Bytes, Floats]:
    """The image with its edge repeated outwards by this share of its longer side, and the boxes in that."""
    if width := round(share * max(pixels.shape[:2])):
        return np.pad(pixels, ((width, width), (width, width), (0, 0)), "edge"), boxes + width
    return pixels, boxes


def map_photos(
    function: Callable[..., Result], photos: Sequence[Photo], *details: Iterable[Any], n_jobs: int | None
) -> Iterator[Result | None]:
    """`function(pixels, boxes, *its details)` for each photo, on threads or a cluster; None if it cannot be read."""

    def apply(task: tuple[Any, ...]) -> Result | None:
        opened = task[0].open()
        return function(*opened, *task[1:]) if opened else None

    for photo, result in zip(photos, spread_map(apply, zip(photos, *details, strict=True), n_jobs), strict=True):
        if result is None:
            photo.open()  # a worker's report of it does not reach this process
        yield result
