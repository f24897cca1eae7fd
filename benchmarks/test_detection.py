"""Array in, boxes out: the same models at threshold -1 and 10 levels an octave, in levan and in its peers."""

import ctypes
import os
import shutil
import subprocess
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest

import levan

THRESHOLD = -1.0


@pytest.fixture(scope="session")
def opencv(tmp_path_factory):
    """None without a C++ compiler and OpenCV's contrib modules (Debian: libopencv-contrib-dev)."""
    headers = Path(os.environ.get("OPENCV_INCLUDE", "/usr/include/opencv4"))
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if not (compiler and (headers / "opencv2/dpm.hpp").exists()):
        return None
    source, built = Path(__file__).with_name("opencv_cascade.cpp"), tmp_path_factory.mktemp("opencv") / "cascade.so"
    flags = ["-O2", "-shared", "-fPIC", f"-I{headers}", "-lopencv_dpm", "-lopencv_core"]
    subprocess.run([compiler, source, "-o", built, *flags], check=True)
    library = ctypes.CDLL(str(built))
    library.cascade_open.restype = ctypes.c_void_p
    library.cascade_close.argtypes = [ctypes.c_void_p]
    library.cascade_detect.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int]
    return library


def counter(detector):
    return lambda photo: len(detector.detect(photo, threshold=THRESHOLD, n_jobs=1))


@pytest.mark.parametrize("name", ["horse", "car", "person"])
def test_one_model(measure, photos, shared, model_path, opencv, name):
    folder, peers = shared / "reference/peer-models", {}
    if find_spec("cyffld2"):
        import cyffld2

        model = cyffld2._ffld2.FFLDMixture()
        model.load(str(folder / f"ffld_{name}.txt"))
        peers["cyffld2"] = partial(
            cyffld2.detect_objects, model, padding=6, interval=10, threshold=THRESHOLD, overlap=0.5
        )
    if opencv:
        cascade = opencv.cascade_open(os.fsencode(folder / f"opencv_{name}.xml"))
        in_bgr = {id(photo): photo[..., ::-1].copy() for photo in photos}
        peers["OpenCV"] = lambda photo: opencv.cascade_detect(cascade, in_bgr[id(photo)].ctypes.data, *photo.shape[:2])
    assert sum(measure(f"detect {name}", "levan", counter(levan.load(model_path(name))), photos, peers))
    assert all(any(map(peer, photos)) for peer in peers.values())
    if opencv:
        opencv.cascade_close(cascade)


def test_twenty_models(measure, photos, shared):
    models = [path for path in sorted(shared.glob("reference/models/*.mat")) if path.stem.count("_") == 1]
    detector = levan.load([path for path in models if "inria" not in path.name])
    assert len(detector.labels) == 20
    assert sum(measure("detect all 20 VOC classes", "levan", counter(detector), photos))
