"""Whole processes by the clock: start-up, loading the model, decoding, detecting and printing."""

import subprocess
import sys
import time

import pytest

import levan

pytestmark = pytest.mark.benchmark(timer=time.perf_counter)


def run(arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def models(model_path, tmp_path_factory):
    converted = tmp_path_factory.mktemp("models") / "horse.levan"
    levan.load(model_path("horse")).save(converted)
    return {".levan": converted, ".mat": model_path("horse")}


def test_python_with_numpy_and_pillow(measure):
    """The floor under any command that reads an image."""
    program = ["-c", "import numpy, PIL.Image; print('ready')"]
    assert measure("process: import NumPy and Pillow", "python", run, [program]) == ["ready\n"]


def test_help(measure):
    assert "detect" in measure("process: --help", "levan", run, [["-m", "levan", "--help"]])[0]


@pytest.mark.parametrize(("kind", "is_batch"), [(".levan", False), (".mat", False), (".levan", True)])
def test_detect(measure, paths, models, kind, is_batch):
    images = paths if is_batch else paths[:1]
    command = ["-m", "levan", "detect", models[kind], *images, "--threshold", "-1", "--jobs", "1"]
    job = f"process: detect, {kind}, {f'batch of {len(images)}' if is_batch else 'one photo'}"
    assert "horse" in measure(job, "levan", run, [command])[0]
