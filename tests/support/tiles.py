"""Two photos of one texture, and a detector that finds it, in the current folder."""

from pathlib import Path

import numpy as np
from PIL import Image

import levan
from levan.dpm.model import Component, Model

BOXES = {"1.png": [40, 24, 104, 88], "more/2.png": [80, 40, 144, 104]}


def photo(box):
    texture = np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8)
    picture = Image.new("RGB", (176, 128), "grey")
    picture.paste(Image.fromarray(texture).resize((64, 64), Image.Resampling.BICUBIC), box)
    return picture


def save_detector(*labels):
    """Writes tile.levan, with the same model under each label."""
    features = levan.hog(photo(BOXES["1.png"]))[2:10, 4:12]
    root = features - features.mean(axis=(0, 1))
    component = Component(2 * root / (root * features).sum(), bias=np.full(2, -1.0))
    models = [Model(label, (component,), threshold=0.5, provenance={"data": {"images": 1}}) for label in labels]
    levan.Detector(models).save("tile.levan")


def make_workspace(label):
    Path("photos/more").mkdir(parents=True)
    for name, box in BOXES.items():
        photo(box).save(f"photos/{name}")
    save_detector(label)
