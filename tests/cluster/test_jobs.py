"""Each job gives the same bytes on a cluster that loses a worker midway as it does on one machine."""

import io
from pathlib import Path

import numpy as np
import pytest
from drawn import draw_folder
from joblib import parallel_config
from PIL import Image

import levan
from levan.app.cli import main


@pytest.fixture(autouse=True)
def _elsewhere_than_the_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    with pytest.raises(SystemExit) as ending:
        main(line.split())
    assert ending.value.code == 0


def test_detect(cluster):
    draw_folder(Path("photos"), "cart", 150)
    Path("photos/20-empty.jpg").touch()
    run("detect car,bus photos --fast --threshold -1 --out here.json")
    with cluster.losing_a_worker(after=1):
        run(f"detect car,bus photos --fast --threshold -1 --out there.json --scheduler {cluster.address}")
    assert Path("there.json").read_text() == Path("here.json").read_text()
    assert "it is empty" in Path("there.json").read_text() and '"box"' in Path("there.json").read_text()


def test_detect_many_takes_every_kind_of_image(cluster):
    (path,) = draw_folder(Path("photos"), "cart", 1)
    cut_off = Image.open(io.BytesIO(path.read_bytes()[:2000]))
    images = [str(path), path, Image.open(path), np.asarray(Image.open(path))[:, ::-1], cut_off, "missing.jpg", None]
    detector = levan.load("car")
    here = list(detector.detect_many(images, threshold=-1.2))
    with parallel_config(backend="dask", client=cluster.client):
        there = list(detector.detect_many(iter(images), threshold=-1.2))
    assert [bool(found.error) for found in there] == [False] * 4 + [True] * 3 and len(there[0])
    for image, local, remote in zip(images, here, there, strict=True):
        assert remote.source is image and remote.error == local.error
        np.testing.assert_array_equal(remote.boxes, local.boxes)


def test_train(cluster, capsys):
    boxes = draw_folder(Path("photos"), "cart", 10)
    rows = [f"{path.name},cart,{','.join(map(str, box))}" for path, box in boxes.items()]
    Path("photos/boxes.csv").write_text("\n".join(["image,label,x1,y1,x2,y2", *rows]))
    Path("photos/03.jpg").write_bytes(Path("photos/03.jpg").read_bytes()[:2000])
    run("train photos --out here.levan")
    said_here = capsys.readouterr().err.count("03.jpg")
    with cluster.losing_a_worker(after=10):
        run(f"train photos --out there.levan --scheduler {cluster.address}")
    assert Path("there.levan").read_bytes() == Path("here.levan").read_bytes()
    assert capsys.readouterr().err.count("03.jpg") == said_here > 0


def test_learn(cluster):
    for name, kind in {"photos/cart": "cart", "photos/kite": "kite", "photos/junk": None, "other": None}.items():
        draw_folder(Path(name), kind, 24)
    run("learn toy --images photos --background other --out here --jobs 1")
    with cluster.losing_a_worker(after=1):
        run(f"learn toy --images photos --background other --out there --scheduler {cluster.address}")
    for name in "toy.levan", "boxes.json", "graph.json", "report.html":
        assert Path("there", name).read_bytes() == Path("here", name).read_bytes()


def test_codebook(cluster, capsys):
    for word, kind in {"cart": "cart", "kite": "kite", "nothing": None}.items():
        draw_folder(Path("words", word), kind, 5)
    Path("words/kite/empty.jpg").touch()

    def results(name, options):
        run(f"codebook learn words --clusters 4 --out {name}/run {options}")
        run(f"codebook encode words --codebook {name}/run/codebook.levan --out {name}/rows.npz {options}")
        assert capsys.readouterr().err.count("empty.jpg") == 2
        run(f"codebook evaluate words --codebook {name}/run/codebook.levan --rounds 1 --json {options}")
        files = [Path(name, "run", file).read_bytes() for file in ("codebook.levan", "report.html")]
        return files, np.load(f"{name}/rows.npz")["data"].tobytes(), capsys.readouterr().out

    here = results("here", "--jobs 1")
    with cluster.losing_a_worker(after=2):
        assert results("there", f"--scheduler {cluster.address}") == here
