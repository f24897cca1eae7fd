"""Runs the examples of the README and of each page of the manual, in a folder of small drawn pictures.

A page's Python blocks run in order in one namespace, and so does each line of other blocks that starts with `levan`.
A block after `<!-- not run: why -->`, and a command that needs another machine or program, is only parsed.
"""

import ast
import inspect
import re
import shlex
import shutil
import socket
from contextlib import redirect_stdout
from functools import partial
from operator import attrgetter
from pathlib import Path

import pytest
import typer
from drawn import draw_folder
from markdown_it import MarkdownIt
from PIL import Image

import levan
from levan.app.cli import build_app, main
from levan.supervised import hog

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_MORE = re.compile(
    r"--(scheduler|reference|search)\b|^levan (check|serve|demo)"
    r"|^levan vocabulary(?!.*--corpus \S+\.gz)|^levan learn(?!(?=.*--images)(?=.*--background))"
)


def write_voc(folder, splits):
    for name in "Annotations", "ImageSets/Main":
        (folder / name).mkdir(parents=True)
    boxes = draw_folder(folder / "JPEGImages", "cart", max(map(max, splits.values())) + 1)
    for path, box in boxes.items():
        corners = "".join(f"<{c}>{v:.0f}</{c}>" for c, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        text = f"<annotation><object><name>horse</name><bndbox>{corners}</bndbox></object></annotation>"
        (folder / "Annotations" / f"{path.stem}.xml").write_text(text)
    for split, numbers in splits.items():
        (folder / f"ImageSets/Main/{split}.txt").write_text("".join(f"{number:02}\n" for number in numbers))


@pytest.fixture(scope="module")
def files(tmp_path_factory, shared):
    """What the examples take for granted."""
    root = tmp_path_factory.mktemp("examples")
    folders = {"photos/horse_jumping": ("cart", 16), "other": (None, 14), "holiday": ("kite", 2)}
    for kind in "cart", "kite":
        folders |= {f"words/{kind}": (kind, 12), f"scenes/train/{kind}": (kind, 6), f"scenes/test/{kind}": (kind, 3)}
    for seed, (name, (kind, count)) in enumerate(folders.items()):
        draw_folder(root / name, kind, count, seed)
    for name in "photo", "street", "a", "b":
        Image.open(shared / "reference/golden/000084.png").save(root / f"{name}.jpg")
    write_voc(root / "VOC2007", {"trainval": range(6), "val": range(3, 6), "test": range(6, 9)})
    write_voc(root / "photos-and-boxes", {"train": range(6)})
    (root / "ngrams.gz").write_text("white_ADJ horse_NOUN,30\nhorse_NOUN eye_NOUN,12\n")
    for name in "horse", "car":
        shutil.copy(shared / f"reference/models/{name}_final.mat", root)
    levan.load("horse").save(root / "horse.levan")
    levan.learn("horse", images=root / "photos", background=root / "other", out=root / "run", n_jobs=1)
    return root


@pytest.fixture
def _workspace(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page"))
    monkeypatch.setattr(hog, "HogSettings", partial(hog.HogSettings, root_rounds=1, part_rounds=1))
    with socket.socket() as deaf:  # for an example that would call a service, and should be marked as not run
        deaf.bind(("127.0.0.1", 0))
        for service in "BOOKS", "EXTRACT", "COMMONS", "OPENVERSE", "SEARXNG":
            monkeypatch.setenv(f"LEVAN_{service}_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        yield


def blocks(page):
    """The language, text and first line of each block of code, and whether it is to be run."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("fence", "code_block"):
            yield token.info, token.content, token.map[0] + 1, not (before and "<!-- not run:" in before.content)


def check_options(arguments):
    command = typer.main.get_command(build_app())
    while hasattr(command, "commands"):
        name = next(word for word in arguments if not word.startswith("-"))
        command, arguments = command.commands[name], arguments[arguments.index(name) + 1 :]
    command.make_parser(typer.Context(command)).parse_args(arguments)


def run_line(line, is_run):
    line, _, output = shlex.join(shlex.split(line, comments=True)).partition(" '>' ")
    arguments = shlex.split(line)[1:]
    if not is_run or NEEDS_MORE.search(line):
        return check_options(arguments)
    with Path(output or "printed").open("w") as file, redirect_stdout(file), pytest.raises(SystemExit) as ending:
        main(arguments)
    assert ending.value.code == 0, line


@pytest.mark.usefixtures("_workspace")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page):
    namespace = {"levan": levan}
    for language, text, start, is_run in blocks(page):
        if language == "python":
            code = compile("\n" * start + text, page, "exec")
            if is_run:
                exec(code, namespace)
        else:
            for line in re.findall(r"^levan .*", text.replace("\\\n", " "), re.MULTILINE):
                run_line(line, is_run)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], name


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in levan.__all__ if not re.search(rf"`(levan\.)?{name}\b", text)] == []


def test_the_reference_gives_true_parameters_and_defaults():
    calls = re.findall(r"^\| `(\w[\w.]*\(.*?\))`", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert len(calls) > 10
    for call in (ast.parse(text, mode="eval").body for text in calls):
        actual = inspect.signature(attrgetter(ast.unparse(call.func))(levan)).parameters
        assert {argument.id for argument in call.args} <= actual.keys()
        for keyword in call.keywords:
            assert actual[keyword.arg].default == ast.literal_eval(keyword.value), ast.unparse(keyword)
