"""What a trainer or a pipeline may ask of a kind of features.

A model holds its `Features`, and `levan.dpm.detection.scanning.Scanner` scores its windows with that kind's engine.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from numpy.typing import ArrayLike

from levan.arrays import Bytes, Floats


class FeatureMap(NamedTuple):
    """(rows, columns, channels) features, and the width and height of a cell in pixels of the image."""

    values: Floats
    cell: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Features(ABC):
    """A kind of features with its settings. The fields are JSON values or arrays, and are saved with a model."""

    name: ClassVar[str]

    @property
    @abstractmethod
    def channels(self) -> int:
        """The depth of a window's features and of a filter."""

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """All that `maps` depends on besides the image. Models with equal keys share one computation of the maps."""

    @abstractmethod
    def maps(self, pixels: Bytes) -> list[FeatureMap]:
        """The feature maps of an RGB image, from the finest to the coarsest."""

    @abstractmethod
    def windows(self, pixels: Bytes, boxes: ArrayLike, shape: tuple[int, int]) -> Floats:
        """The (n, rows, columns, channels) features of n boxes, each divided into `shape` cells."""

    @abstractmethod
    def mirror(self, windows: Floats) -> Floats:
        """The left-right mirror image of features or filters, shaped (..., rows, columns, channels)."""
