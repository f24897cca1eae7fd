"""Scans HOG pyramids: exactly, by FFT, or with the cascade."""

from collections.abc import Sequence

import numpy as np

from levan import _core
from levan.arrays import Bytes
from levan.dpm.detection.cascade import make_cascade, statistics
from levan.dpm.detection.placements import Placements, Query
from levan.dpm.model import Model


class HogEngine:
    """A `fast` one scores in bytes, and only the windows that are promising or that a latent query allows."""

    def __init__(self, models: Sequence[Model], fast: bool) -> None:
        if fast:
            cascades = [make_cascade(component, model) for model in models for component in model.components]
            encoders = (statistics()[name] for name in ("mean", "cell_encoder", "patch_encoder"))
            self._scanner = _core.cascade_scanner(models, models[0].cell_size, cascades, *encoders)
        else:
            self._scanner = _core.fft_scanner(models, models[0].cell_size)

    def scan(self, image: Bytes, query: Query, threads: int) -> Placements:
        """The pyramid is never cached: computing it is as quick as reading it."""
        columns = self._scanner.scan(image, query.interval, query.native(), threads)
        return Placements(**columns, offsets=np.zeros((len(columns["scores"]), 4), np.float32))
