"""Scans HOG pyramids: exactly, by FFT, or with the cascade."""

from collections.abc import Sequence

import numpy as np

from levan import _core
from levan.arrays import Bytes
from levan.dpm.detection.cascade import estimator, statistics
from levan.dpm.detection.placements import Placements, Query
from levan.dpm.model import Model


class HogEngine:
    """A `fast` one scores in bytes, and only the windows that are promising or that a latent query allows."""

    def __init__(self, models: Sequence[Model], fast: bool) -> None:
        mixtures = [
            (
                [(c.root, c.bias.tolist(), c.parts, c.anchors, c.deformations, c.is_mirror) for c in model.components],
                *model.overhang,
                model.extra_octave,
                model.small_penalty,
            )
            for model in models
        ]
        if fast:
            estimators = [estimator(c, model.voting) for model in models for c in model.components]
            encoders = statistics()["cell_encoder"], statistics()["patch_encoder"]
            self._scanner = _core.fast_scanner(mixtures, models[0].cell_size, estimators, *encoders)
        else:
            self._scanner = _core.exact_scanner(mixtures, models[0].cell_size)

    def scan(self, image: Bytes, query: Query, threads: int) -> Placements:
        """The pyramid is never cached: computing it is as quick as reading it."""
        columns = self._scanner.scan(
            image,
            query.interval,
            query.threshold,
            query.min_size,
            query.max_size,
            query.limit,
            query.latent,
            query.boxes,
            query.overlap,
            query.frame,
            query.features,
            threads,
        )
        return Placements(*columns, offsets=np.zeros((len(columns[0]), 4), np.float32))
