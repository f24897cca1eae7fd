"""How well the best detection's mask outlines the Weizmann horses, and how well its plain box does.

    python benchmarks/masks.py WEIZMANN MODEL...

WEIZMANN has `rgb` and `figure_ground`. The figure is the mean intersection over union with the true mask.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import levan
from levan.images.listing import list_images


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def main(folder, *models):
    photos = list_images(Path(folder, "rgb"))
    for model in models:
        detector, rows = levan.Detector(levan.load(model).models, cached=True), []
        results = detector.detect_many(photos, threshold=-2, max_detections=1, masks=True, n_jobs=1)
        for photo, best in zip(photos, results, strict=True):
            truth = np.asarray(
                Image.open(Path(folder, "figure_ground", photo.name)).convert("L").resize(best.image_size)
            )
            box = np.zeros(truth.shape, bool)
            for left, top, right, bottom in best.boxes.round().astype(int):
                box[top:bottom, left:right] = True
            rows.append([overlap(best.masks.any(axis=0), truth > 127), overlap(box, truth > 127)])
        print(f"{model}: mask {np.mean(rows, axis=0)[0]:.3f}, box {np.mean(rows, axis=0)[1]:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
