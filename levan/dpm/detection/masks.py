"""The pixels of a detected object (section 5 of the LEVAN paper): a model's guess at them, sharpened by the colours.

Boxes here are fractions of the photo's width and height.
"""

from math import ceil, floor

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from levan.arrays import Bools, Bytes, Floats
from levan.dpm.appearance import SHAPE_SIZE
from levan.dpm.model import Model
from levan.features.deep.descriptors import descriptors, linear_scores
from levan.features.deep.encoding import Encoding
from levan.images.boxes import as_fractions_of
from levan.images.segmentation import log_odds, probability, resampled, sharpen

MARGIN = 0.15  # of a box on each side, which shows the colours of the surroundings
WORKING_SIDE = 128  # pixels, of the box with its margin
OUTSIDE = -8.0  # the log odds beyond the box
SHAPE_DOUBT, USUAL_FILL = 0.5, 0.5  # how weak a guess a shape is, and the share of its box that an object takes
MOST_TOKEN_ODDS, TOKEN_SHIFT, SURE_ODDS = 4.0, 0.5, 3.0


def object_mask(model: Model, component: int, pixels: Bytes, odds: Floats | None, box: Floats, out: Bools) -> None:
    """Marks the object of one detection in `out`, which covers the photo at any size. `odds` are `token_odds`."""
    view = BoxView(pixels, box)
    if odds is None:
        view.paint(view.segment_by_shape(_shape_of(model, component)), out)
    else:
        view.paint(view.segment(token_prior(raised_within(odds, box), view.picture.shape, box)), out)


def token_odds(encoding: Encoding, weights: Floats) -> Floats:
    """The log odds that each token shows the object."""
    return linear_scores(weights, descriptors(encoding.codes))


def token_prior(odds: Floats, shape: tuple[int, ...], box: ArrayLike = (0, 0, 1, 1)) -> Floats:
    """Those as a prior for pixels. A token that only touches the object counts as its own, so the odds are lowered."""
    return resampled((odds - TOKEN_SHIFT).clip(-MOST_TOKEN_ODDS, MOST_TOKEN_ODDS), shape, box)


def raised_within(odds: Floats, box: ArrayLike) -> Floats:
    """The odds, raised until the best fifth of a box that holds the object is sure. Tokens of hard objects are not."""
    best_fifth = np.quantile(resampled(odds, (SHAPE_SIZE, SHAPE_SIZE), box), 0.8)
    return odds + max(SURE_ODDS - float(best_fifth), 0)


def plain_shape() -> Floats:
    """The guess for an object of which nothing is known: the ellipse in its box."""
    offsets = np.linspace(-1, 1, SHAPE_SIZE)
    return probability(4 * (1 - np.hypot(offsets[:, None], offsets)))


class BoxView:
    """A box and its surroundings, at the size at which masks are found."""

    def __init__(self, pixels: Bytes, box: Floats, side: int = WORKING_SIDE) -> None:
        self.box, spans = box, np.tile(box[2:] - box[:2], 2)
        self._frame = (box + MARGIN * spans * [-1, -1, 1, 1]).clip(0, 1)
        corners = self._frame * (pixels.shape[1::-1] * 2)
        size = corners[2:] - corners[:2]
        width, height = np.ceil(size * side / max(size.max(), 1e-6)).clip(2).astype(int).tolist()
        picture = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR, tuple(corners.tolist()))
        self.picture = np.asarray(picture)

    def segment(self, prior: Floats, fill: float | None = None) -> Floats:
        """The log odds of the picture's pixels, from log odds that cover the box at any resolution.

        `fill` is the share of the box that the object is expected to take.
        """
        left, top, right, bottom = in_box = as_fractions_of(self._frame, self.box)
        rows, columns, _ = self.picture.shape
        ys, xs = (np.linspace(a, b, 2 * n + 1)[1::2] for a, b, n in [(top, bottom, rows), (left, right, columns)])
        is_inside = (np.abs(ys - 0.5) <= 0.5)[:, None] & (np.abs(xs - 0.5) <= 0.5)
        odds = np.where(is_inside, resampled(prior, (rows, columns), in_box), OUTSIDE)
        return sharpen(self.picture, odds, None if fill is None else fill * is_inside.mean())

    def segment_by_shape(self, shape: Floats) -> Floats:
        """The same from the chance that each place in the box is the object's."""
        return self.segment(log_odds(shape, SHAPE_DOUBT), USUAL_FILL)

    def mask(self, odds: Floats) -> Bools:
        """The picture's log odds as a mask that covers the box, or all of the box if no pixel is likely."""
        likely = self.within_box(odds, self.picture.shape) > 0
        return np.asarray(likely | ~likely.any())

    def within_box(self, odds: Floats, shape: tuple[int, ...]) -> Floats:
        """The part of a map of the picture that lies in the box."""
        return resampled(odds, shape, as_fractions_of(self.box, self._frame))

    def paint(self, odds: Floats, out: Bools) -> None:
        """Sets the likely pixels in a mask of the whole photo, or the likelier half of the box if there are none."""
        x1, y1, x2, y2 = self.box * (out.shape[::-1] * 2)
        if (target := out[floor(y1 + 1e-3) : ceil(y2 - 1e-3), floor(x1 + 1e-3) : ceil(x2 - 1e-3)]).size:
            inside = self.within_box(odds, target.shape)
            target |= inside >= (0 if inside.max() > 0 else np.median(inside))


def _shape_of(model: Model, component: int) -> Floats:
    if model.appearance is None or not len(model.appearance.shapes):
        return plain_shape()
    shape = model.appearance.shapes[model.mirror_pairs[component]]
    return np.asarray(shape[:, ::-1] if model.components[component].is_mirror else shape)
