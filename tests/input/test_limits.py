"""Input past a stated limit is refused with its cause, by a process that has too little memory and time to read it."""

import gzip
import os

from forms import NOISE, png

READ = """
import sys, levan
from levan.images.loading import load_image
readers = {"image": load_image, "data": levan.read_dataset, "list": lambda p: levan.vocabulary("x", phrases=p)}
readers["ngrams"] = lambda p: levan.vocabulary("x", corpus=p)
for reader, path in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        print(readers[reader](path) and "read")
    except levan.LevanError as error:
        print(error)
"""
GIB = 1 << 30
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))

# The reader, the file's name, its start, its size if zeros follow, and what the message says.
CASES = [
    ("image", "wide.png", png(11400, 11400), 0, "128,000,000 pixels"),
    ("image", "vast.png", png(2**31 - 1, 2**31 - 1), 0, "128,000,000 pixels"),
    ("image", "thread.png", png(1, 100_000_000), 0, "1,000,000 pixels long"),
    ("image", "large.png", png(11300, 11300), 0, "not enough memory"),
    ("image", "long.webp", b"RIFF\0\0\0\0WEBPVP8 ", GIB + 1, "limit of 1,073,741,824"),
    ("data", "a.xml", b"<annotation>", GIB + 1, "limit of 1,073,741,824"),
    ("data", "a.json", b"{", GIB + 1, "limit of 1,073,741,824"),
    ("data", "a.csv", b"image", GIB + 1, "limit of 1,073,741,824"),
    ("data", "a.yaml", b"names:", 5_000_001, "limit of 5,000,000"),
    (
        "data",
        "a.xml",
        f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><annotation>&e12;</annotation>'.encode(),
        0,
        "entities",
    ),
    ("data", "a.xml", b'<!DOCTYPE a [<!ENTITY e SYSTEM "a.jpg">]><annotation>&e;</annotation>', 0, "entities"),
    ("data", "a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>'.encode("utf-16"), 0, "entities"),
    ("data", "a.yaml", f"{ALIASES}path: *a12\nnames: *a12".encode(), 0, "plain text"),
    ("data", "a.json", b"[" * 100_000, 0, "recursion"),
    ("list", "a.txt", b"horse", GIB, "limit of 5,000,000"),
    ("ngrams", "a.gz", gzip.compress(b"x" * 10**7) * 60, 0, "ngram"),
]


def test_each_limit(capped, tmp_path):
    arguments = []
    for index, (reader, name, start, size, _) in enumerate(CASES):
        (folder := tmp_path / str(index)).mkdir()
        (folder / "a.jpg").write_bytes(NOISE)
        (folder / name).write_bytes(start)
        os.truncate(folder / name, size or len(start))
        if name == "a.yaml":
            (folder / "a.txt").touch()
        arguments += [reader, str(folder / name)]
    answers = capped(READ, *arguments, megabytes=512, seconds=5).splitlines()
    for (*_, cause), answer in zip(CASES, answers, strict=True):
        assert cause in answer


def test_too_little_memory_for_a_large_image_is_a_clear_error(capped):
    code = """
import levan, numpy
try:
    levan.load("voc").detect(numpy.zeros((8192, 8192, 3), numpy.uint8), min_size=60, n_jobs=1)
except levan.InputError as error:
    assert "not enough memory for 8192x8192" in str(error)
    print(len(levan.load("voc").detect(numpy.zeros((1, 1), numpy.uint8))))
"""
    assert capped(code, megabytes=600, seconds=30) == "0\n"


def test_misvm_needs_memory_in_proportion_to_its_instances(capped):
    """A kernel matrix of these would take 115 GB."""
    code = """
import levan, numpy
bags, labels = numpy.random.default_rng(0).standard_normal((12_000, 10, 100), "f4"), numpy.arange(12_000) % 2
bags[1::2, :, 0] += 10
print(levan.MiSVM(C=0.01, n_rounds=2).fit(bags, labels).score(bags, labels) > 0.99)
"""
    assert capped(code, megabytes=1000, seconds=30) == "True\n"
