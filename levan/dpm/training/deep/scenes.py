"""What a deep model is trained on, and with which settings."""

from dataclasses import dataclass, field

import numpy as np

from levan.arrays import Bools, Floats
from levan.dpm.training.trainer import LatentSettings
from levan.features.deep.encoding import USUAL_SIDE, Encoding


@dataclass(frozen=True, eq=False)
class Scene:
    """An encoded photo in which all but the boxes is background. Boxes are x1, y1, x2, y2 in cells of the encoding.

    Attributes
    ----------
    boxes
        The objects.
    ignored, crowds
        Objects, and regions full of objects, that are neither positive nor negative.
    false_alarms
        Boxes that were taken for the object and are not. The head sees more of them than of other background.
    mask : (rows, columns) or None
        If given, the head takes only these cells of the boxes for the object, and leaves out the others.
    weight
        How many times the scene's objects count.
    """

    encoding: Encoding
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    ignored: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    crowds: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    false_alarms: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    mask: Bools | None = None
    weight: float = 1

    @property
    def size(self) -> tuple[int, int]:
        """The columns and the rows."""
        return self.encoding.codes.shape[1], self.encoding.codes.shape[0]


@dataclass(frozen=True, kw_only=True)
class DeepSettings(LatentSettings):
    """The settings of training on deep features, which a model records.

    Attributes
    ----------
    side
        The longer side, in pixels, at which the network sees a photo in detection.
    units, epochs, noise, weight_decay
        The head's hidden units, its passes over the tokens, the deviation of the noise that is added to its inputs, and
        its regularisation.
    positive_overlap
        A window that overlaps an object by this much can be a positive.
    ridge
        Shrinks the predicted box towards the window.
    least_total_weight
        A few objects weigh more than `positive_weight` each, so that they weigh this much together.
    scene_gain
        What a photo that surely shows the object adds to its windows' scores.
    """

    side: int = USUAL_SIDE
    mirror: bool = True
    units: int = 64
    epochs: float = 6
    noise: float = 0.7
    weight_decay: float = 1e-3
    positive_overlap: float = 0.7
    ridge: float = 400
    least_total_weight: float = 150
    scene_gain: float = 0.5

    parts: int = 0
    cost: float = 0.025
    positive_weight: float = 3
    negative_overlap: float = 0.3
    negatives_per_photo: int = 25
    root_rounds: int = 1
    part_rounds: int = 2
    photos_per_round: int = 60
