"""A linear estimate of a component's score, which tells a fast scan where to look.

A root says little about its parts, so the parts are folded into it: each is spread over the places to which it tends
to move, and pooled to the root's cells. What the parts gain by moving grows with the texture under them, which is
close to linear in the features too. The filter that results is applied to a sketch of the pyramid,
in 32 bytes a cell, and before that to a rougher one, in 32 bytes for 3x3 cells.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from levan.arrays import Floats
from levan.dpm.model import Component
from levan.features.hog import CHANNELS

STATISTICS = Path(__file__).with_name("cascade.safetensors")
PATCH_SIDE = 3
CODE_ZERO, CODE_DEVIATION = 64, 14  # the mean and the standard deviation of a sketch's codes

# A filter's swing is the standard deviation of its response in photos, were their cells independent. A component's
# swing is that of all its parts and of ROOT_SHARE of its root: it sets how far scores stray from their estimates.
ROOT_SHARE = 0.2
MOVE_COST = 0.3  # in a part's swings: it tends to make moves that cost about this much

# The screen; see csrc/detect/screen.hpp.
HEADROOM, VOTER_HEADROOM = 3.0, 2.4  # in swings; a detection that needs votes has many windows to be found by
LEAST_DEVIATIONS = 2.55  # of the estimate above its mean in photos, which limits the work at any threshold
# That limit yields for a model to which photos look like its object, so that it never hides a score as high as this.
SURE_SCORE, SURE_HEADROOM = -0.6, 1.5
LOSS, SLACK = 1.5, 1.5  # times the share of variance that the rough estimate misses, and times the deviation of that

# Spreading, in swings; see csrc/detect/spread.hpp.
LEAST_WARM, WARMTH, ALLOWANCE, DEPTH = 1.0, 1.0, 0.6, 0.8
VOTER_DEPTH = 0.3  # as a score: a window further below the best one has little vote


class Linear(NamedTuple):
    """A component as filters over its root's cells and one more on each side.

    Attributes
    ----------
    weights : (rows, columns, 64)
        On a root cell, and on the mean of the four part cells under it. Only the latter has a truncation channel; the
        root's is the squared length of that mean.
    cover : (rows, columns)
        How much of the parts lies over each cell.
    freedom : (3,)
        What the parts' gain from moving is proportional to, in any photo.
    headroom : float
        The component's swing.
    """

    weights: Floats
    cover: Floats
    freedom: Floats
    swing: float


class Estimator(NamedTuple):
    """Filters on the two sketches, and the other fields of the engine's Estimator and Spreading, in order."""

    close: Floats
    rough: Floats
    bars: tuple[float, float, float, float]
    spreading: tuple[float, float, float, float]


@cache
def statistics() -> dict[str, Floats]:
    """What levan.dpm.detection.cascade_statistics measured."""
    return load_file(STATISTICS)


def linearise(component: Component, covariance: Floats) -> Linear:
    """The parts folded into the root, given the covariance of a cell's channels."""
    rows, columns = component.root.shape[:2]
    swings, root_swing = (
        np.sqrt((filters @ covariance * filters).sum(axis=(-3, -2, -1), dtype=np.float64).clip(1e-18))
        for filters in (component.parts, component.root)
    )
    moves = np.arange(-4, 5)
    spreads, freedom = [], np.array([swings.sum(), 0, 0])
    for axis, cells in ((1, rows), (0, columns)):
        quadratic, linear = component.deformations[:, 2 * axis : 2 * axis + 2].T[..., None]
        gains = -(quadratic * moves + linear) * moves / swings[:, None] / MOVE_COST
        totals = [np.logaddexp.reduce(gains / warmth, axis=1) * warmth for warmth in (1, 4)]
        freedom[1:] += np.array(totals) @ swings
        landings = component.anchors[:, axis, None, None] - moves[:, None] + np.arange(component.parts.shape[2 - axis])
        lands_on = landings[:, None] // 2 == np.arange(-1, cells + 1)[:, None, None]
        spreads.append((np.exp(gains - totals[0][:, None])[:, None, None] @ lands_on)[:, :, 0])
    down, across = spreads  # (part, cell, row or column of the part)

    weights = np.zeros((rows + 2, columns + 2, 2 * CHANNELS))
    weights[..., CHANNELS:] = np.tensordot(down, across[:, None] @ component.parts, ([0, 2], [0, 1]))
    weights[1:-1, 1:-1, : CHANNELS - 1] = component.root[..., :-1]
    weights[1:-1, 1:-1, -1] += component.root[..., -1]
    cover = down.mean(axis=2).T * swings @ across.mean(axis=2)
    return Linear(weights, cover, freedom, np.hypot(np.linalg.norm(swings), ROOT_SHARE * root_swing))


def estimator(component: Component, voting: bool) -> Estimator:
    """How a fast scan screens this component."""
    known = statistics()
    linear = linearise(component, known["covariance"])
    weights = linear.weights + linear.cover[..., None] * known["texture"]
    constant = weights.sum(axis=(0, 1)) @ known["mean"] + linear.freedom @ known["freedom"]
    close = (weights @ known["cell_decoder"]).astype(np.float32)
    patches = as_patches(close)
    rough = patches @ known["patch_decoder"]
    # Each patch is taken to vary on its own.
    variance, explained = (
        np.vdot(patches @ known["patch_covariance"], patches),
        np.vdot(rough, rough) * CODE_DEVIATION**2,
    )
    missed = max(1 - explained / variance, 0.01) if variance else 1
    sure = SURE_SCORE - component.bias.max() - constant - SURE_HEADROOM * linear.swing
    least, slack = min(LEAST_DEVIATIONS * np.sqrt(variance), sure), SLACK * np.sqrt(missed * variance)
    share = max(1 - LOSS * missed, 0.5) if least > 0 else 1
    bars = least, constant + (VOTER_HEADROOM if voting else HEADROOM) * linear.swing, share, slack
    depth = VOTER_DEPTH if voting else DEPTH * linear.swing
    spreading = constant + least + LEAST_WARM * linear.swing, WARMTH * linear.swing, ALLOWANCE * linear.swing, depth
    return Estimator(close, rough, bars, spreading)


def as_patches(close: Floats) -> Floats:
    """The part of a close filter that the rough one covers, with each patch's weights as one row."""
    rows, columns = close.shape[0] // PATCH_SIDE, close.shape[1] // PATCH_SIDE
    top, left = (int(cells % PATCH_SIDE == PATCH_SIDE - 1) for cells in close.shape[:2])
    covered = close[top : top + rows * PATCH_SIDE, left : left + columns * PATCH_SIDE]
    return covered.reshape(rows, PATCH_SIDE, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)
