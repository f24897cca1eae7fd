"""Drawn photos of letters in clutter, with their boxes."""

import numpy as np
from PIL import Image, ImageDraw

STROKES = {
    "F": [(0, 0, 0.3, 1), (0, 0, 1, 0.2), (0, 0.4, 0.75, 0.6)],
    "U": [(0, 0, 0.25, 1), (0.75, 0, 1, 1), (0, 0.8, 1, 1)],
}


def scene(seed, size=(150, 120), height=(56, 80), flipped=False, letter="F"):
    """Clutter with a letter in it, and the letter's box."""
    rng = np.random.default_rng(seed)
    picture = Image.fromarray(rng.integers(60, 200, (9, 11, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    for _ in range(8):
        pen.line((rng.random(4) * (size * 2)).tolist(), tuple(rng.integers(0, 256, 3)), 2)
    h = int(rng.integers(*height))
    w = h * 3 // 4
    x, y = int(rng.integers(size[0] - w + 1)), int(rng.integers(size[1] - h + 1))
    for left, top, right, bottom in STROKES[letter]:
        pen.rectangle((x + left * w, y + top * h, x + right * w - 1, y + bottom * h - 1), "white")
    if flipped:
        return np.asarray(picture)[:, ::-1], [[size[0] - x - w, y, size[0] - x, y + h]]
    return np.asarray(picture), [[x, y, x + w, y + h]]


def scenes(seeds, **keywords):
    return [list(column) for column in zip(*(scene(seed, **keywords) for seed in seeds), strict=True)]
