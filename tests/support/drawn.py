"""Drawn pictures of two kinds of object on random clutter, for tests that learn."""

import numpy as np
from PIL import Image, ImageDraw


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


def draw_folder(folder, kind, count, seed=0, **keywords):
    """Saves numbered pictures, and gives the box in each by its path."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, boxes = np.random.default_rng([seed, *folder.name.encode()]), {}
    for index in range(count):
        path = folder / f"{index:02}.jpg"
        picture, boxes[path] = draw_picture(rng, kind, **keywords)
        picture.save(path)
    return boxes
