"""Array in, boxes out: the same models at threshold -1 and 10 levels an octave, in levan and in its peers."""

import ctypes
import os
import shutil
import subprocess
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
def test_one_model(measure, photos, shared, model_path, ffld, opencv, name):
    folder, peers = shared / "reference/peer-models", ffld(name)
    if opencv:
        cascade = opencv.cascade_open(os.fsencode(folder / f"opencv_{name}.xml"))
        in_bgr = {id(photo): photo[..., ::-1].copy() for photo in photos}
        peers["OpenCV"] = lambda photo: opencv.cascade_detect(cascade, in_bgr[id(photo)].ctypes.data, *photo.shape[:2])
    assert sum(measure(f"detect {name}", "levan", counter(levan.load(model_path(name))), photos, peers))
    assert all(any(map(peer, photos)) for peer in peers.values())
    if opencv:
        opencv.cascade_close(cascade)
