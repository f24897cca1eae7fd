"""Each stage through its public function. `detect` fuses the last two, so they do not add up to its time."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import levan
from levan.images.loading import load_image


@pytest.fixture(scope="module")
def horse(model_path):
    return levan.load(model_path("horse")).components


@pytest.fixture(scope="module")
def finest_levels(photos):
    return [levan.hog(photo, cell_size=4) for photo in photos]


def test_decode(measure, paths):
    assert measure("decode", "levan", load_image, paths)[0].shape == (375, 500, 3)


def test_hog(measure, photos):
    peers = {"pyfhog": import_module("pyfhog").extract_fhog_features} if find_spec("pyfhog") else {}
    assert measure("hog", "levan", levan.hog, photos, peers)[0].shape == (45, 61, 32)


def test_pyramid(measure, photos):
    pyramids = measure(
        "pyramid, 43 levels", "levan", lambda photo: len(levan.hog_pyramid(photo, n_jobs=1).levels), photos
    )
    assert pyramids[0] == 43


def test_correlate(measure, finest_levels, horse):
    parts = np.concatenate([component.parts for component in horse])
    job = "correlate, 48 parts, finest level"
    assert measure(job, "levan", lambda level: levan.correlate(level, parts).shape, finest_levels)[0] == (48, 87, 118)


def test_distance_transform(measure, finest_levels, horse):
    responses = [levan.correlate(level, horse[0].parts[0]) for level in finest_levels]
    job, deformation = "distance transform, 1 part, finest level", horse[0].deformations[0]
    results = measure(job, "levan", lambda response: levan.distance_transform(response, deformation), responses)
    assert (results[0].scores >= responses[0]).all()
