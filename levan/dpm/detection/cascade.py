"""Each component's cascade: linear estimates of its score, which tell a fast scan where to look.

The idea of pruning with cheap scores on projected features is from Felzenszwalb, Girshick and McAllester (2010). Unlike
their cascade, this one needs no training photos. A root says little about its parts, so the parts are folded into it:
each is blurred over the places to which it tends to move, and pooled to the root's cells. What the parts gain by
moving grows with the texture under them, which is close to linear in the features too. The filter that results is
applied to features projected to 32 bytes a cell, and before that to a coarser projection, of 32 bytes for 3x3 cells.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from levan._core import MAX_SHIFT, PATCH_SIDE
from levan.arrays import Floats
from levan.dpm.model import Component, Model
from levan.features.hog import CHANNELS

STATISTICS = Path(__file__).with_name("cascade.safetensors")
CODE_DEVIATION = 14  # the standard deviation of projected features

# A filter's deviation is the standard deviation of its response in photos, were their cells independent. A component's
# is that of all its parts and of ROOT_SHARE of its root: it sets how far scores stray from their estimates.
ROOT_SHARE = 0.2
MOVE_COST = 0.3  # in a part's deviations: it tends to make moves that cost about this much
TEMPERATURES = 1, 4  # times MOVE_COST, of the soft maxima over a part's moves that predict its deformation gain

# The bars of the stages; see csrc/detect/cascade/cascade.hpp. An object's fine estimate is about 0.65 of its score's
# excess over the mean score, and seldom under Rules.fine_share of it. That share grows by SHARE_RISES as the
# estimate's standard deviation reaches these multiples of the component's deviation, as with smooth filters.
DEVIATION_RATIOS, SHARE_RISES = (0.9, 1.6, 2.0, 2.4), (-0.04, 0.055, 0.16, 0.2)
FINE_SLACK = 1.5  # in deviations
# In the estimate's standard deviations. A higher bar would save no work, and hide sharp peaks between coarse estimates.
MOST_ESTIMATE = 5.0
# The least bars, which bound the work at low thresholds. The first is in the estimate's own standard deviations, and
# the others lie so many deviations above it.
LEAST_ESTIMATE, LEAST_SEED, LEAST_CLIMBING = 2.7, 0.6, 1.0
# They yield for a model to which photos look like its object. None exceeds its share of the excess of SURE_SCORE, and
# the first stays FINE_SLACK under that of NEARLY_SURE_SCORE.
SURE_SCORE, NEARLY_SURE_SCORE, SEED_SHARE, CLIMBING_SHARE = 0.0, -0.6, 0.52, 0.62
# A voting model's goal goes no lower than this, unless its default threshold is within THRESHOLD_ROOM of that.
LEAST_GOAL, THRESHOLD_ROOM = -0.6, 0.55

COARSE_LOSS, COARSE_SLACK = 2.0, 1.7  # times the share of variance that it misses, and times the deviation of that
COARSE_TOLERANCE, PEAK_SLACK = 0.0, 0.7  # in the estimate's standard deviations


class Rules(NamedTuple):
    """The settings that depend on whether a model's windows vote. Those from `seed_slack` on are in deviations."""

    vote_gain: float
    voting_depth: float
    fine_share: float
    seed_slack: float
    climbing_slack: float
    leeway: float
    climbing_depth: float


# A detection that needs votes has many windows to be found by, but needs the lesser ones too.
WITH_VOTES = Rules(
    vote_gain=0.1, voting_depth=0.55, fine_share=0.44, seed_slack=3.5, climbing_slack=2.2, leeway=1, climbing_depth=0.5
)
WITHOUT_VOTES = Rules(
    vote_gain=0, voting_depth=0, fine_share=0.41, seed_slack=2.5, climbing_slack=1.5, leeway=0, climbing_depth=0.8
)


class FoldedComponent(NamedTuple):
    """A component as filters over its root's cells and one more on each side.

    Attributes
    ----------
    weights : (rows, columns, 64)
        On a root cell, and on the mean of the four part cells under it. Only the latter has a truncation channel; the
        root's is the squared length of that mean.
    cover : (rows, columns)
        How much of the parts lies over each cell.
    gain_terms : (3,)
        What the parts' deformation gain is linear in, in any photo.
    deviation : float
        The component's response deviation.
    """

    weights: Floats
    cover: Floats
    gain_terms: Floats
    deviation: float


class Bar(NamedTuple):
    least: float
    share: float
    slack: float


class Cascade(NamedTuple):
    """What the engine needs to scan one component fast. csrc/detect/cascade/cascade.hpp explains the fields."""

    fine: Floats
    coarse: Floats
    mean_score: float
    vote_gain: float
    least_goal: float
    most_goal: float
    leeway: float
    fine_bar: Bar
    coarse_share: float
    coarse_slack: float
    coarse_tolerance: float
    peak_slack: float
    seed_bar: Bar
    climbing_bar: Bar
    climbing_depth: float
    voting_depth: float


@cache
def statistics() -> dict[str, Floats]:
    """What levan.dpm.detection.cascade_statistics measured."""
    return load_file(STATISTICS)


def fold(component: Component, covariance: Floats) -> FoldedComponent:
    """The parts folded into the root, given the covariance of a cell's channels."""
    rows, columns = component.root.shape[:2]
    deviations = _response_deviation(component.parts, covariance)
    down, down_gains = _landings(component, deviations, vertical=True)
    across, across_gains = _landings(component, deviations, vertical=False)

    weights = np.zeros((rows + 2, columns + 2, 2 * CHANNELS))
    blurred_across = across[:, None] @ component.parts  # (part, row of the part, column of cells, channel)
    weights[..., CHANNELS:] = np.tensordot(down, blurred_across, ([0, 2], [0, 1]))
    weights[1:-1, 1:-1, : CHANNELS - 1] = component.root[..., :-1]
    weights[1:-1, 1:-1, -1] += component.root[..., -1]
    cover = down.mean(axis=2).T * deviations @ across.mean(axis=2)
    gain_terms = np.r_[deviations.sum(), (down_gains + across_gains) @ deviations]
    deviation = np.hypot(np.linalg.norm(deviations), ROOT_SHARE * _response_deviation(component.root, covariance))
    return FoldedComponent(weights, cover, gain_terms, deviation)


def _response_deviation(filters: Floats, covariance: Floats) -> Floats:
    variances = (filters @ covariance * filters).sum(axis=(-3, -2, -1), dtype=np.float64)
    return np.asarray(np.sqrt(variances.clip(1e-18)))


def _landings(component: Component, deviations: Floats, vertical: bool) -> tuple[Floats, Floats]:
    """Where the parts tend to lie along one axis.

    The first array is (part, root cell, row or column of the part): the chance that the latter lands on that cell. The
    second is (temperature, part): the soft maximum of the gains of the part's moves.
    """
    xy, axis = (1, 0) if vertical else (0, 1)
    shifts = np.arange(-MAX_SHIFT, MAX_SHIFT + 1)
    quadratic, linear = component.deformations[:, 2 * xy : 2 * xy + 2].T[..., None]
    gains = -(quadratic * shifts + linear) * shifts / (deviations[:, None] * MOVE_COST)
    soft_maxima = np.array([np.logaddexp.reduce(gains / each, axis=1) * each for each in TEMPERATURES])
    chances = np.exp(gains - soft_maxima[0][:, None])  # (part, shift)

    part_cells = component.anchors[:, xy, None, None] - shifts[:, None] + np.arange(component.parts.shape[1 + axis])
    root_cells = np.arange(-1, component.root.shape[axis] + 1)
    lands_on = part_cells[:, None] // 2 == root_cells[:, None, None]  # (part, root cell, shift, row or column)
    return (chances[:, None, None] @ lands_on)[:, :, 0], soft_maxima


def make_cascade(component: Component, model: Model) -> Cascade:
    known, rules = statistics(), WITH_VOTES if model.voting else WITHOUT_VOTES
    folded = fold(component, known["covariance"])
    deviation = folded.deviation
    weights = folded.weights + folded.cover[..., None] * known["texture"]
    mean_score = weights.sum(axis=(0, 1)) @ known["mean"] + folded.gain_terms @ known["gain"]  # less the bias

    fine = (weights @ known["cell_decoder"]).astype(np.float32)
    patches = as_patches(fine)
    coarse = patches @ known["patch_decoder"]
    # Each patch is taken to vary on its own.
    fine_variance = np.vdot(patches @ known["patch_covariance"], patches)
    coarse_variance = np.vdot(coarse, coarse) * CODE_DEVIATION**2
    missed = max(1 - coarse_variance / fine_variance, 0.01) if fine_variance else 1

    highest_mean = mean_score + component.bias.max()
    fine_deviation = np.sqrt(fine_variance)

    def least_bar(deviations_above: float, share: float) -> float:
        nearly_sure = NEARLY_SURE_SCORE - highest_mean - FINE_SLACK * deviation
        usual = min(LEAST_ESTIMATE * fine_deviation, nearly_sure) + deviations_above * deviation
        return float(min(usual, share * (SURE_SCORE - highest_mean)))

    fine_share = rules.fine_share + float(np.interp(fine_deviation / deviation, DEVIATION_RATIOS, SHARE_RISES))
    most_goal = model.threshold - rules.vote_gain  # so a higher threshold only shortens the default's list
    if most_goal > highest_mean:
        fine_share = min(fine_share, MOST_ESTIMATE * fine_deviation / (most_goal - highest_mean))
    fine_bar = Bar(least_bar(0, fine_share), fine_share, FINE_SLACK * deviation)
    return Cascade(
        fine,
        coarse,
        mean_score,
        vote_gain=rules.vote_gain,
        least_goal=min(LEAST_GOAL, model.threshold - THRESHOLD_ROOM) if model.voting else -np.inf,
        most_goal=most_goal,
        leeway=rules.leeway * deviation,
        fine_bar=fine_bar,
        coarse_share=max(1 - COARSE_LOSS * missed, 0.5) if fine_bar.least > 0 else 1,
        coarse_slack=COARSE_SLACK * np.sqrt(missed) * fine_deviation,
        coarse_tolerance=COARSE_TOLERANCE * fine_deviation,
        peak_slack=PEAK_SLACK * fine_deviation,
        seed_bar=Bar(least_bar(LEAST_SEED, SEED_SHARE), 1, rules.seed_slack * deviation),
        climbing_bar=Bar(least_bar(LEAST_CLIMBING, CLIMBING_SHARE), 1, rules.climbing_slack * deviation),
        climbing_depth=rules.climbing_depth * deviation,
        voting_depth=rules.voting_depth,
    )


def as_patches(fine: Floats) -> Floats:
    """The part of a fine filter that the coarse one covers, with each patch's weights as one row."""
    rows, columns = fine.shape[0] // PATCH_SIDE, fine.shape[1] // PATCH_SIDE
    top, left = (int(cells % PATCH_SIDE == PATCH_SIDE - 1) for cells in fine.shape[:2])
    covered = fine[top : top + rows * PATCH_SIDE, left : left + columns * PATCH_SIDE]
    return covered.reshape(rows, PATCH_SIDE, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)
