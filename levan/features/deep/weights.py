"""The network's weights: from a folder that the user names, or once from the model hub, and always checked."""

import hashlib
import importlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors.numpy import load

from levan.arrays import Floats
from levan.errors import LevanError
from levan.files.cache import cache_folder
from levan.files.writing import atomic_write
from levan.runs.store import digest

REPOSITORY, FILE_NAME, MEGABYTES = "facebook/dinov2-with-registers-small", "model.safetensors", 88
SHA256 = "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7"
FOLDER_VARIABLE = "LEVAN_NETWORK"
_HUB_CACHE_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME")
_ADDRESS = f"https://huggingface.co/{REPOSITORY}"

logger = logging.getLogger(__name__)


class NetworkError(LevanError):
    """The network cannot run. No image is to blame, so a batch stops."""


def import_extra(name: str) -> Any:
    """A module of the extra `deep`, with its telemetry off. Both libraries read their switch as they are imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise NetworkError(f'deep features need {name}: run pip install "levan[deep]"') from error


def weights_path() -> Path:
    """Where the weights are, after downloading them to the hub's cache if need be."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder).expanduser()
        path = path if path.is_file() else path / FILE_NAME
        if not path.is_file():
            raise NetworkError(f"{FOLDER_VARIABLE} names {folder}, which lacks {FILE_NAME}: get it from {_ADDRESS}")
        return path
    # The hub's client takes longer to import than the network to start, so its answer is noted for the next process.
    settings = [os.environ.get(name) for name in _HUB_CACHE_VARIABLES]
    note = cache_folder() / "network" / f"location-{digest(SHA256, settings)}"
    with suppress(OSError, ValueError):
        if (path := Path(os.fsdecode(note.read_bytes()))).is_file():
            return path
    path = _from_hub().absolute()
    with suppress(OSError, LevanError), atomic_write(note) as file:
        file.write(os.fsencode(path))
    return path


def _from_hub() -> Path:
    hub = import_extra("huggingface_hub")
    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, FILE_NAME), str):
        return Path(cached)
    logger.warning("downloading the network for deep features, once: %d MB from %s", MEGABYTES, _ADDRESS)
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # in case the user's program imported it first
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE_NAME, token=False))
    except Exception as error:  # the client lets its HTTP library's errors through
        raise NetworkError(
            f"could not download the network ({type(error).__name__}): connect and try again, or put {FILE_NAME} "
            f"from {_ADDRESS} in a folder and set {FOLDER_VARIABLE} to it"
        ) from error


def read_weights(path: Path) -> dict[str, Floats]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise NetworkError(f"cannot read the network's weights, {path}: {error.strerror}") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        remedy = f"replace it with {FILE_NAME} from {_ADDRESS}"
        if not os.environ.get(FOLDER_VARIABLE):
            remedy = "delete it, and levan will download it again"
        raise NetworkError(f"{path.resolve()} is damaged, or holds another network: {remedy}")
    return load(content)
