"""Summing a concept's pairs, beside only decompressing the same file.

The files are generated in Google's line formats. One pair in 200 holds the concept.
"""

import gzip
import random
from string import ascii_lowercase

import pytest
from isal import igzip

from levan.web.ngrams import BLOCK_BYTES, read_blocks, scan

TEXT_BYTES = 20_000_000


def lines(layout, head, partner, years):
    if layout == "arcs":
        counts = "".join(f"\t{year},{count}" for year, count in years)
        return f"{head}\t{partner}/JJ/amod/2 {head}/NN/pobj/0\t{sum(count for _, count in years)}{counts}\n"
    pair = f"{head}_NOUN=>{partner}_ADJ"
    if layout == "2020":
        return pair + "".join(f"\t{year},{count},{count // 2 + 1}" for year, count in years) + "\n"
    return "".join(f"{pair}\t{year}\t{count}\t{count // 2 + 1}\n" for year, count in years)


@pytest.fixture(scope="module", params=["2012", "2020", "arcs"])
def corpus(request, tmp_path_factory):
    chance, size = random.Random(0), 0
    path = tmp_path_factory.mktemp("ngrams") / f"{request.param}.gz"
    with gzip.open(path, "wt", compresslevel=6) as file:
        while size < TEXT_BYTES:
            head, partner = ("".join(chance.choices(ascii_lowercase, k=6)) for _ in range(2))
            years = sorted(chance.sample(range(1800, 2009), chance.randint(10, 100)))
            counts = [(year, int(chance.paretovariate(1))) for year in years]
            size += file.write(lines(request.param, "horse" if chance.random() < 0.005 else head, partner, counts))
    return path


@pytest.mark.parametrize("library", [gzip, igzip], ids=["gzip", "isal"])
def test_decompress(benchmark, corpus, library):
    def decompress():
        with library.open(corpus) as file:
            return sum(map(len, iter(lambda: file.read(BLOCK_BYTES), b"")))

    benchmark.group = f"ngrams {corpus.stem}"
    assert benchmark(decompress) >= TEXT_BYTES


def test_scan(benchmark, corpus):
    def add_up():
        with corpus.open("rb") as file:
            return scan(read_blocks(file, corpus.name), corpus.name, {"horse": "horse"}, "noun")

    benchmark.group = f"ngrams {corpus.stem}"
    assert benchmark(add_up).phrases
