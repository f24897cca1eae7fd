"""Drawn pictures of two kinds of object on random clutter, and one run learned from them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import levan


def draw_picture(rng, kind=None, size=(160, 128), share=(0.5, 0.7)):
    """A picture, and the box of the object in it."""
    blotches = rng.integers(60, 200, (6, 8, 3), np.uint8)
    picture = Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    for _ in range(12):
        pen.line((rng.random(4) * (size * 2)).tolist(), tuple(rng.integers(0, 256, 3)), 2)
    span = size[0] * rng.uniform(*share) * np.array([1, 0.7])
    corner = (size - span) * rng.uniform(0.3, 0.7, 2)

    def at(*points):
        return (corner + np.reshape(points, (-1, 2)) * span).ravel().tolist()

    if kind == "cart":
        pen.polygon(at(0, 0.75, 0, 0.35, 0.2, 0.35, 0.3, 0, 0.6, 0, 0.7, 0.35, 1, 0.4, 1, 0.75), "#d01010", "black", 2)
        for x in 0.1, 0.62:
            pen.ellipse(at(x, 0.6, x + 0.28, 1), "white", "black", 4)
    if kind == "kite":
        pen.polygon(at(0.5, 0, 1, 0.5, 0.5, 1, 0, 0.5), "#ffff30", "black", 3)
        pen.polygon(at(0.5, 0.25, 0.75, 0.5, 0.5, 0.75, 0.25, 0.5), "#101060")
    return picture, np.array(at(0, 0, 1, 1))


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
