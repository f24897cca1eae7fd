"""Gives trained roots their first parts."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from levan.arrays import Floats, Ints
from levan.dpm.model import PART_SIZE, Component, Model

FIRST_NORM = 0.1
FIRST_DEFORMATION = (0.01, 0, 0.01, 0)


def add_parts(model: Model, count: int, rng: np.random.Generator) -> Model:
    """`model` with `count` parts on each root, cut from the enlarged root where its positive weights are strongest."""
    components: list[Component] = []
    for component in model.components:
        components.append(components[-1].mirrored() if component.is_mirror else _with_parts(component, count, rng))
    return replace(model, components=tuple(components))


def _with_parts(component: Component, count: int, rng: np.random.Generator) -> Component:
    enlarged = ndimage.zoom(component.root, (2, 2, 1), mode="nearest", grid_mode=True)
    energy = (np.maximum(enlarged[..., :-1], 0) ** 2).sum(axis=2)
    _, corners = max((_arrange(energy, count, rng) for _ in range(10)), key=lambda outcome: outcome[0])
    parts = np.array([enlarged[y : y + PART_SIZE, x : x + PART_SIZE] for y, x in corners])
    parts *= FIRST_NORM / (np.linalg.norm(parts.reshape(count, -1), axis=1) + 1e-12)[:, None, None, None]
    deformations = np.tile(FIRST_DEFORMATION, (count, 1))
    return replace(component, parts=parts, anchors=corners[:, ::-1], deformations=deformations, box_regression=None)


def _arrange(energy: Floats, count: int, rng: np.random.Generator) -> tuple[float, Ints]:
    """Places parts greedily, then moves each in turn to the most energy that the others leave uncovered."""
    corners = np.zeros((count, 2), int)
    gains = np.zeros(count)
    covers = np.zeros((count, *energy.shape), bool)
    for _ in range(20):
        before = corners.copy()
        for part in rng.permutation(count):
            covers[part] = False
            sums = sliding_window_view(energy * ~covers.any(axis=0), (PART_SIZE, PART_SIZE)).sum(axis=(2, 3))
            y, x = corners[part] = np.unravel_index(sums.argmax(), sums.shape)
            covers[part, y : y + PART_SIZE, x : x + PART_SIZE] = True
            gains[part] = sums.max()
        if (corners == before).all():
            break
    return float(gains @ gains), corners
