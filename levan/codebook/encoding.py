"""Images as features: dense patches, pooled over a three-level spatial pyramid (section 3.4 of the paper).

Deep features may stand beside those, or in their place: the network's class token and its mean patch token.
"""

import logging
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from levan import _core
from levan.arrays import Bools, Bytes, Floats, Ints
from levan.codebook.model import Codebook
from levan.codebook.patches import CELLS, LARGEST, PIXELS, dense_patches, patch_boxes, working_image
from levan.errors import InputError
from levan.features.network import Network
from levan.images.loading import ImageLike, load_image, portable
from levan.parallel.cluster import active_cluster, spread_map
from levan.runs.progress import track

logger = logging.getLogger(__name__)

REGIONS = 1 + 4 + 16
MAX_SCALES = 6
LEAST_SIDE, MOST_SIDE = 224, 336  # pixels along the longer side of what the network sees
DEEP_LENGTH = 2 * 384
# Of the image and its mirror image. Unequal shares still tell left from right.
_VIEW_SHARES = (0.6, 0.4)
_SIXTEENTHS = np.arange(16).reshape(4, 4)
_VIEW_PLACES = _SIXTEENTHS.ravel(), _SIXTEENTHS[:, ::-1].ravel()
# The region of each level that a sixteenth lies in.
_REGIONS_OF = np.array([0 * _SIXTEENTHS, 1 + _SIXTEENTHS // 8 * 2 + _SIXTEENTHS % 4 // 2, 5 + _SIXTEENTHS]).reshape(
    3, 16
)
# Of responses. With equal weights the sixteenths, being most, would drown the whole image.
_REGION_WEIGHTS = np.repeat(np.array([1, 1 / 4, 1 / 16], np.float32), [1, 4, 16])


@dataclass(frozen=True)
class Sampling:
    """The sides of the dense patches, and the step between them in eighths of a side."""

    patch_sizes: Sequence[int]
    stride: int

    def __post_init__(self) -> None:
        sizes: Any = self.patch_sizes
        is_valid = np.ndim(sizes) == 1 and 0 < len(sizes) <= MAX_SCALES
        if not (is_valid and all(isinstance(size, Integral) and PIXELS <= int(size) <= LARGEST for size in sizes)):
            wanted = f"1 to {MAX_SCALES} whole numbers from {PIXELS} to {LARGEST}"
            raise InputError(f"patch_sizes must be {wanted}, got {sizes!r:.80}")
        if not (isinstance(self.stride, Integral) and 0 < self.stride <= CELLS):
            raise InputError(f"stride must be a whole number from 1 to {CELLS}, got {self.stride!r:.80}")

    def patches(self, shape: Sequence[int]) -> list[Ints]:
        """The patches of each size."""
        return [dense_patches(shape, [size], [self.stride]) for size in self.patch_sizes]


@dataclass(frozen=True, eq=False)
class Encoded:
    """The features of the images that could be read, by kind, and which images those are.

    The kinds are:

    responses : dense (n, scales * 21 * words), each region's highest score, squashed and weighted
    counts : sparse (n, 21 * concepts), roots of how many patches in a region match a concept, which sum to 1
    deep : dense (n, 768), the network's class token and mean patch token, each of length 1
    """

    features: dict[str, Any]
    is_read: Bools

    def joined(self) -> Any:
        return sparse.hstack(list(map(sparse.csr_array, self.features.values())), format="csr")


def kinds_of(features: str) -> tuple[str, ...]:
    """The kinds of features that the option `features` stands for."""
    if not isinstance(features, str) or features not in ("hog", "deep"):
        raise InputError(f"features must be 'hog' or 'deep', got {features!r:.80}")
    return ("responses", "counts", "deep") if features == "deep" else ("responses", "counts")


def feature_widths(codebook: Codebook, sampling: Sampling) -> dict[str, int]:
    """How many features of each kind an image has."""
    n_responses = len(sampling.patch_sizes) * REGIONS * len(codebook.words)
    return {"responses": n_responses, "counts": REGIONS * codebook.n_concepts, "deep": DEEP_LENGTH}


def image_list(images: Iterable[ImageLike]) -> list[ImageLike]:
    """Refuses one image, whose letters or rows would otherwise pass for many."""
    is_pixels = isinstance(images, np.ndarray) and images.dtype.kind not in "OU"
    shape: Any = getattr(images, "shape", ())
    is_one = is_pixels and (len(shape) < 3 or shape[2:] in [(1,), (3,), (4,)])
    if is_one or isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Iterable):
        raise InputError(f"images must be a list of paths, PIL images or arrays, got one {type(images).__name__}")
    return list(np.ravel(images) if not is_pixels and shape[1:] == (1,) else images)  # type: ignore[call-overload]


def encode(
    codebook: Codebook,
    sampling: Sampling,
    images: Sequence[ImageLike],
    n_jobs: int | None,
    *,
    kinds: Collection[str] = ("responses", "counts"),
    skips: bool = False,
    first: int = 0,
) -> Encoded:
    """An image that cannot be read raises, or with `skips` is logged and left out. `first` numbers the images."""
    widths = {kind: width for kind, width in feature_widths(codebook, sampling).items() if kind in kinds}
    network = Network() if "deep" in kinds else None

    def attempt(image: ImageLike) -> dict[str, Any] | str:
        rows: dict[str, Any] = {}
        try:
            working = working_image(image) if widths.keys() != {"deep"} else None
            shrunk = load_image(image, 2 * MOST_SIDE) if network else None
        except InputError as error:
            return str(error)
        if working is not None:
            rows["responses"], rows["counts"] = encode_concepts(codebook, sampling, working)
        if network and shrunk is not None:
            rows["deep"] = encode_deep(network, shrunk)
        return rows

    dense = {kind: np.empty((len(images), width), np.float32) for kind, width in widths.items() if kind != "counts"}
    counts, skipped = [], {}
    results = spread_map(attempt, map(portable, images) if active_cluster() else images, n_jobs)
    for index, result in enumerate(track(results, "Encoding", len(images))):
        if isinstance(result, str):
            cause = result if isinstance(images[index], str | os.PathLike) else f"image {first + index}: {result}"
            if not skips:
                raise InputError(cause)
            skipped[index] = cause
            continue
        for kind, matrix in dense.items():
            matrix[index - len(skipped)] = result[kind]
        if "counts" in widths:
            counts.append(result["counts"])
    for cause in skipped.values():
        logger.warning("skipped: %s", cause)
    n_read = len(images) - len(skipped)
    features = {
        kind: dense[kind][:n_read] if kind in dense else _stacked(counts, width) for kind, width in widths.items()
    }
    return Encoded(features, ~np.isin(np.arange(len(images)), list(skipped)))


def _stacked(rows: Sequence[Any], width: int) -> Any:
    return sparse.vstack([sparse.csr_array((0, width), dtype=np.float32), *rows], format="csr")


def encode_deep(network: Network, pixels: Bytes) -> Floats:
    """The network's class token and its mean patch token, each of length 1."""
    tokens = network.tokens(pixels, side=np.clip(max(pixels.shape[:2]), LEAST_SIDE, MOST_SIDE))
    halves = tokens.summary, tokens.patches.mean(axis=(0, 1))
    return np.concatenate([half / np.linalg.norm(half) for half in halves])


def encode_concepts(codebook: Codebook, sampling: Sampling, pixels: Bytes) -> tuple[Floats, Any]:
    """A working image's responses, and its counts as a sparse row."""
    n_scales = len(sampling.patch_sizes)
    patches, groups, scored = _layout(pixels.shape[:2], tuple(sampling.patch_sizes), sampling.stride)
    descriptors = _core.describe_patches(pixels, patches)
    responses = np.zeros((n_scales, REGIONS, len(codebook.words)), np.float32)
    counts, nearest = np.zeros(REGIONS * codebook.n_concepts, np.float32), codebook.assign(descriptors)
    for view, classifiers in enumerate([codebook.classifiers, codebook.mirrored_classifiers]):
        places, share, rows = _VIEW_PLACES[view], _VIEW_SHARES[view], scored[view]
        finest = classifiers.highest(descriptors[rows], groups[rows], 16 * n_scales).reshape(n_scales, 16, -1)[
            :, places
        ]
        quarters = finest.reshape(n_scales, 2, 2, 2, 2, -1).max(axis=(2, 4)).reshape(n_scales, 4, -1)
        responses += share * squashed(np.concatenate([quarters.max(axis=1, keepdims=True), quarters, finest], axis=1))
        columns = _REGIONS_OF[:, places[groups % 16]] * codebook.n_concepts + nearest[view]
        np.add.at(counts, columns.ravel(), np.float32(share))
    used = np.flatnonzero(counts > 0)
    roots = np.sqrt(counts[used])  # or sky and grass, which repeat one concept, outweigh an object
    row = roots / roots.sum(), used.astype(np.int32), np.array([0, len(used)], np.int32)
    return (responses * _REGION_WEIGHTS[:, None]).ravel(), sparse.csr_array(row, (1, len(counts)))


def squashed(scores: Floats) -> Floats:
    """A logistic function, since the chi-square map takes no negative values. It is steepest inside the margin."""
    return np.asarray(0.5 + 0.5 * np.tanh(scores - 0.5))


@lru_cache(maxsize=64)
def _layout(shape: tuple[int, int], sizes: tuple[int, ...], stride: int) -> tuple[Ints, Ints, list[slice]]:
    """The dense patches, 16 times the scale of each plus the sixteenth of its centre, and which each view scores.

    Maxima gain nothing from every patch, so each view's classifiers take one colour of a chessboard. At a stride of 1
    they take the even and the odd rows of one colour.
    """
    scales = Sampling(sizes, stride).patches(shape)
    boxes = patch_boxes(shape, patches := np.concatenate(scales))
    across, down = (2 * (boxes[:, :2] + boxes[:, 2:])).astype(np.int32).T
    firsts = np.repeat(16 * np.arange(len(sizes), dtype=np.int32), list(map(len, scales)))
    rows, cols = (patches[:, 1:] // stride % 2).T
    views = np.where(rows == cols, rows, 2) if stride == 1 else rows ^ cols
    order, ends = np.argsort(views, kind="stable"), np.bincount(views, minlength=2).cumsum()
    return patches[order], (firsts + 4 * down + across)[order], [slice(ends[0]), slice(*ends[:2])]
