"""Models written for voc-release5, and what it made of one.

windows.csv has each window that voc-release5 (revision c0b8856, Octave 7.3) scored above -1.15 in picture.png: the rows
that `imgdetect` gives for car.levan saved as a .mat file. boxes.csv has what its PASCAL post-processing leaves of them.
The model is one mirror pair of the bundled car detector, and the picture is drawn.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import levan
from levan.dpm.detection.scanning import Scanner
from levan.dpm.model import Component
from levan.images.boxes import intersections
from levan.images.loading import load_image

PARITY = Path(__file__).with_name("parity")
TO_REFERENCE = np.array([1, 1, 0, 0])


def round_trip(model, path):
    levan.Detector([model]).save(path)
    return levan.load(path)


def test_the_reference_scores_an_exported_model_as_levan_does(tmp_path):
    (model,), picture = levan.load(PARITY / "car.levan").models, load_image(PARITY / "picture.png")
    windows, boxes = (np.loadtxt(PARITY / f"{name}.csv", delimiter=",") for name in ("windows", "boxes"))
    exported = round_trip(model, tmp_path / "car.mat")
    for each in model, exported.models[0]:
        placed = Scanner([each]).scan(picture, each.interval, threshold=-1.15)
        assert len(placed) == len(windows) > 30
        for *box, component, score in windows:
            same = (abs(placed.windows + TO_REFERENCE - box).max(axis=1) < 1e-3) & (placed.components == component - 1)
            assert placed.scores[same] == pytest.approx([score], abs=1e-5)
    found = exported.detect(picture, threshold=-1.15)
    assert_allclose(np.c_[found.boxes + TO_REFERENCE, found.scores], boxes, atol=0.01)


def test_a_model_comes_back_whole_and_mirrors_share_their_weights(model, tmp_path):
    (back,) = round_trip(replace(model, label="Größe 马"), tmp_path / "thing.MAT").models
    assert (back.label, back.overhang, back.interval) == ("Größe 马", model.overhang, model.interval)
    for first, second in zip(model.components, back.components, strict=True):
        assert first.is_mirror == second.is_mirror
        for name in "root", "parts", "anchors", "deformations", "box_regression", "bias":
            assert_allclose(getattr(second, name), getattr(first, name), atol=1e-7)
    stored = loadmat(tmp_path / "thing.MAT", simplify_cells=True)["model"]
    assert [block["type"] for block in stored["blocks"]].count("F") == len(stored["filters"]) / 2


def test_only_one_hog_model_fits_and_only_levans_own_file_is_replaced(model, tmp_path):
    path = tmp_path / "thing.mat"
    with pytest.raises(levan.InputError, match="one model, not 2"):
        levan.Detector([model, model]).save(path)
    round_trip(model, path)
    assert round_trip(replace(model, label="new"), path).labels == ("new",)
    path.write_bytes(b"MATLAB 5.0 MAT-file, and the user's")
    with pytest.raises(levan.InputError, match="overwrite"):
        round_trip(model, path)


@pytest.mark.parametrize("n_with_parts", [0, 2])
def test_three_biases_and_unequal_parts_keep_their_scores(model, image, tmp_path, n_with_parts):
    roots = [Component(each.root, [-1.3, -1.1, -0.9]) for each in model.components[n_with_parts:]]
    model = replace(model, components=(*model.components[:n_with_parts], *roots), extra_octave=True)
    detectors = levan.Detector([model]), round_trip(model, tmp_path / "thing.mat")
    first, second = (each.detect(image, threshold=-0.8, overlap=None, predict_boxes=False) for each in detectors)
    # Parts keep a window from lying almost wholly outside the image, so only those that reach its middle are compared.
    first, second = (each[intersections(each.boxes, [35, 35, 115, 75])[:, 0] > 0] for each in (first, second))
    assert len(first) > 50
    assert_allclose(second.scores, first.scores, atol=1e-5)
    assert_array_equal(second.boxes[:10], first.boxes[:10])
