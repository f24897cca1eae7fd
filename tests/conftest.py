import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.register_profile(
    "fuzz", deadline=None, database=None, phases=[Phase.generate], max_examples=int(os.getenv("FUZZ_EXAMPLES", "5000"))
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
NO_NETWORK = pytest.StashKey[str]()

# A background job ignores Ctrl-C, as do its children, and the tests that send one would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The reference outputs and real photos, which live beside the checkout."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED} is missing")
    return SHARED


def pytest_collection_finish(session):
    """Fetches the network's weights if a test needs them, before the tests are confined to loopback."""
    if any("network" in item.fixturenames for item in session.items):
        from levan.features.deep import weights

        try:
            weights.import_extra("onnxruntime")
            os.environ[weights.FOLDER_VARIABLE] = str(weights.weights_path())
        except weights.NetworkError as error:
            session.config.stash[NO_NETWORK] = str(error)


@pytest.fixture(scope="session")
def network(pytestconfig):
    """The pretrained network, for every test that uses deep features."""
    from levan.features.network import Network

    if reason := pytestconfig.stash.get(NO_NETWORK, None):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return Network()


@pytest.fixture(scope="session", autouse=True)
def escapes(tmp_path_factory):
    """Confines the tests to loopback and to a cache of their own. Gives the file that lists attempts to get out."""
    guard, folder = Path(__file__).with_name("offline"), tmp_path_factory.mktemp("offline")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith("OPENVERSE_"):
                patch.delenv(name)
        patch.setenv("no_proxy", "*")
        patch.setenv("LEVAN_CACHE", str(folder / "cache"))
        patch.setenv("LEVAN_TEST_ESCAPES", str(folder / "escapes"))
        patch.setenv("PYTHONPATH", str(guard), prepend=os.pathsep)
        runpy.run_path(guard / "sitecustomize.py")
        yield folder / "escapes"


@pytest.fixture(autouse=True)
def _stays_on_loopback(escapes):
    yield
    if escapes.exists():
        attempts = escapes.read_text()
        escapes.unlink()
        pytest.fail(f"tried to leave this machine:\n{attempts}")


@pytest.fixture
def capped():
    """Runs Python code in a child whose address space and processor time are capped, and gives what it prints."""
    if sys.platform != "linux" or os.environ.get("LEVAN_SANITIZER"):
        pytest.skip("the address space can be capped only on Linux, and not under a sanitizer")

    def run(code, *arguments, megabytes=512, seconds=10):
        caps = f"from resource import *; setrlimit(RLIMIT_AS, [{megabytes} << 20] * 2); "
        caps += f"setrlimit(RLIMIT_CPU, [{seconds}] * 2)\n"
        command, environment = (
            [sys.executable, "-c", caps + code, *arguments],
            os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        child = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert child.returncode == 0, child.stderr
        return child.stdout

    return run


@pytest.fixture
def chromium(monkeypatch):
    """A headless browser that reaches only loopback."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the path")
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # a sanitizer's runtime
    only_loopback = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as tool, tool.chromium.launch(executable_path=program, args=only_loopback) as browser:
        yield browser
