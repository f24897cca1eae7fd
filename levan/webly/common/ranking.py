"""How images rank among the background, in terms that mean the same for any size of background pool.

A count of the background images that outscore an image depends on how many there are, and is 0 for most good images
when they are few. So a normal distribution is fitted to the background's scores, and ranks are read from that.
"""

import numpy as np
from scipy.special import stdtr

from levan.arrays import Floats

ODDS = 19  # background images to each positive, so that chance has an average precision of 5%


def standardise(scores: Floats, background: Floats) -> Floats:
    """Scores in standard deviations above the background's mean. Each column may be another classifier's."""
    return np.asarray((scores - background.mean(axis=0)) / np.maximum(background.std(axis=0), 1e-6))


def steady_precision(standard_scores: Floats, n_background: int) -> float:
    """The average precision that these positives can expect among ODDS times as many background images."""
    # Student's t allows for the error in a mean and a deviation taken from few images.
    ahead = stdtr(n_background - 1, np.sort(-standard_scores) * np.sqrt((n_background - 1) / (n_background + 1)))
    recall = np.arange(1, len(ahead) + 1) / max(len(ahead), 1)
    return float(np.mean(recall / (recall + ODDS * ahead))) if len(ahead) else 0.0


def similarity_of(medians: Floats) -> Floats:
    """Edge weights from 0 to 1, where `medians[i, j]` is the median standard score of i's images under j's classifier.

    It is the geometric mean, over both directions, of that median rank as a share of the classifier's own: 1 when
    each classifier ranks the other's images as high as its own, 0 when either takes them for background.
    """
    shares = medians.clip(0) / np.maximum(medians.diagonal(), 1e-3)
    shares *= shares.T
    return np.asarray(np.sqrt(shares, out=shares).clip(0, 1, out=shares))
