"""The connected regions of a photo that show the concept, and how alike regions look."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from levan.arrays import Bools, Floats
from levan.dpm.detection.masks import token_odds, token_prior
from levan.features.deep.descriptors import descriptors, linear_scores, unit
from levan.features.deep.encoding import Encoding
from levan.images.segmentation import resampled, sharpen
from levan.webly.deep.views import View

LEAST_CELLS, MOST_REGIONS = 3, 6
LEAST_SHARE = 0.15  # of the largest region's area
LEAST_ODDS = 1.0  # a region's mean
STRAY_SHARE = 0.005  # of a region's area, which may lie beyond each side of its box
NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class Region:
    """Its box as fractions of the photo, the mean log odds of its tokens, and their mean descriptor."""

    box: Floats
    odds: float
    descriptor: Floats


def outline(view: View, weights: Floats) -> Bools:
    """Which pixels of the view's picture show the concept. Colours take off the rim of tokens around an object."""
    return sharpen(view.picture, token_prior(token_odds(view.encoding, weights), view.picture.shape)) > 0


def find_regions(encoding: Encoding, weights: Floats, mask: Bools | None = None) -> list[Region]:
    """The regions of a mask of any resolution, largest first. By default it is that of the tokens."""
    tokens = descriptors(encoding.codes)
    odds = linear_scores(weights, tokens)
    labels = ndimage.label(odds > 0 if mask is None else mask, np.ones((3, 3)))[0]
    areas = np.bincount(labels.ravel())[1:] * odds.size / labels.size
    regions = []
    for index in np.argsort(-areas, kind="stable")[:MOST_REGIONS]:
        if areas[index] >= LEAST_CELLS:
            own = labels == index + 1
            shares = resampled(own, odds.shape).ravel()
            mean_odds = float(np.average(odds.ravel(), weights=shares))
            if mean_odds > LEAST_ODDS and (mask is None or areas[index] >= LEAST_SHARE * areas.max()):
                regions.append(Region(box_around(own), mean_odds, unit(shares @ tokens.reshape(len(shares), -1))))
    return regions


def box_around(mask: Bools) -> Floats:
    """As fractions of the mask's width and height."""
    spans = []
    for counts in mask.sum(axis=0), mask.sum(axis=1):
        passed = np.r_[0, counts.cumsum()] / counts.sum()
        spans.append(np.interp([STRAY_SHARE, 1 - STRAY_SHARE], passed, np.linspace(0, 1, len(passed))))
    return np.transpose(spans).ravel()


class Likeness:
    """How like its nearest known instances a region is, where 1 is as like as those usually are to each other."""

    def __init__(self, known: Floats) -> None:
        self._known = known
        self._usual = max(float(np.median([self._cosine(each) for each in known])), 1e-6)

    def __call__(self, region: Region) -> float:
        return self._cosine(region.descriptor) / self._usual

    def _cosine(self, descriptor: Floats) -> float:
        """The nearest is passed over, since it may be the region itself."""
        nearest = np.sort(self._known @ descriptor)[-NEIGHBOURS - 1 :]
        return float(nearest[: max(len(nearest) - 1, 1)].mean())
