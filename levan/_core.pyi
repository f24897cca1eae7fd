from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levan.arrays import Bytes, Floats, Ints

MIRRORED_CHANNELS: list[int]

# root, bias, parts, anchors, deformations, is_mirror
_Star = tuple[Floats, Sequence[float], Floats, Ints, Floats, bool]
# stars, rows and columns of padding, extra_octave, small_penalty
_Mixture = tuple[Sequence[_Star], int, int, bool, float]
# close, rough, bars, spreading
_Estimator = tuple[Floats, Floats, Sequence[float], Sequence[float]]

def active_target() -> str: ...
def supported_targets() -> list[str]: ...
def resize(image: NDArray[Any], scale: float, /) -> NDArray[np.float64]: ...
def hog(image: NDArray[Any], cell_size: int, /) -> NDArray[np.float32]: ...
def hog_pyramid(
    image: NDArray[Any], cell_size: int, interval: int, extra_octave: bool, threads: int, /
) -> list[tuple[float, NDArray[np.float32]]]: ...
def correlate(features: Floats, filters: Floats, /) -> NDArray[np.float32]: ...
def distance_transform(scores: Floats, deformation: Sequence[float], /) -> tuple[NDArray[np.float32], Ints, Ints]: ...
def suppress(boxes: Floats, overlap: float, mutual: float, groups: Ints = ..., /) -> Ints: ...
def patch_cells(length: int, side: int, /) -> int: ...
def describe_patches(image: Bytes, patches: Ints, /) -> Bytes: ...
def window_saliency(image: Bytes, windows: Ints, /) -> NDArray[np.float32]: ...
def match_bytes(rows: Bytes, panels: Ints, offsets: Ints, best_only: bool, /) -> NDArray[np.int32]: ...
def pool_bytes(rows: Bytes, panels: Ints, offsets: Ints, groups: Ints, n_groups: int, /) -> NDArray[np.int32]: ...
def tally_votes(
    boxes: Floats, scores: Floats, kept: Sequence[int], overlap: float, temperature: float, groups: Ints = ..., /
) -> Floats: ...
def exact_scanner(mixtures: Sequence[_Mixture], cell_size: int, /) -> Scanner: ...
def fast_scanner(
    mixtures: Sequence[_Mixture],
    cell_size: int,
    estimators: Sequence[_Estimator],
    cell_encoder: Floats,
    patch_encoder: Floats,
    /,
) -> Scanner: ...

class Scanner:
    def scan(
        self,
        image: NDArray[Any],
        interval: int,
        threshold: float,
        min_size: float,
        max_size: float,
        limit: int,
        latent: bool,
        boxes: Floats,
        overlap: float,
        frame: Sequence[float],
        with_features: bool,
        threads: int,
        /,
    ) -> tuple[Floats, Ints, Ints, Ints, Ints, Floats, Floats, Ints, Bytes]: ...
