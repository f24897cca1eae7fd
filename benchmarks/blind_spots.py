"""How a bundled detector fares on altered photos, and on objects of each size.

    python benchmarks/blind_spots.py VOC2007 [LABEL]

It uses the test photos that hold the label and as many that do not, so its APs are above those on a whole test set.
"""

import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import levan
from levan.datasets.precision import match_boxes
from levan.images.loading import load_image

# Each gives the altered picture and its boxes.
CHANGES = {
    "unchanged": lambda picture, boxes: (picture, boxes),
    "grey": lambda picture, boxes: (picture.convert("L"), boxes),
    "an eighth as bright": lambda picture, boxes: (picture.point(lambda value: value // 8), boxes),
    "negative": lambda picture, boxes: (ImageOps.invert(picture), boxes),
    "blurred by 3 pixels": lambda picture, boxes: (picture.filter(ImageFilter.GaussianBlur(3)), boxes),
    "on its side": lambda picture, boxes: (picture.transpose(Image.Transpose.TRANSPOSE), boxes[:, [1, 0, 3, 2]]),
}
SIDES = [0, 50, 100, 200, np.inf]


def main(dataset, label="car"):
    detector, samples = levan.load(label), [sample.only(label) for sample in levan.read_dataset(dataset, "test")]
    holders = [sample for sample in samples if len(sample.boxes)]
    chosen = holders + [sample for sample in samples if not len(sample.boxes)][: len(holders)]
    print(f"{len(chosen)} photos")
    for name, change in CHANGES.items():
        pairs = (change(Image.fromarray(load_image(sample.image)), sample.boxes) for sample in chosen)
        altered = [replace(s, image=image, boxes=boxes) for s, (image, boxes) in zip(chosen, pairs, strict=True)]
        print(f"{name}: AP {100 * levan.evaluate(detector, altered).ap:.1f}")

    rows = []
    for sample, found in zip(holders, detector.detect_many(sample.image for sample in holders), strict=True):
        for box in sample.boxes[~sample.difficult]:
            rows.append((max(box[2:] - box[:2]), match_boxes(found.boxes, [box])[0].any()))
    sides, is_found = np.array(rows).T
    for low, high in pairwise(SIDES):
        own = is_found[(low <= sides) & (sides < high)]
        print(f"longer side from {low} to {high} pixels: {own.sum():.0f} of {len(own)} found at the default threshold")


if __name__ == "__main__":
    main(*sys.argv[1:])
