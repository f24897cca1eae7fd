"""Folders of drawn pictures, and one run learned from them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from drawn import draw_picture
from PIL import Image

import levan


@pytest.fixture(scope="session")
def draw():
    return draw_picture


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Carts split into two folders, kites, a phrase of mere clutter, and background."""
    root, rng, boxes = tmp_path_factory.mktemp("world"), np.random.default_rng(0), {}
    folders = {"red_cart": "cart", "toy_cart": "cart", "kite": "kite", "last_cart": None}
    for folder, kind in [*((f"images/{name}", kind) for name, kind in folders.items()), ("background", None)]:
        (root / folder).mkdir(parents=True)
        for index in range(24):
            path = root / folder / f"{index:02}.jpg"
            picture, boxes[path] = draw_picture(rng, kind)
            picture.save(path)
    (root / "images/kite/broken.jpg").write_bytes(b"<html>")
    Image.open(root / "images/kite/00.jpg").transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(
        root / "images/kite/copy.png"
    )
    Image.new("RGB", (300, 40)).save(root / "images/kite/banner.jpg")

    def learn(out, **options):
        options = {"images": root / "images", "background": root / "background", "n_jobs": 1} | options
        return levan.learn("cart", out=out, **options)

    return SimpleNamespace(root=root, boxes=boxes, learn=learn)


@pytest.fixture(scope="session")
def finished(world):
    """The folder of a finished run, which tests only read."""
    world.learn(world.root / "run")
    return world.root / "run"


@pytest.fixture
def run_copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")
