"""The network. `reference/cart-tokens.npy` is what its publisher's Dinov2WithRegistersModel gives for `cart.png`."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from levan.errors import InputError, LevanError
from levan.features.deep.weights import read_weights, weights_path
from levan.features.network import Network, _graph, grid_shape
from levan.images.loading import load_image

REFERENCE = Path(__file__).with_name("reference")
CART, EXPECTED = load_image(REFERENCE / "cart.png"), np.load(REFERENCE / "cart-tokens.npy").astype(np.float32)
LOAD = """
from levan.errors import LevanError
from levan.features.network import Network
try:
    Network().load()
except LevanError as error:
    print(error)
"""


def cosines(a, b):
    return (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def run_python(code, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "LEVAN_NETWORK"))}
    child = subprocess.run([sys.executable, "-c", code], env=environment | variables, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return child


def test_float32_gives_the_publishers_tokens(network):
    tokens = Network(quantised=False).tokens(CART, 126)
    np.testing.assert_allclose(tokens.summary, EXPECTED[0], atol=0.005)
    np.testing.assert_allclose(tokens.patches, EXPECTED[5:].reshape(7, 9, 384), atol=0.005)


def test_bytes_keep_the_features(network):
    tokens = network.tokens(CART, 126)
    assert cosines(tokens.patches, EXPECTED[5:].reshape(7, 9, 384)).mean() > 0.98
    assert cosines(tokens.summary, EXPECTED[0]) > 0.98


def test_tokens_are_the_same_on_more_cores_after_pickling_and_in_a_forked_child(network):
    alone = network.tokens(CART, 224).patches
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(network)).tokens(CART, 224, 3).patches, alone)
    if sys.platform == "linux":
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(network.tokens, (CART, 224, 3)).get(120).patches, alone)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3)])
def test_any_shape_of_image_has_tokens(network, shape):
    tokens = network.tokens(np.zeros((*shape, 3), np.uint8), 70)
    assert tokens.patches.shape == (*grid_shape(shape, 70), 384)
    assert np.isfinite(tokens.patches).all()


def test_too_many_patches_are_refused(network):
    with pytest.raises(InputError, match="10,000 patches"):
        network.tokens(CART, 10_000)


def test_a_folder_with_no_weights_or_damaged_ones_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVAN_NETWORK", str(tmp_path))
    with pytest.raises(LevanError, match=r"lacks model\.safetensors: get it from"):
        weights_path()
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(LevanError, match=r"is damaged.*replace it"):
        read_weights(weights_path())


def test_without_the_extra_one_line_names_it():
    child = run_python("import sys; sys.modules.update(onnx=None, onnxruntime=None, huggingface_hub=None)" + LOAD)
    assert child.stdout.endswith('run pip install "levan[deep]"\n') and child.stdout.count("\n") == 1


def test_a_failed_download_shows_the_size_tells_the_hub_nothing_and_says_what_to_do(tmp_path):
    pytest.importorskip("huggingface_hub")
    seen = []

    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.append(self.headers)
            self.send_error(403)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        child = run_python(LOAD, HF_ENDPOINT=address, HF_HOME=str(tmp_path), HF_TOKEN="private")
        hub.shutdown()
    assert "88 MB" in child.stderr
    assert "set LEVAN_NETWORK" in child.stdout and child.stdout.count("\n") == 1
    assert seen and not any("private" in str(headers) or "torch" in str(headers) for headers in seen)


def test_the_kept_graph_is_built_again_once_it_or_the_weights_are_damaged(network, tmp_path, monkeypatch):
    shutil.copy(weights_path(), tmp_path / "model.safetensors")
    monkeypatch.setenv("LEVAN_NETWORK", str(tmp_path))
    monkeypatch.setenv("LEVAN_CACHE", str(tmp_path))
    graph, kept = _graph(network), tmp_path / "network" / network.name
    kept.write_bytes(kept.read_bytes()[:-1000] + bytes(1000))
    assert _graph(network) == graph
    os.truncate(tmp_path / "model.safetensors", 1000)
    with pytest.raises(LevanError, match="is damaged"):
        _graph(network)
