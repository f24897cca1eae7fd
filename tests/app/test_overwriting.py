"""No command destroys a file. Each refuses before it starts its work, so the inputs here need only exist."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import levan
from levan.app.cli import main


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "photos/a.jpg", "photos/b.jpg", "mine.png", "demo/new/00.jpg":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (90, 90), "grey").save(name)
    for name in "photos/_annotations.coco.json", "mine.html", "mine.npz", "mine.levan", "own/boxes.json":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("{}")
    Path("boxes.csv").write_text("filename,label,xmin,ymin,xmax,ymax\nphotos/a.jpg,car,1,1,60,60\n")
    levan.load("car").save("car.levan")
    shutil.copytree("photos", "kept")
    shutil.copy("car.levan", "kept")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "detect horse photos --format coco --out photos/_annotations.coco.json",
        "detect horse --out photos/a.jpg photos/b.jpg",
        "detect car.levan photos --out car.levan --overwrite",
        "detect horse photos/a.jpg --draw mine.png",
        "codebook classify photos --save car.levan",
        "codebook encode photos --out mine.npz",
        "codebook evaluate photos --report mine.html",
        "codebook learn photos --out car.levan",
        "train boxes.csv --out boxes.csv --overwrite",
        "train boxes.csv --out photos/a.jpg --overwrite",
        "train photos --out photos/_annotations.coco.json --overwrite",
        "train boxes.csv --out mine.levan",
        "show car --out mine.png",
        "evaluate car boxes.csv --plot mine.png",
        "demo --out demo",
        "learn car --images photos --background kept --out own",
        "learn car --images photos --background demo --out kept",
    ],
)
def test_a_users_file_is_kept(capsys, line):
    before = contents()
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    message = capsys.readouterr().err
    assert stop.value.code in (1, 2) and contents() == before
    causes = ["among the inputs"] if "--overwrite" in line else ["exists", "cannot", "is not from a run"]
    assert any(cause in message for cause in causes)


def test_overwrite_permits_the_rest_and_then_the_file_is_levans():
    for line in "show car --out mine.png --overwrite", "show bus --out mine.png":
        with pytest.raises(SystemExit, match="0"):
            main(line.split())
    assert Image.open("mine.png").width > 90
