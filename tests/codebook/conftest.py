import numpy as np
import pytest
from drawn import draw_folder, draw_picture

import levan
from levan.app.cli import main
from levan.codebook.folders import flattened, read_folders

KINDS = {"cart": "cart", "kite": "kite", "nothing": None}


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """words/, scenes/train/ and scenes/test/, each with a subfolder a kind."""
    root = tmp_path_factory.mktemp("drawn")
    for seed, (name, count) in enumerate({"words": 5, "scenes/train": 6, "scenes/test": 4}.items()):
        for word, kind in KINDS.items():
            draw_folder(root / name / word, kind, count, seed)
    return root


@pytest.fixture(scope="session")
def words(folders):
    return flattened(read_folders(folders / "words"))


@pytest.fixture(scope="session")
def train(folders):
    return flattened(read_folders(folders / "scenes/train"))


@pytest.fixture(scope="session")
def held_out(folders):
    return flattened(read_folders(folders / "scenes/test"))


@pytest.fixture(scope="session")
def codebook(words):
    """Small, and quick to encode with. Tests must not change it."""
    return levan.VisualConcepts(6, patch_sizes=(128, 200), stride=2, n_jobs=1).fit(*words)


@pytest.fixture
def picture():
    return lambda kind, seed=0: draw_picture(np.random.default_rng(seed), kind)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["codebook", *map(str, arguments)])
        return end.value.code or 0, *capsys.readouterr()

    return run
