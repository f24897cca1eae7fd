"""The foreground that a run on HOG learns, with no masks drawn."""

import json

import numpy as np
from PIL import Image, ImageDraw

import levan
from levan.dpm.detection.masks import BoxView
from levan.webly.hog.shapes import shared_shape
from levan.webly.run.results import Instance


def test_instances_of_any_colour_and_direction_give_their_shape():
    rng, members = np.random.default_rng(0), []
    for index in range(12):
        picture = Image.new("RGB", (100, 100), tuple(rng.integers(0, 100, 3)))
        ImageDraw.Draw(picture).polygon(
            [20, 20, 80, 20, 80, 40, 40, 40, 40, 80, 20, 80], tuple(rng.integers(150, 255, 3))
        )
        pixels, box = np.asarray(picture)[:, :: (-1) ** index], (0.2, 0.2, 0.8, 0.8)
        members.append((Instance(box, is_mirrored=bool(index % 2)), BoxView(pixels, np.array(box), 48)))
    truth = np.ones((24, 24), bool)
    truth[8:, 8:] = False
    assert ((shared_shape(members) > 0.5) == truth).mean() > 0.9


def test_a_run_keeps_its_shapes_and_exports_outlines(finished):
    (model,) = levan.load(finished / "cart.levan").models
    assert len(model.appearance.shapes) == model.mirror_pairs[-1] + 1
    for annotation in json.loads((finished / "boxes.json").read_text())["annotations"]:
        corner, size = np.reshape(annotation["bbox"], (2, 2))
        outline = np.reshape(annotation["segmentation"][0], (-1, 2))
        assert (outline > corner - 0.1).all() and (outline < corner + size + 0.1).all()
        assert 0.2 < annotation["area"] / size.prod() <= 1.001
