import csv
import json
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from drawn import draw_folder
from forms import BAD, lists_the_bad_files
from scipy import sparse

import levan
from levan.codebook import protocols
from levan.codebook.folders import read_split
from levan.web.lists import read_phrases


@pytest.fixture(autouse=True)
def workspace(folders, codebook, tmp_path, monkeypatch):
    shutil.copytree(folders, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    codebook.save("small.levan")


def spoil(folder):
    for name, data in BAD.items():
        Path(folder, name).write_bytes(data)


def test_learn_from_folders_then_add_a_word(run):
    spoil("words/cart")
    Path("list.csv").write_bytes("\ufeffMy words\r\nWord;Count\r\nCart;3\r\n\r\nKITE;2\r\n".encode())
    status, output, log = run("learn", "list.csv", "--images", "words", "--out", "run", "--clusters", 4, "-j", 1)
    assert (status, output.split()) == (0, [str(Path("run/codebook.levan")), str(Path("run/report.html"))]), log
    assert lists_the_bad_files(log)
    first = levan.VisualConcepts.load("run/codebook.levan").codebook_
    assert first.words == ("cart", "kite")

    Path("words/nothing").rename("words/R&D")
    assert run("learn", "words", "--add-to", "run", "--out", "words/run", "-j", 1)[0] == 0
    grown = levan.VisualConcepts.load("words/run/codebook.levan").codebook_
    assert grown.words == ("cart", "kite", "R&D")
    assert np.array_equal(grown.classifiers.weights[:2], first.classifiers.weights)
    page = Path("words/run/report.html").read_text("utf-8")
    assert "<h3>R&amp;D</h3>" in page
    assert page.count("data:image/jpeg") == 6


def test_the_default_word_list():
    assert 200 < len(read_phrases(str(files("levan.codebook") / "words.txt"))) < 500


def test_encode(run, codebook, held_out):
    spoil("scenes/test")
    status, _, log = run("encode", "scenes/test", "--codebook", "small.levan", "--out", "features.npz")
    assert status == 0
    assert lists_the_bad_files(log)
    assert (sparse.load_npz("features.npz") != codebook.transform(held_out[0])).nnz == 0
    assert [Path(path).parent.name for path in np.load("features.npz")["paths"]] == held_out[1]


def test_classify(run):
    spoil("scenes/test")
    Path("scenes/train/void").mkdir()
    Path("scenes/train/void/a.jpg").touch()
    assert run("classify", "scenes/train", "--codebook", "small.levan", "--save", "small.levan")[0] == 1
    assert "left out the class void" in run("classify", "scenes/train", "--save", "a.levan")[2]
    shutil.rmtree("scenes/train/void")
    status, output, log = run(
        "classify", "scenes/train", "scenes/test", "--codebook", "small.levan", "--save", "a.levan"
    )
    assert status == 0
    assert lists_the_bad_files(log)
    rows = [line.split("\t") for line in output.splitlines()]
    assert len(rows) == 12
    assert all(Path(path).parent.name == label for path, label, _ in rows)
    assert run("classify", "a.levan", "scenes/test")[1] == output

    assert run("classify", "a.levan", "scenes/test", "--out", "found.json")[:2] == (0, "")
    records = json.loads(Path("found.json").read_text())
    assert sum(bool(record["error"]) for record in records) == len(BAD)
    best = [record["classes"][0] for record in records if not record["error"]]
    assert [[each["label"], f"{each['score']:.3f}"] for each in best] == [row[1:] for row in rows]
    assert run("classify", "a.levan", "scenes/test", "--out", "found.CSV")[0] == 0
    table = list(csv.DictReader(Path("found.CSV").read_text("utf-8-sig").splitlines()))
    assert [float(row["probability"]) for row in table] == pytest.approx([each["probability"] for each in best], 1e-3)


def evaluated(run, *arguments):
    status, output, log = run("evaluate", *arguments, "--codebook", "small.levan", "--json")
    assert status == 0, log
    result = json.loads(output)
    return result, [(each["train"], each["test"]) for each in result["rounds"]]


def test_evaluate_on_random_splits(run):
    result, sizes = evaluated(run, "scenes/train", "--report", "page.html")
    assert sizes == [(9, 9)] * 10
    assert result["mean"] == pytest.approx(np.mean(list(result["classes"].values())))
    assert result["mean"] > 0.8
    assert Path("page.html").read_text("utf-8").count("data:image/jpeg") == 6 + len(result["mistakes"])
    assert evaluated(run, "scenes", "--train-per-class", 7, "--test-per-class", 1, "--rounds", 2)[1] == [(21, 3)] * 2


def test_evaluate_agrees_with_the_classifier_on_a_given_split(run, codebook, train, held_out):
    Path("scenes/test/cart/00.jpg").rename("scenes/test/kite/a cart.jpg")
    spoil("scenes/train/kite")
    result, sizes = evaluated(run, "scenes", "--report", "page.html")
    assert (sizes, len(result["skipped"])) == ([(18, 12)], len(BAD))
    assert levan.VisualConceptClassifier(codebook).fit(*train).score(*held_out) == 1
    assert result["classes"] == {"cart": 1, "kite": 0.8, "nothing": 1}
    assert result["confusion"]["counts"] == [[3, 0, 0], [1, 4, 0], [0, 0, 4]]
    wrong = {"image": str(Path("scenes/test/kite/a cart.jpg")), "truth": "kite", "predicted": "cart", "rounds": 1}
    assert result["mistakes"] == [wrong]
    assert "kite, taken for cart" in Path("page.html").read_text("utf-8")
    assert "mean      93.3" in run("evaluate", "scenes/train", "--test", "scenes/test", "--codebook", "small.levan")[1]


def test_evaluate_on_lists(run):
    for name, numbers in ("a.txt", range(4)), ("b.txt", [4, 5]):
        Path(name).write_text("".join(f"{word}/0{i}.jpg\n" for word in ("cart", "kite") for i in numbers))
    assert evaluated(run, "scenes/train", "--train-list", "a.txt", "--test-list", "b.txt")[1] == [(8, 4)]
    assert (
        "both trained and tested" in run("evaluate", "scenes/train", "--train-list", "a.txt", "--test-list", "a.txt")[2]
    )


@pytest.mark.parametrize(
    "text",
    [
        "a/1.jpg\nb c/1.jpg",
        "\ufeffA\\1.JPG\r\n\r\n./b c/1.jpg  \r\n",
        'My split\nn;path;class\n1;"a/1.jpg";a\n2;"b c/1.jpg";b c\n;;\n',
        "C:\\photos\\a\\1.jpg,0\nC:\\photos\\b c\\1.jpg,1",
        "a/1.jpg 0\nb c/1.jpg 1",
        "a/1\nb c/1",
    ],
)
def test_lists_as_people_save_them(text):
    Path("list.txt").write_bytes(text.encode())
    assert read_split(Path("list.txt"), [Path("x/a/1.jpg"), Path("x/a/2.jpg"), Path("x/b c/1.jpg")]) == [0, 2]


@pytest.mark.parametrize(("text", "message"), [("1.jpg", "any of 2"), ("a/1.jpg\nc/1.jpg", "no image"), ("", "none")])
def test_wrong_lists(text, message):
    Path("list.txt").write_text(text)
    with pytest.raises(levan.InputError, match=message):
        read_split(Path("list.txt"), [Path("a/1.jpg"), Path("b/1.jpg")])


def test_evaluate_on_voc(run):
    for folder in "Annotations", "JPEGImages", "ImageSets/Main":
        Path("voc", folder).mkdir(parents=True)
    names, box = [], "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for kind in "cart", "kite":
        for path in draw_folder(Path(kind), kind, 8):
            path.rename(f"voc/JPEGImages/{(name := kind + path.stem)}.jpg")
            objects = f"<object><name>{kind}</name><difficult>{int(name == 'cart01')}</difficult>{box}</object>"
            Path(f"voc/Annotations/{name}.xml").write_text(f"<annotation>{objects}</annotation>")
            names.append(name)
    Path("voc/ImageSets/Main/trainval.txt").write_text("\n".join(names[::2]))
    Path("voc/ImageSets/Main/test.txt").write_text("\n".join(names[1::2]))
    assert protocols.annotated(Path("voc"), Path("voc"), None, None).targets[8:10].tolist() == [[0, -1], [1, -1]]
    result, sizes = evaluated(run, "voc")
    assert (result["measure"], result["classes"], sizes) == ("average precision", {"cart": 1, "kite": 1}, [(8, 8)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn words/cart --out run", "subfolder"),
        ("learn nowhere --images words --out run", "cannot read nowhere"),
        ("encode words --out features.csv", ".npz"),
        ("evaluate nowhere", "no such folder"),
        ("evaluate words --train-per-class 5", "none to test on"),
        ("classify small.levan words", "codebook"),
    ],
)
def test_mistakes_get_one_line(run, arguments, message):
    status, output, log = run(*arguments.split())
    assert (status, output, log.count("\n")) == (1, "", 1)
    assert message in log
