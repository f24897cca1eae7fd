"""What a model knows of the inside of its boxes: which pixels are the object's, and which variation they show."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from levan.arrays import Floats
from levan.errors import InputError
from levan.features.deep.descriptors import DESCRIPTOR_DEPTH
from levan.features.deep.encoding import DEPTH

SHAPE_SIZE = 24
MOST_MAGNITUDE = 1e6


@dataclass(frozen=True, eq=False, repr=False)
class Appearance:
    """Any of the fields may be empty.

    Attributes
    ----------
    shapes : (mirror pairs, 24, 24)
        For each component with its mirror image, the chance that each place in its box is the object's.
    token_weights : (129,)
        With deep features, give the log odds that a token's descriptor is the object's. The last is the bias.
    variations : tuple of str
        The phrases that a deep model can tell apart.
    centre, prototypes, least_cosines : (256,), (variations, 256) and (variations,)
        An object is the variation whose prototype has the highest cosine with its mean token less `centre`, if that
        cosine is above the variation's least.
    """

    shapes: Floats = field(default_factory=lambda: np.zeros((0, SHAPE_SIZE, SHAPE_SIZE)))
    token_weights: Floats = field(default_factory=lambda: np.zeros(0))
    variations: tuple[str, ...] = ()
    centre: Floats = field(default_factory=lambda: np.zeros(DEPTH))
    prototypes: Floats = field(default_factory=lambda: np.zeros((0, DEPTH)))
    least_cosines: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if not isinstance(self.variations, tuple | list) or not all(isinstance(name, str) for name in self.variations):
            raise InputError(f"the variations must be texts, got {self.variations!r:.40}")
        object.__setattr__(self, "variations", tuple(self.variations))
        count = len(self.variations)
        self._freeze("shapes", (np.size(self.shapes) // SHAPE_SIZE**2, SHAPE_SIZE, SHAPE_SIZE))
        self._freeze("token_weights", (DESCRIPTOR_DEPTH + 1 if count or np.size(self.token_weights) else 0,))
        self._freeze("centre", (DEPTH,))
        self._freeze("prototypes", (count, DEPTH))
        self._freeze("least_cosines", (count,))
        if ((self.shapes < 0) | (self.shapes > 1)).any():
            raise InputError("shapes must hold chances, from 0 to 1")

    def _freeze(self, name: str, shape: tuple[int, ...]) -> None:
        array: Any = np.array(getattr(self, name), np.float32, order="C")
        if array.shape != shape or not (np.abs(array) <= MOST_MAGNITUDE).all():
            raise InputError(f"{name} must hold {shape} moderate numbers, got the shape {array.shape!s:.80}")
        array.flags.writeable = False
        object.__setattr__(self, name, array)
