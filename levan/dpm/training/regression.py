"""Learns to predict an object's box from where the root and the parts landed."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from levan import _core
from levan.arrays import Floats
from levan.dpm.detection.placements import Placements
from levan.dpm.model import Component, Model, mirror_edges
from levan.images.boxes import clip

# Shrinks the prediction towards the window itself, which matters while there are few examples.
RIDGE = 0.1


def fit_box_regression(model: Model, examples: Iterable[tuple[Placements, Floats, tuple[int, int]]]) -> Model:
    """`model` with box prediction, from single placements with their true box and their image's width and height."""
    rows: list[list[tuple[Floats, Floats]]] = [[] for _ in model.components]
    layouts = _core.Layouts([model])
    for found, truth, size in examples:
        index, window = int(found.components[0]), clip(found.windows, size)
        inputs, width, height = layouts.regression_inputs(found[:1], window[0].tolist())
        targets: Floats = (truth - window) / [width, height, width, height]
        if model.components[index].is_mirror:  # it teaches the component that it mirrors
            inputs[:-1:2] *= -1
            index, targets = index - 1, mirror_edges(targets.T).T
        rows[index].append((inputs, targets[0]))

    components: list[Component] = []
    for component, pairs in zip(model.components, rows, strict=True):
        if component.is_mirror:
            components.append(components[-1].mirrored())
        elif pairs:
            inputs, targets = (np.array(column) for column in zip(*pairs, strict=True))
            weights = np.linalg.solve(inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets)
            components.append(replace(component, box_regression=weights.T))
        else:
            components.append(component)
    return replace(model, components=tuple(components))
