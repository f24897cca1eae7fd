"""A damaged ngram file or phrase list is refused in one line, or else it gives phrases with counts."""

import gzip

import pytest
from hypothesis import given

import levan

from .damage import attempt, damage_bytes, generators, pick

CORPORA = {
    "2012": b"horse_NOUN=>white_ADJ\t1950\t10\t3\nhorse_NOUN=>white_ADJ\t1951\t5\t3\ncat_NOUN=>big_ADJ\t1950\t9\t3\n",
    "2020": b"white_ADJ horse_NOUN\t1950,10,3\t1971,5,3\nbig_ADJ cat_NOUN\t1950,9,3\t1971,1,1\n",
    "summed": b'"white_ADJ horse_NOUN";"10"\r\nwhite_ADJ horse_NOUN,5\r\n',
    "arcs": b"horse\twhite/JJ/amod/2 horse/NN/pobj/0\t15\t1950,10\t1971,5\ncat\tbig/JJ/amod/2 cat/NN/x/0\t9\t1950,9\n",
}
LISTS = [
    b"white horse\n# note\nhorse eye\t12\n",
    b'Title\r\nphrase;count\r\n"white horse";1,200\r\nhorse eye;1e+03\r\n',
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("words") / "file"


def check(**keywords):
    for phrase, count in attempt(levan.vocabulary, "horse", **keywords) or ():
        assert phrase.isprintable() and type(count) is int and count >= 0


@pytest.mark.parametrize("form", CORPORA)
def test_undamaged_corpora_are_read(path, form):
    path.write_bytes(CORPORA[form])
    assert levan.vocabulary("horse", corpus=path) == [("white horse", 15)]


@pytest.mark.parametrize("form", CORPORA)
@given(generators)
def test_ngram_files(path, form, rng):
    is_packed = rng.random() < 0.15
    path.write_bytes(damage_bytes(rng, gzip.compress(CORPORA[form], mtime=0) if is_packed else CORPORA[form]))
    check(corpus=path, by_period=pick(rng, [None, 1, 25]))


@given(generators)
def test_phrase_lists(path, rng):
    path.write_bytes(damage_bytes(rng, pick(rng, LISTS)))
    check(phrases=path)
