"""Array in, boxes out: the same models at threshold -1 and 10 levels an octave, in levan and in its peers."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import levan

THRESHOLD = -1.0


@pytest.fixture(scope="module", params=["horse", "car", "person"])
def name(request):
    """Having module scope, it runs the programs for one model back to back, while the machine's load is alike."""
    return request.param


@pytest.fixture(scope="session")
def opencv(tmp_path_factory):
    headers = Path(os.environ.get("OPENCV_INCLUDE", "/usr/include/opencv4"))
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if not (compiler and (headers / "opencv2/dpm.hpp").exists()):
        pytest.skip("needs a C++ compiler and OpenCV's contrib modules (Debian: libopencv-contrib-dev)")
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


def test_levan(measure, photos, model_path, name):
    assert sum(measure(f"detect {name}", "levan", counter(levan.load(model_path(name))), photos))


def test_cyffld2(measure, photos, shared, name):
    cyffld2 = pytest.importorskip("cyffld2")
    model = cyffld2._ffld2.FFLDMixture()
    model.load(str(shared / f"reference/peer-models/ffld_{name}.txt"))

    def count(photo):
        return len(cyffld2.detect_objects(model, photo, padding=6, interval=10, threshold=THRESHOLD, overlap=0.5))

    assert sum(measure(f"detect {name}", "cyffld2", count, photos))


def test_opencv_cascade(measure, photos, shared, name, opencv):
    cascade = opencv.cascade_open(os.fsencode(shared / f"reference/peer-models/opencv_{name}.xml"))

    def count(photo):
        return opencv.cascade_detect(cascade, photo.ctypes.data, *photo.shape[:2])

    counts = measure(f"detect {name}", "OpenCV", count, [photo[..., ::-1].copy() for photo in photos])
    opencv.cascade_close(cascade)
    assert sum(counts)


def test_twenty_models(measure, photos, shared):
    models = [path for path in sorted(shared.glob("reference/models/*.mat")) if path.stem.count("_") == 1]
    detector = levan.load([path for path in models if "inria" not in path.name])
    assert len(detector.labels) == 20
    assert sum(measure("detect all 20 VOC classes", "levan", counter(detector), photos))
