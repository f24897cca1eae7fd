"""An image with its boxes."""

import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from levan.arrays import Bools, Floats
from levan.errors import InputError
from levan.images.loading import ImageLike

ANY_LABEL = "dontcare"  # KITTI's crowds, whose objects may be of any label


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """What two spellings of one label have in common: "Dining table", "dining_table" and "diningtable" agree."""
    return "".join(unicodedata.normalize("NFC", label).casefold().replace("_", " ").split())


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with its boxes. Lists will do for the arrays.

    Attributes
    ----------
    boxes : (n, 4) float32
        x1, y1, x2, y2 in pixels of the upright image, as annotated: they may be empty or reach past its edge.
    labels : tuple of n str
    difficult : (n,) bool
        Boxes that count neither for nor against a detector. None are by default.
    crowd : (n,) bool
        Regions full of objects that have no boxes of their own. They are difficult, as is anything within them.
    areas : (n,) float
        The pixels that each object covers, by which COCO's metric tells sizes. NaN, the default, means its box's.
    """

    image: ImageLike
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    labels: tuple[str, ...] = ()
    difficult: Bools = field(default_factory=lambda: np.zeros(0, bool))
    crowd: Bools = field(default_factory=lambda: np.zeros(0, bool))
    areas: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        try:
            with np.errstate(over="ignore"):  # which gives infinity, and counts as a lacking coordinate
                boxes = np.array(self.boxes, np.float32, ndmin=2)
        except (TypeError, ValueError) as error:
            raise InputError(f"boxes must be rows of four numbers x1, y1, x2, y2: {error}") from error
        if boxes.size and boxes.shape[1:] != (4,):
            raise InputError(f"boxes must have shape (n, 4), got {boxes.shape}")
        boxes = boxes.reshape(-1, 4)
        difficult = np.array(self.difficult, bool) if len(self.difficult) else np.zeros(len(boxes), bool)
        if not len(boxes) == len(self.labels) == len(difficult):
            raise InputError(f"got {len(boxes)} boxes, {len(self.labels)} labels and {len(difficult)} difficult flags")
        crowd = np.array(self.crowd, bool) if len(self.crowd) else np.zeros(len(boxes), bool)
        areas = np.array(self.areas if len(self.areas) else [np.nan] * len(boxes), np.float64)
        if not len(boxes) == len(crowd) == len(areas):
            raise InputError(f"got {len(boxes)} boxes, {len(crowd)} crowd flags and {len(areas)} areas")
        object.__setattr__(self, "boxes", boxes)
        object.__setattr__(self, "labels", tuple(map(str, self.labels)))
        object.__setattr__(self, "difficult", difficult | crowd)
        object.__setattr__(self, "crowd", crowd)
        object.__setattr__(self, "areas", areas)

    @property
    def is_object(self) -> Bools:
        """Which boxes a detector has to find: those that are not difficult, and have all their coordinates."""
        return np.asarray(~self.difficult & np.isfinite(self.boxes).all(axis=1))

    def only(self, label: str) -> "Sample":
        """The same image with just the boxes of `label`, however it is spelled, and the regions that hide any label."""
        keys, wanted = map(label_key, self.labels), label_key(label)
        keep = [index for index, key in enumerate(keys) if key == wanted or (key == ANY_LABEL and self.crowd[index])]
        columns = self.difficult[keep], self.crowd[keep], self.areas[keep]
        return Sample(self.image, self.boxes[keep], (label,) * len(keep), *columns)
