"""The pretrained network: 384 numbers for each patch of 14 x 14 pixels, and 384 for the whole image."""

import ctypes
import os
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from levan.arrays import Bytes, Floats
from levan.errors import InputError, LevanError
from levan.features.deep.patches import PATCH_SIZE, cut_into_patches
from levan.features.deep.weights import import_extra, read_weights, weights_path
from levan.files.cache import cache_folder
from levan.files.writing import atomic_write

WIDTH = 384
MAX_PATCHES = 10_000  # time grows with their square
PASS_BYTES = 60_000_000  # the memory of one pass at the usual size
RANGES = Path(__file__).with_name("deep") / "ranges.safetensors"
_SPECIAL_TOKENS = 5
_GRAPH_VERSION = 2  # of the graph that is kept between runs


@dataclass(frozen=True, eq=False)
class Tokens:
    """`patches` is (rows, columns, 384), and covers the image evenly. `summary` is the class token, (384,)."""

    patches: Floats
    summary: Floats


@dataclass(frozen=True)
class Network:
    """DINOv2-small with registers, on ONNX Runtime.

    It is free to make and to pickle: a process loads the weights when it first needs them. Any number of threads may
    use it at once, and results do not depend on `threads`. Unless it is `quantised`, it runs in float32.
    """

    quantised: bool = True

    @property
    def name(self) -> str:
        """Stands for what the network computes, in the keys of caches."""
        return f"dinov2-small-registers-{'int8-1' if self.quantised else 'float32'}"

    def load(self, threads: int = 1) -> None:
        """Gets ready now, or raises the `LevanError` that says what is missing."""
        _sessions.get(self, threads)

    def tokens(self, pixels: Bytes, side: float = 448, threads: int = 1) -> Tokens:
        """The tokens of an RGB image that is scaled to a longer side of about `side` pixels."""
        return self.tokens_on(pixels, *grid_shape(pixels.shape, side), threads)

    def tokens_on(self, pixels: Bytes, rows: int, columns: int, threads: int = 1, share: float = 1) -> Tokens:
        """The tokens of an RGB image that is scaled to this many patches.

        With a `share` below 1 only so many are computed, and plain neighbours have the same token.
        """
        if min(rows, columns) < 1 or rows * columns > MAX_PATCHES:
            raise InputError(f"the network takes 1 to {MAX_PATCHES:,} patches at once, got {rows} x {columns}")
        patches = cut_into_patches(pixels, rows, columns, share)
        (tokens,) = _sessions.get(self, threads).run(["tokens"], patches.inputs)[0]
        return Tokens(tokens[_SPECIAL_TOKENS + patches.numbers], tokens[0].copy())


def grid_shape(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    """The rows and columns of patches in an image of this shape, once its longer side is `side` pixels."""
    rows, columns = (max(round(length * side / max(shape[:2]) / PATCH_SIZE), 1) for length in shape[:2])
    return rows, columns


def start_session(graph: bytes, threads: int) -> Any:
    runtime = import_extra("onnxruntime")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.enable_mem_pattern = False  # it would keep a plan and a block of memory for each shape of image
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _graph(network: Network) -> bytes:
    """The serialised graph. Building it is most of a command's start, so the quantised one is kept, with a checksum."""
    import_extra("onnxruntime")
    weights, kept = weights_path(), cache_folder() / "network" / network.name
    origin = ascii((_GRAPH_VERSION, weights.resolve(), weights.stat().st_size, weights.stat().st_mtime_ns)).encode()

    def checksum(graph: bytes) -> bytes:
        return zlib.crc32(graph, zlib.crc32(origin)).to_bytes(4)

    with suppress(OSError), kept.open("rb") as file:
        if file.read(4) == checksum(graph := file.read()):
            return graph
    import_extra("onnx")
    from levan.features.deep.graph import build_graph

    graph = build_graph(read_weights(weights), load_file(RANGES) if network.quantised else None).SerializeToString()
    if network.quantised:
        with suppress(OSError, LevanError), atomic_write(kept) as copy:  # a read-only cache only costs time
            copy.writelines([checksum(graph), graph])
    return bytes(graph)


class _Sessions:
    """This process's sessions of the runtime. Each has a fixed number of threads."""

    MOST = 3

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[tuple[Network, int], Any] = {}

    def get(self, network: Network, threads: int) -> Any:
        with self._lock:
            key = network, threads
            self._started[key] = self._started.pop(key, None) or start_session(_graph(network), threads)
            if len(self._started) > self.MOST:
                del self._started[next(iter(self._started))]
            return self._started[key]

    def abandon(self) -> None:
        """For the child of a fork, where the sessions' threads do not exist. Closing one would wait for ever."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._started))
        self._lock, self._started = threading.Lock(), {}


_sessions = _Sessions()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_sessions.abandon)
