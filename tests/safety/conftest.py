import numpy as np
import pytest


@pytest.fixture(scope="session")
def picture():
    return np.random.default_rng(0).integers(0, 256, (56, 72, 3), np.uint8)
