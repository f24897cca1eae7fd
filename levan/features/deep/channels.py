"""Deep features: what one model sees of a photo's tokens.

A window's score is linear in its features, and the tokens alone do not say linearly where an object ends. So each model
has a head, a perceptron that reads a token and its neighbours and says whether it lies on the object, and in which of
4 x 4 regions of its box. These are position-sensitive score maps (Dai et al., NIPS 2016). The model's filter applies to
those probabilities, to the tokens' leading components and to the window's shape.
"""

from dataclasses import dataclass, field
from functools import cache
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from levan import _core
from levan.arrays import Bytes, Floats
from levan.errors import InputError
from levan.features.deep.encoding import DEPTH, STEPS, USUAL_SIDE, Encoding, encode, projection
from levan.features.deep.patches import PATCH_SIZE
from levan.features.interface import FeatureMap, Features
from levan.images.boxes import as_boxes

BINS = _core.WINDOW_BINS
MOST_SIDE, MOST_UNITS = 4480, 1024
# The head reads a token, and the mean and the two slopes of its neighbours' leading components.
NEIGHBOUR_DEPTH = 32
HEAD_INPUTS = DEPTH + 3 * NEIGHBOUR_DEPTH
REGIONS = 4  # along each side of a box
HEAD_OUTPUTS = 1 + REGIONS**2  # the background comes first

# A map has the regions' probabilities, three powers of the object's, the leading components, and a constant.
OBJECT_CHANNEL, LEADING = REGIONS**2, 60
MAP_CHANNELS = REGIONS**2 + 3 + LEADING + 1
SHAPE_CHANNELS = 4
# All weights are regularised alike, so these set how freely each kind of channel's weights move.
REGION_GAIN, OBJECT_GAIN, TOKEN_GAIN, CONSTANT_GAIN, SHAPE_GAIN = 1.5, 1.0, 0.14, 0.2, 0.25
USUAL_LOG_SIZE = 3  # of a window, in cells


@dataclass(frozen=True, eq=False, repr=False)
class Deep(Features):
    """The features of one model. Until it is trained, its head says the same of every token.

    Attributes
    ----------
    side
        The network sees a photo at this longer side, in pixels.
    hidden, output : (353, units) and (units + 1, 17) float16
        The head's layers. The last row of each is its bias.
    scene : (257,) float16
        A linear function of the class token, with its bias, that is added to the score of every window in a photo.
    symmetric
        Whether a window and its mirror image are the same example to the trainer.
    """

    name = "deep"

    side: int = USUAL_SIDE
    hidden: Floats = field(default_factory=lambda: np.zeros((HEAD_INPUTS + 1, 1)))
    output: Floats = field(default_factory=lambda: np.zeros((2, HEAD_OUTPUTS)))
    scene: Floats = field(default_factory=lambda: np.zeros(DEPTH + 1))
    symmetric: bool = True

    def __post_init__(self) -> None:
        if not (isinstance(self.side, Integral) and PATCH_SIZE <= self.side <= MOST_SIDE):
            raise InputError(f"the network's side must be {PATCH_SIZE} to {MOST_SIDE} pixels, got {self.side!r:.40}")
        if self.symmetric not in (False, True):
            raise InputError(f"symmetric is true or false, got {self.symmetric!r:.40}")
        units = min(max(np.size(self.hidden) // (HEAD_INPUTS + 1), 1), MOST_UNITS)
        shapes = {"hidden": (HEAD_INPUTS + 1, units), "output": (units + 1, HEAD_OUTPUTS), "scene": (DEPTH + 1,)}
        for name, shape in shapes.items():
            with np.errstate(over="ignore"):
                array = np.array(getattr(self, name), np.float16, order="C")
            if array.shape != shape or not np.isfinite(array).all():
                raise InputError(f"{name} must hold {shape} finite numbers, got the shape {array.shape!s:.80}")
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __repr__(self) -> str:
        return f"<Deep features at {self.side} pixels>"

    @property
    def channels(self) -> int:
        return MAP_CHANNELS + SHAPE_CHANNELS

    @property
    def key(self) -> tuple[str, int]:
        """Models with equal keys share the network's pass. Each then applies its own head."""
        return self.name, self.side

    def maps(self, pixels: Bytes) -> list[FeatureMap]:
        values = Head(self).channel_map(head_inputs(encode(pixels, self.side).codes))
        return [FeatureMap(values, (pixels.shape[1] / values.shape[1], pixels.shape[0] / values.shape[0]))]

    def windows(self, pixels: Bytes, boxes: ArrayLike, shape: tuple[int, int]) -> Floats:
        if shape != (BINS, BINS):
            raise InputError(f"deep features divide a window into {BINS} x {BINS} bins, got {shape}")
        ((values, cell),) = self.maps(pixels)
        return window_features(values, as_boxes(boxes) / np.tile(cell, 2))

    def mirror(self, windows: Floats) -> Floats:
        order, signs = np.arange(self.channels), np.ones(self.channels, np.float32)
        order[:OBJECT_CHANNEL] = mirrored_regions()
        signs[MAP_CHANNELS - 1 - LEADING : MAP_CHANNELS - 1] = projection()["mirror_signs"][:LEADING]
        return windows[..., ::-1, :].take(order, axis=-1) * signs

    def examples(self, windows: Floats) -> Floats:
        """The features of windows as the rows that a trainer solves for."""
        windows = (windows + self.mirror(windows)) / 2 if self.symmetric else windows
        return windows.reshape(len(windows), BINS * BINS * self.channels)


class Head:
    """A model's head, ready to apply."""

    def __init__(self, features: Deep) -> None:
        self._layers = features.hidden.astype(np.float32), features.output.astype(np.float32)
        self._scene = features.scene.astype(np.float32)

    def probabilities(self, inputs: Floats) -> Floats:
        """For each cell of `head_inputs`, the probability of the background and then of each region of the box."""
        rows, columns, _ = inputs.shape
        return _core.perceptron(inputs.reshape(rows * columns, -1), *self._layers).reshape(rows, columns, -1)

    def channel_map(self, inputs: Floats) -> Floats:
        """The (rows, columns, 80) map that windows are pooled from."""
        values = np.empty((*inputs.shape[:2], MAP_CHANNELS), np.float32)
        values[..., : -1 - LEADING] = channel_values(self.probabilities(inputs))
        values[..., -1 - LEADING : -1] = TOKEN_GAIN * inputs[..., :LEADING]
        values[..., -1] = CONSTANT_GAIN
        return values

    def sees_object(self, inputs: Floats, least: float) -> bool:
        """Whether any of these cells lies on the object with at least this probability."""
        return bool(self.probabilities(inputs)[..., 0].min() <= 1 - least)

    def scene_score(self, encoding: Encoding) -> float:
        return float((self._scene[:-1] * encoding.summary).sum() / STEPS + self._scene[-1])


def channel_values(probabilities: Floats) -> Floats:
    """A map's first channels, from the head's outputs."""
    on_object = np.maximum(1 - probabilities[..., :1], np.float32(1e-6))
    powers = [OBJECT_GAIN * power for power in (on_object, np.sqrt(on_object), np.square(np.square(on_object)))]
    return np.concatenate([REGION_GAIN * probabilities[..., 1:], *powers], axis=-1)


def head_inputs(codes: ArrayLike) -> Floats:
    """What every head reads of an encoding's codes, as (rows, columns, 352)."""
    tokens = np.multiply(codes, token_scales(), dtype=np.float32)
    around = np.pad(tokens[..., :NEIGHBOUR_DEPTH], ((1, 1), (1, 1), (0, 0)), "edge")
    above, below, left, right = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.concatenate([tokens, (above + below + left + right) / 4, (below - above) / 2, (right - left) / 2], axis=2)


@cache
def token_scales() -> Floats:
    """From codes to tokens that are whitened halfway: the leading components keep more weight than the rest."""
    scales = np.sqrt(projection()["deviations"])
    return np.asarray(scales / scales[: DEPTH // 2].mean() / STEPS)


def input_mirror_signs() -> Floats:
    """What a mirror multiplies the head's inputs by."""
    signs = projection()["mirror_signs"]
    near = signs[:NEIGHBOUR_DEPTH]
    return np.concatenate([signs, near, near, -near])


def mirrored_regions() -> list[int]:
    return [row * REGIONS + column for row in range(REGIONS) for column in reversed(range(REGIONS))]


def window_features(values: Floats, windows: Floats) -> Floats:
    """The (n, 6, 6, 84) features of windows on a channel map, given in cells. Each bin repeats the window's shape."""
    features = np.empty((len(windows), BINS, BINS, MAP_CHANNELS + SHAPE_CHANNELS), np.float32)
    features[..., :MAP_CHANNELS] = _core.pool_windows(values, windows)
    features[..., MAP_CHANNELS:] = shape_features(*(windows[:, 2:] - windows[:, :2]).T)[:, None, None]
    return features


def shape_features(widths: Floats, heights: Floats) -> Floats:
    """The logarithms of aspect ratio and size, and their squares, with which a filter can prefer one shape."""
    aspect, size = np.log2(widths / heights), np.log2(widths * heights) / 2 - USUAL_LOG_SIZE
    return np.asarray(SHAPE_GAIN * np.stack([aspect, aspect**2 / 2, size, size**2 / 2], axis=-1), np.float32)
