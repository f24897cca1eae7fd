import numpy as np
import pytest

from levan.dpm.model import Component, Model
from levan.dpm.training.parts import add_parts


@pytest.fixture
def model():
    """Random weights in two mirrored pairs, with parts and box prediction."""
    rng = np.random.default_rng(0)
    components = []
    for shape in (4, 7), (6, 5):
        root = Component(rng.normal(0, 0.05, (*shape, 32)), rng.normal(-1, 0.1, 2), phrase=f"{shape[0]} rows")
        star = add_parts(Model("thing", (root,)), 3, rng).components[0]
        star = Component(
            **vars(star)
            | {
                "parts": rng.normal(0, 0.03, star.parts.shape),
                "deformations": rng.uniform(0.002, 0.02, (3, 4)),
                "box_regression": rng.normal(0, 0.05, (4, 9)),
            }
        )
        components += [star, star.mirrored()]
    return Model("thing", tuple(components), threshold=-1, calibration=(4.0, 1.0), provenance={"data": {"photos": 3}})


@pytest.fixture
def image():
    return np.random.default_rng(1).integers(0, 256, (110, 150, 3), np.uint8)
