"""Scans HOG pyramids: exactly, by FFT, or with the cascade."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan import _core
from levan.arrays import Bytes
from levan.dpm.detection.cascade import make_cascade, statistics
from levan.dpm.detection.placements import Placements, Query
from levan.dpm.model import Model


class HogEngine:
    """A `fast` one scores in bytes, and only the windows that are promising or that a latent query allows."""

    def __init__(self, models: Sequence[Model], fast: bool) -> None:
        models = [_biases(model) if model.small_penalty else model for model in models]
        if fast:
            cascades = [make_cascade(component, model.voting) for model in models for component in model.components]
            encoders = statistics()["cell_encoder"], statistics()["patch_encoder"]
            self._scanner = _core.cascade_scanner(models, models[0].cell_size, cascades, *encoders)
        else:
            self._scanner = _core.fft_scanner(models, models[0].cell_size)

    def scan(self, image: Bytes, query: Query, threads: int) -> Placements:
        """The pyramid is never cached: computing it is as quick as reading it."""
        columns = self._scanner.scan(image, query.interval, query.native(), threads)
        return Placements(**columns, offsets=np.zeros((len(columns["scores"]), 4), np.float32))


def _biases(model: Model) -> Model:
    octaves, penalties = ([0, 1, 1], [1, 1, 0]) if model.extra_octave else ([0, 1], [1, 0])
    penalty = np.float32(penalties) * np.float32(model.small_penalty)
    return replace(model, components=tuple(replace(c, bias=c.bias[octaves] - penalty) for c in model.components))
