"""What users call, in Python and as whole processes, each beside the least that the job needs."""

import io
import os
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec

import pytest
from PIL import Image

import levan
from levan.images.listing import list_images
from levan.images.loading import load_image
from levan.supervised.evaluation import THRESHOLD

DEEP = pytest.param("deep", marks=pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs levan[deep]"))
pytestmark = pytest.mark.benchmark(timer=lambda: time.process_time() + sum(os.times()[2:4]))


def python(*arguments, folder=None):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=folder, check=True, capture_output=True).stdout


def command(line, folder=None):
    return python("-m", "levan", *line.split(), folder=folder)


def importing(_):
    python("-c", "import numpy, PIL.Image")


def decode(path, and_encode=False):
    with Image.open(path) as image:
        image.load()
        if and_encode:
            image.save(io.BytesIO(), "JPEG", quality=92, subsampling=0)


def detect_all(detector, photos, **options):
    return sum(map(len, detector.detect_many(photos, fast=True, n_jobs=1, **options)))


def linked(paths, folder):
    (folder / "photos").mkdir()
    for index, path in enumerate(paths):
        (folder / f"photos/{index}{path.suffix}").symlink_to(path)
    return folder


@pytest.mark.parametrize("line", ["--help", "show horse"])
def test_small_commands(measure, tmp_path, line):
    assert measure(f"levan {line}", "levan", partial(command, folder=tmp_path), [line], {"importing": importing})[0]


@pytest.mark.parametrize("features", ["hog", DEEP])
@pytest.mark.parametrize("model", ["person", "voc", "voc --fast"])
def test_one_photo(measure, paths, tmp_path, model, features):
    line = f"detect {model} photos --features {features} --threshold -1 -j 1"
    run = partial(command, folder=linked(paths[:1], tmp_path))
    assert b"person" in measure(f"levan detect {model}, {features}", "levan", run, [line], {"importing": importing})[0]


@pytest.mark.parametrize("features", ["hog", DEEP])
@pytest.mark.parametrize("fast", [False, True])
def test_a_camera_photo_in_python(measure, camera_photos, features, fast):
    detect = partial(levan.load("person", features=features).detect, fast=fast, n_jobs=1)
    job, inputs = f"detect in 12 megapixels, {features}, fast={fast}", [camera_photos / "on its side.jpg"]
    assert measure(job, "levan", detect, inputs, {"decoding": decode})[0].image_size == (3000, 4000)


@pytest.mark.parametrize("draws", [False, True])
def test_a_folder_of_camera_photos(measure, camera_photos, tmp_path, draws):
    paths = list_images(camera_photos) * 6
    line = "detect person photos --fast -j 1 --format json" + " --draw drawn" * draws
    least = {"coding": lambda _: [decode(path, draws) for path in paths]}
    run = partial(command, folder=linked(paths, tmp_path))
    assert measure(f"levan detect, 12 camera photos, draws={draws}", "levan", run, [line], least)[0]


@pytest.mark.parametrize("draws", [False, True])
def test_a_folder_of_small_photos(measure, shared, tmp_path, draws):
    paths = list_images(shared / "data/background")[:100]
    detector, photos = levan.load("person"), list(map(load_image, paths))
    line = "detect person photos --fast -j 1 --format json" + " --draw drawn" * draws
    run, least = partial(command, folder=linked(paths, tmp_path)), {"detection": lambda _: detect_all(detector, photos)}
    assert b"person" in measure(f"levan detect, 100 photos, draws={draws}", "levan", run, [line], least)[0]


@pytest.mark.parametrize("options", ["", "--report report.html"])
def test_evaluating(measure, shared, tmp_path, options):
    (tmp_path / "voc").symlink_to(shared / "data/voc2007")
    photos = [load_image(sample.image) for sample in levan.read_dataset(tmp_path / "voc", "trainval")]
    alone = partial(detect_all, levan.load("horse"), photos, threshold=THRESHOLD)
    line, run = f"evaluate horse voc --split trainval --fast -j 1 {options}", partial(command, folder=tmp_path)
    job = f"levan evaluate, {len(photos)} photos {options}"
    assert b"horse" in measure(job, "levan", run, [line], {"detection": lambda _: alone()})[0]
