"""Model files past a limit are refused within 512 MB and a few seconds, and so is what the fuzzers found."""

import json
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file
from scipy.io import loadmat

import levan
from levan.dpm.files.matfile import read_variable

from .grammars import as_mat, make_grammar

LOAD = """
import sys, levan
try:
    levan.load(sys.argv[1])
except levan.InputError as error:
    print(error)
"""
MAT_HEADER = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"


def write_levan(path, *, root=(2, 2), parts=(0, 6, 6), n_components=1, n_models=1, fill=0.0, **settings):
    """Only the first component of a model has filters of its own."""
    arrays = {}
    for m in range(n_models):
        arrays |= {f"{m}.0.root": np.full((*root, 32), fill, "f4"), f"{m}.0.parts": np.zeros((*parts, 32), "f4")}
    model = {"label": "x", "components": [{"phrase": "", "is_mirror": False}] * n_components} | settings
    save_file(arrays, path, {"levan": json.dumps({"kind": "detector", "version": 1, "models": [model] * n_models})})


def write_sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def write_tensor_header(path, shapes, **fields):
    """A file whose tensors are holes, so that it is quick to make at any size."""
    about = {"kind": "detector", "version": 1, "models": [{"label": "x", "components": [{}]}]} | fields
    header, end = {"__metadata__": {"levan": json.dumps(about)}}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + 4 * int(np.prod(shape))]}
    text = json.dumps(header).encode()
    write_sparse(path, struct.pack("<Q", len(text)) + text, 8 + len(text) + end)


def element(kind, data, order="<"):
    return struct.pack(f"{order}II", kind, len(data)) + data + bytes(-len(data) % 8)


def matrix(kind, shape, contents=b"", name=b"model", order="<"):
    flags, sizes = struct.pack(f"{order}II", kind, 0), struct.pack(f"{order}{len(shape)}i", *shape)
    return element(14, element(6, flags, order) + element(5, sizes, order) + element(1, name, order) + contents, order)


def packed(data, zeros):
    """The data, and then megabytes of zeros. The stream has no end, which no reader should reach."""
    stream = zlib.compressobj()
    start, megabyte = (stream.compress(part) + stream.flush(zlib.Z_FULL_FLUSH) for part in (data, bytes(1 << 20)))
    data = start + megabyte * zeros
    return struct.pack("<II", 15, len(data)) + data


def nested(depth):
    data = b""
    for _ in range(depth):
        data = matrix(1, (1, 1), data)
    return data


def mat(*variables):
    return lambda path: path.write_bytes(MAT_HEADER + b"".join(variable() for variable in variables))


def grammar(n_bare_stars=0, **keywords):
    model = make_grammar(**keywords)
    model["rules"][0] += [{"rhs": 2}] * n_bare_stars
    return lambda path: path.write_bytes(as_mat(model))


NO_FIELDS = element(5, struct.pack("<i", 8)) + element(1, b"")
PAST_A_LIMIT = {
    "size": (lambda path: write_sparse(path, b"", (1 << 30) + 1), "limit of 1,073,741,824 bytes"),
    "header": (lambda path: write_sparse(path, struct.pack("<Q", 90 << 20), 91 << 20), "header is over the limit"),
    "root": (lambda path: write_levan(path, root=(61, 1)), r"root must have shape (1..60"),
    "huge root": (lambda path: write_tensor_header(path, {"0.0.root": [1500, 1500, 32]}), "root must have shape"),
    "part size": (lambda path: write_levan(path, parts=(1, 7, 6)), "parts must have shape (0..32, 1..6"),
    "part count": (lambda path: write_levan(path, parts=(33, 6, 6)), "parts must have shape (0..32, 1..6"),
    "components": (lambda path: write_levan(path, root=(60, 60), n_components=4097), "4096 components, got 4097"),
    "models": (lambda path: write_levan(path, root=(40, 40), n_components=2000, n_models=50), "got 100000"),
    "weights": (lambda path: write_levan(path, root=(60, 60), n_components=4096), "268,435,456 weights"),
    "label": (lambda path: write_levan(path, label="x" * 10**6), "at most 1000 characters"),
    "mat size": (lambda path: write_sparse(path, MAT_HEADER, (1 << 30) + 1), "limit of 1,073,741,824 bytes"),
    "mat unpacked": (mat(lambda: packed(matrix(6, (1, 1 << 26)), 4000)), "bytes unpacked"),
    "mat variables": (mat(lambda: matrix(6, (0, 0), name=b"x") * 600_000), "cells and fields"),
    "mat cells": (mat(lambda: matrix(1, (2**31 - 1, 2**31 - 1))), "cells and fields"),
    "mat structs": (mat(lambda: matrix(2, (1, 2**31 - 1), NO_FIELDS)), "cells and fields"),
    "mat depth": (mat(lambda: nested(3000)), "damaged"),
    "mat root": (grammar(root=(61, 1)), "root must have shape"),
    "mat part size": (grammar(part=(7, 6)), "parts must have shape"),
    "mat part count": (grammar(n_parts=33), "32 parts, got 33"),
    "mat components": (grammar(n_bare_stars=4095), "4096 components, got 4097"),
    "mat weights": (grammar(n_bare_stars=2400, root=(60, 60)), "268,435,456 weights"),
}
FOUND_BY_FUZZING = {
    "weights that overflow a score": (lambda path: write_levan(path, fill=3e38), "beyond 1e+12"),
    "a threshold beyond float32": (lambda path: write_levan(path, threshold=1e308), "threshold must be finite"),
    "a penalty beyond float32": (lambda path: write_levan(path, small_penalty=1e308), "penalty"),
    "a flag that is text": (lambda path: write_levan(path, extra_octave="x"), "true or false"),
    "a type that crashed SciPy": (mat(lambda: matrix(6, (1, 1), element(19, bytes(8)))), "damaged"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT | FOUND_BY_FUZZING)
def test_refused_quickly(capped, tmp_path, case):
    write, cause = (PAST_A_LIMIT | FOUND_BY_FUZZING)[case]
    write(tmp_path / "model")
    (line,) = capped(LOAD, tmp_path / "model", megabytes=512, seconds=5).splitlines()
    assert f"cannot load the model {tmp_path / 'model'}: " in line and cause in line


@pytest.mark.parametrize(
    ("centres", "cause"),
    [([10_001, 20, 128], "10,000 words"), ([2, 101, 128], "100 clusters"), ([9000, 50, 516], "up to 512")],
)
def test_a_codebook_is_refused_quickly(capped, tmp_path, centres, cause):
    settings = levan.VisualConcepts().get_params()
    write_tensor_header(tmp_path / "m", {"centres": centres}, kind="codebook", settings=settings)
    assert cause in capped(LOAD.replace("levan.load", "levan.VisualConcepts.load"), tmp_path / "m", megabytes=1536)


def test_a_model_at_the_limits_works(tmp_path, picture):
    (tmp_path / "m.mat").write_bytes(as_mat(make_grammar(n_stars=1, n_parts=32, root=(60, 60), part=(6, 6))))
    levan.load(tmp_path / "m.mat").save(tmp_path / "m.levan")
    (star,) = (detector := levan.load(tmp_path / "m.levan")).components
    assert (star.root.shape, star.parts.shape) == ((60, 60, 32), (32, 6, 6, 32))
    assert len(detector.detect(np.tile(picture, (9, 7, 1)), threshold=-np.inf, interval=1))


def test_other_variables_are_not_unpacked(capped, tmp_path):
    photos, model = packed(matrix(6, (1, 1 << 26), name=b"photos"), 4000), as_mat(make_grammar())[128:]
    (tmp_path / "workspace.mat").write_bytes(MAT_HEADER + photos + model)
    assert capped(LOAD, tmp_path / "workspace.mat") == ""


@pytest.mark.parametrize(("order", "mark", "text"), [("<", b"\0\1IM", "utf-16-le"), (">", b"\1\0MI", "utf-16-be")])
def test_both_byte_orders(tmp_path, order, mark, text):
    numbers = matrix(6, (2, 2), element(3, struct.pack(f"{order}4h", 1, -2, 3, 400), order), b"", order)
    word = matrix(4, (1, 3), element(17, "ü马x".encode(text), order), b"", order)
    (tmp_path / "m.mat").write_bytes(MAT_HEADER[:124] + mark + matrix(1, (1, 2), numbers + word, order=order))
    ours, theirs = read_variable(tmp_path / "m.mat", "model"), loadmat(tmp_path / "m.mat", squeeze_me=True)["model"]
    assert_array_equal(ours[0], theirs[0].ravel("F"))
    assert ours[1] == theirs[1] == "ü马x"


def test_a_changed_byte_in_a_packed_model_is_noticed(tmp_path):
    data = bytearray(as_mat(make_grammar(), do_compression=True))
    data[len(data) // 2] ^= 1
    for damaged in data, as_mat(make_grammar(), do_compression=True)[:-3]:
        (tmp_path / "m.mat").write_bytes(damaged)
        with pytest.raises(levan.InputError, match="cut off or damaged"):
            levan.load(tmp_path / "m.mat")
