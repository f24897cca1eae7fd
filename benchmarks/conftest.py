"""Inputs, the timing method and the closing summary. Run with `pytest benchmarks`.

Every program gets one thread and the same 500x375 photos. Its figure is the mean over the photos of the least CPU time
that each took. LEVAN_SIMD=avx2 forces levan's instruction set.
"""

import os
import time
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_limits

from levan import _core
from levan.images.listing import list_images
from levan.images.loading import image_size, load_image

SHARED = Path(__file__).resolve().parents[2] / "shared"
SIZE = (500, 375)
FIGURES = defaultdict(dict)  # seconds, by job and then by program


def pytest_addoption(parser):
    parser.addoption("--photos", type=int, default=12, help="how many photos to time")
    parser.addoption("--rounds", type=int, default=5, help="how often to time each")
    parser.addoption("--learned", action="append", help="a detector from `levan learn`; may be given several times")
    parser.addoption("--yolo", help="a YOLO detector as an ONNX file with an input of 1x3x384x512")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED} is missing")
    return SHARED


@pytest.fixture(scope="session")
def paths(shared, pytestconfig):
    candidates = [shared / "reference/golden/000084.png", *list_images(shared / "data/voc2007/JPEGImages")]
    return list(islice((path for path in candidates if image_size(path) == SIZE), pytestconfig.option.photos))


@pytest.fixture(scope="session")
def photos(paths):
    return [load_image(path).copy() for path in paths]


@pytest.fixture(scope="session")
def camera_photos(paths, tmp_path_factory):
    """A mosaic of 12 megapixels, saved upright and on its side."""
    folder, mosaic, exif = tmp_path_factory.mktemp("camera"), Image.new("RGB", (4000, 3000)), Image.Exif()
    for index in range(64):
        mosaic.paste(Image.open(paths[index % len(paths)]), (index % 8 * 500, index // 8 * 375))
    for name, exif[0x0112] in {"upright": 1, "on its side": 6}.items():
        mosaic.save(folder / f"{name}.jpg", quality=90, exif=exif)
    return folder


@pytest.fixture(scope="session")
def model_path(shared):
    return lambda name: shared / f"reference/models/{name}_final.mat"


@pytest.fixture(scope="session")
def ffld(shared):
    """cyffld2 with a class's model, as a peer; or no peer if it is not installed."""

    def ffld(name):
        if not find_spec("cyffld2"):
            return {}
        import cyffld2

        model = cyffld2._ffld2.FFLDMixture()
        model.load(str(shared / f"reference/peer-models/ffld_{name}.txt"))
        return {"cyffld2": partial(cyffld2.detect_objects, model, padding=6, interval=10, threshold=-1.0, overlap=0.5)}

    return ffld


@pytest.fixture(scope="session")
def yolo(pytestconfig):
    """The network of --yolo in ONNX Runtime on one thread, as a peer; or no peer. Only its forward pass is timed."""
    if not (pytestconfig.option.yolo and find_spec("onnxruntime")):
        return {}
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(pytestconfig.option.yolo, options, ["CPUExecutionProvider"])
    (source,) = session.get_inputs()
    feed = {source.name: np.random.default_rng(0).random(source.shape, np.float32)}
    return {Path(pytestconfig.option.yolo).stem: lambda photo: session.run(None, feed)}


@pytest.fixture
def measure(benchmark, pytestconfig, request):
    """Times `function` on each input, after one untimed call, and returns what it gave for each.

    `peers` maps other programs to their functions. They take turns with it on each input, so all meet the same load.
    """

    timer = request.node.get_closest_marker("benchmark").kwargs["timer"]

    def measure(job, program, function, inputs, peers=None):
        results, turns, times = {}, cycle(range(len(inputs))), defaultdict(list)

        def run_peers():
            index = next(turns)
            for peer, their_function in (peers or {}).items():
                started = timer()
                their_function(inputs[index])
                times[peer].append(timer() - started)
            return (index,), {}

        def call(index):
            results[index] = function(inputs[index])

        benchmark.group, benchmark.extra_info["target"] = job, _core.active_target()
        with threadpool_limits(1):
            for each in function, *(peers or {}).values():
                each(inputs[0])
            benchmark.pedantic(call, setup=run_peers, rounds=pytestconfig.option.rounds * len(inputs))
        for name, seconds in ({program: benchmark.stats.stats.data} | times).items() if benchmark.stats else ():
            FIGURES[job][name] = np.reshape(seconds, (-1, len(inputs))).min(axis=0).mean()
        return list(results.values())

    return measure


def pytest_collection_modifyitems(items):
    for item in items:
        if "measure" in item.fixturenames and not item.get_closest_marker("benchmark"):
            item.add_marker(pytest.mark.benchmark(timer=time.process_time))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if not FIGURES:
        return
    method = f"mean over {config.option.photos} photos of the least of {config.option.rounds} runs"
    terminalreporter.section(f"one thread, {_core.active_target()}, {method}")
    for job, programs in FIGURES.items():
        if "levan" not in programs:  # a table, in shares of the yardstick's time T
            terminalreporter.line(job)
            for program, seconds in programs.items():
                share = f"T/{programs['cyffld2'] / seconds:.1f}" if "cyffld2" in programs else ""
                terminalreporter.line(f"    {program:56}{1000 * seconds:8.2f} ms  {share}")
            continue
        ours = programs["levan"]
        cells = [
            f"{program} {1000 * seconds:8.2f} ms" + (f" ({seconds / ours:.1f}x)" if program != "levan" else "")
            for program, seconds in programs.items()
        ]
        terminalreporter.line(f"{job:44}{'    '.join(cells)}")
