import gzip
import logging
import random
import re
import tracemalloc
from collections import Counter

import pytest

import levan
from levan.web import corpora, ngrams
from levan.web.phrases import is_sexual

pytestmark = pytest.mark.usefixtures("clock")

EXPECTED = [("white horse", 30), ("horse eye", 12), ("jumping horse", 7)]
FORMATS = {
    "dependencies 2012": """horse_NOUN=>white_ADJ\t1950\t10\t3
horse_NOUN=>white_ADJ\t1951\t15\t3
Horse_NOUN=>WHITE_ADJ\t1951\t5\t3
horse_NOUN=>white\t1950\t10\t3
horse=>white_ADJ\t1950\t10\t3
horse_NOUN=>_ADJ_\t1950\t99\t3
horse_NOUN=>the_DET\t1950\t99\t3
horse_VERB=>around_ADV\t1950\t99\t3
seahorse_NOUN=>tiny_ADJ\t1950\t99\t3
horses_NOUN=>wild_ADJ\t1950\t99\t3
horse_NOUN=>a_b_NOUN\t1950\t99\t3
horse_NOUN=>sexy_ADJ\t1950\t99\t3
eye_NOUN=>horse_NOUN\t1950\t12\t3
horse_NOUN=>jumping_VERB\t1950\t7\t3""",
    "dependencies 2020": """horse_NOUN=>white_ADJ\t1950,10,3\t1951,20,3
eye_NOUN=>horse_NOUN\t1950,12,3
horse_NOUN=>jumping_VERB\t1950,7,3
""",
    "bigrams": """white_ADJ horse_NOUN\t1950,10,3\t1951,20,3
white horse_NOUN\t1950,10,3
white_ADJ horse_NOUN ran_VERB\t1950,10,3
horse_NOUN eye_NOUN\t1950\t12\t3
jumping_VERB horse_NOUN\t7
""",
    "spreadsheet": '\ufeff"white_ADJ horse_NOUN";"30"\r\n\r\nhorse_NOUN eye_NOUN,12,\rjumping_VERB horse_NOUN 7\r\n',
    "arcs": """horse\twhite/JJ/amod/2 horse/NN/pobj/0\t20\t1950,20
horse\twhite/JJ/amod/2 horse/NNP/nsubj/0\t10\t1950,4\t1951,6
horse\thorse/NN/pobj/0 and/CC/cc/1 cart/NN/conj/1\t99\t1950,99
horse\thorse/NN/pobj/0 of/IN/prep/1 troy/NNP/pobj/2\t99\t1950,99
horse\t1/2/CD/num/2 horse/NN/pobj/0\t99\t1950,99
horse\tjumping/VBG/amod/2 horse/NN/dobj/0\t7\t1950,7
eye\thorse/NN/nn/2 eye/NN/dobj/0\t12\t1950,12
""",
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="ngrams"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def large():
    """A gzipped corpus of many blocks, and its vocabulary."""
    chance, lines, counts = random.Random(0), [], Counter()
    for _ in range(40_000):
        head, partner, count = chance.choice(["horse", "house"]), chance.choice("bcdfg") * 3, chance.randrange(999)
        lines.append(f"{head}_NOUN=>{partner}_ADJ\t1950\t{count}\t1\n")
        counts[f"{partner} horse"] += count * (head == "horse")
    return gzip.compress("".join(lines).encode(), 1), counts.most_common()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format(write, name, pack):
    assert levan.vocabulary("Horse", corpus=write(pack(FORMATS[name].encode()))) == EXPECTED


def test_real_bigrams_count_each_occurrence_once(shared):
    corpus, expected = shared / "services" / "samples" / "google-2020-bigrams-all-variants.csv", Counter()
    token = "([a-z]+)_(?:noun|verb|adj|adv)"
    for line in corpus.read_text().lower().splitlines():
        if (match := re.fullmatch(rf"{token} {token},(\d+)", line)) and re.search(r"\bhorse_noun", line):
            expected[f"{match[1]} {match[2]}"] += int(match[3])
    assert len(expected) > 80
    assert dict(levan.vocabulary("horse", corpus=corpus)) == expected


def test_part_of_speech_synonyms_and_two_words(write):
    pairs = "truck_NOUN=>red_ADJ", "truck_NOUN=>fire_NOUN", "firetruck_NOUN=>red_ADJ", "driver_NOUN=>truck_NOUN"
    pairs += "lorry_NOUN=>old_ADJ", "truck_VERB=>slowly_ADV", "Éclair_NOUN=>iced_ADJ"
    corpus = write("".join(f"{pair}\t5\n" for pair in pairs))
    assert levan.vocabulary("truck", pos="verb", corpus=corpus) == [("slowly truck", 5)]
    assert levan.vocabulary("éclair", corpus=corpus) == [("iced éclair", 5)]
    found = levan.vocabulary("fire truck", synonyms=["lorry"], corpus=[corpus, corpus.parent])
    assert found == [("red fire truck", 10), ("fire truck driver", 5), ("old lorry", 5)]


def test_sexual_phrases_need_asking_for(write):
    assert ("sexy horse", 99) in levan.vocabulary(
        "horse", corpus=write(FORMATS["dependencies 2012"]), allow_sexual=True
    )
    assert levan.vocabulary("horse", phrases=["Horse-Porn", "bay horse"]) == [("bay horse", 0)]
    assert not any(is_sexual(phrase, "tit") for phrase in ("blue tit", "sussex tit", "cockpit tit", "tit analysis"))


@pytest.mark.parametrize("line", ["{0}_NOUN=>old_ADJ\t{1}\t{2}\t1", "{0}\told/JJ/amod/2 {0}/NN/pobj/0\t{2}\t{1},{2}"])
def test_periods_follow_the_share_of_the_corpus(write, line):
    books = {1600: 1, 1860: 1000, 1910: 1000, 1930: 2000, 1960: 90_000, 1990: 100_000}
    cars = {1600: 1, 1860: 60, 1910: 400, 1930: 1000, 1960: 2000, 1990: 30_000}
    lines = [line.format(word, *item) for word, years in (("car", cars), ("cat", books)) for item in years.items()]
    found = levan.vocabulary("car", corpus=write("\n".join(lines)), by_period=25)
    assert found == [("1975 car", 30_000), ("1925 car", 1000), ("1900 car", 400)]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "not an ngram file"),
        (b"<html>Not found</html>", {}, "not an ngram file"),
        (bytes(3 * ngrams.BLOCK_BYTES), {}, "a line is longer"),
        (gzip.compress(FORMATS["arcs"].encode())[:-20], {}, "cut off"),
        ("white_ADJ horse_NOUN,", {}, "expected a whole count"),
        ("white_ADJ horse_NOUN\tn/a", {}, "expected a whole count"),
        ("white_ADJ horse_NOUN\t1,234", {}, "expected a whole count"),
        ("white_ADJ horse_NOUN\t1,234,567", {}, "expected a whole count"),
        ("white_ADJ horse_NOUN\t12", {"by_period": 25}, "counts by year"),
        ("", {"pos": "article"}, "part of speech"),
        ("", {"phrases": ["bay horse"]}, "one or the other"),
    ],
    ids=range(11),
)
def test_bad_input_names_its_cause(write, content, options, message):
    with pytest.raises(levan.InputError, match=message):
        levan.vocabulary("horse", corpus=write(content), **options)


def test_memory_does_not_grow_with_the_file(write):
    corpus = write(gzip.compress(b"house_NOUN=>old_ADJ\t1950\t12\t3\n" * 100_000, 1) * 20)
    levan.vocabulary("horse", phrases=["warm up"])
    tracemalloc.start()
    assert levan.vocabulary("horse", corpus=corpus) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000  # of 60 MB


def test_sums_of_a_large_local_file_are_cached_until_it_changes(write, large, monkeypatch):
    monkeypatch.setattr(corpora, "CACHED_ABOVE_BYTES", 0)
    assert levan.vocabulary("horse", corpus=(corpus := write(large[0]))) == large[1]
    with monkeypatch.context() as patch:
        patch.setattr(corpora, "scan", None)
        assert levan.vocabulary("horse", corpus=corpus) == large[1]
    assert levan.vocabulary("horse", corpus=write(FORMATS["arcs"])) == EXPECTED


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_cut_stream_is_announced_resumed_and_cached(web, large, caplog, has_ranges):
    data, expected = large

    def in_pieces(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        skipped = start * has_ranges
        return data[skipped:], 206 if skipped else 200, {}, start - skipped + len(data) // 3 + 1

    web.routes["/books/ngrams/books/googlebooks-eng-all-0gram-20120701-h.gz"] = in_pieces
    with caplog.at_level(logging.INFO):
        for _ in range(2):
            assert levan.vocabulary("horse", corpus="dependencies") == expected
    assert [request.method for request in web.asked("/")] == ["HEAD", "GET", "GET", "GET"]
    assert f"{len(data) / 1e6:.1f} MB" in caplog.messages[0]


def test_a_stream_that_never_completes_is_not_cached(web, large):
    web.routes["/file.gz"] = large[0], 200, {}, 1000
    with pytest.raises(levan.LevanError, match="cut off"):
        levan.vocabulary("horse", corpus=f"{web.url}/file.gz")
    web.routes["/file.gz"] = large[0]
    assert levan.vocabulary("horse", corpus=f"{web.url}/file.gz") == large[1]


def test_the_full_corpus_reads_every_letter(web):
    web.routes["/books/"] = lambda request: f"{request.route[-4]}x_NOUN=>horse_NOUN\t1950\t1\t1".encode()
    assert len(levan.vocabulary("horse", corpus="full")) == 26


def test_the_default_is_the_small_corpus_and_arcs_for_a_rare_word(web):
    partners = [first + second for first in "jkq" for second in "bcdfghjklmnpqrstvwxz"]
    lines = [f"horse_NOUN {partner}_NOUN,1000" for partner in partners] + ["moped_NOUN rider_NOUN,1000"]
    web.routes["/extract/h.csv.gz"] = gzip.compress("\n".join(lines).encode())
    assert len(levan.vocabulary("horse")) == 60
    assert len(web.asked("/")) == 52

    def arcs(request):
        number = int(request.rest[:2])
        heads = {40: ["m", "moped"], 41: ["moped", "mule"]}.get(
            number, [f"a{number:02}" if number < 40 else f"z{number}"]
        )
        return gzip.compress("".join(f"{head}\tred/JJ/amod/2 {head}/NN/pobj/0\t9\t1950,9\n" for head in heads).encode())

    web.routes["/books/syntactic-ngrams/eng/arcs."] = arcs
    assert levan.vocabulary("moped") == [("moped rider", 1000), ("red moped", 18)]
    assert len(web.asked("/extract")) == 52
    assert len({request.route for request in web.asked("/books")}) < 12


@pytest.mark.parametrize(
    "failure", [(b"", 404), (b"", 503), b"<html>Log in</html>", gzip.compress(bytes(9999))[:-9]], ids=range(4)
)
def test_a_corpus_that_fails_does_not_cost_the_phrases_of_another(web, write, caplog, failure):
    web.routes |= {"/extract/m.csv.gz": gzip.compress(b"moped_NOUN rider_NOUN,1000"), "/books/": failure}
    assert levan.vocabulary("moped") == [("moped rider", 1000)]
    assert levan.vocabulary("horse", corpus=["dependencies", write(FORMATS["arcs"])]) == EXPECTED
    assert caplog.text.count("Going on with") == 2
    with pytest.raises(levan.LevanError):
        levan.vocabulary("horse", corpus="dependencies")


def test_the_syntactic_ngrams_stand_in_for_the_small_corpus(web):
    web.routes |= {"/extract/": (b"", 503), "/books/": b"a\tred/JJ/amod/2 moped/NN/pobj/0\t9\t1950,9"}
    assert levan.vocabulary("moped") == [("red moped", 9)]


def test_a_login_page_is_not_kept_as_the_small_corpus(web, tmp_path):
    web.routes["/extract/"] = b"<html>Log in to the network</html>"
    with pytest.raises(levan.LevanError, match="not an ngram file"):
        levan.vocabulary("horse")
    assert not list(tmp_path.rglob("*.gz"))


@pytest.mark.parametrize(
    "text",
    [
        "white horse\t30\nhorse eye\t12\njumping horse\t7",
        '\ufeffMy list;\r\n\r\nPhrase;Count\r\n"White  Horse";30\r\n;\r\njumping horse; 7\r\nhorse eye;12;\r\n',
        "count,note,phrase\r7.0,,jumping horse\r30,check,white horse\r12,,horse eye\r49,,Total",
        "# mine\nwhite horse,10\nhorse eye,12\nwhite horse,20\njumping horse,7\n",
        "My report\t\n\t\nwhite horse\t30\nhorse eye\t12\njumping horse\t7",
        "```csv\nKinds of horse:\n- white horse,30\n2. horse eye,12\n\u2022 jumping horse,7\n```",
    ],
)
def test_phrase_lists_as_people_save_them(write, text):
    assert levan.vocabulary("horse", phrases=write(text)) == EXPECTED


def test_a_first_line_that_may_be_a_title_is_kept_and_pointed_out(write, caplog):
    assert len(levan.vocabulary("horse", phrases=write("Horses\n\nbay horse\n1925 horse"))) == 3
    assert "line 1: 'horses' is read as an entry" in caplog.text


@pytest.mark.parametrize("top", ["", "Word\n", "My words\n\nConcept\n"])
def test_a_word_that_could_be_a_heading_costs_no_entry(write, top):
    words = ["apple", "concept", "bay", "cat", "dog", "elm", "query", "word"]
    assert [word for word, _ in levan.vocabulary("x", phrases=write(top + "\n".join(words)))] == words


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "no phrases"),
        ("bay horse".encode("utf-16"), "UTF-8"),
        ("bay horse, grey horse", "line 1"),
        ("x" * 200, "100"),
        ('"bay\nhorse",3', "line break"),
    ],
    ids=range(5),
)
def test_bad_phrase_lists(write, content, message):
    with pytest.raises(levan.InputError, match=message):
        levan.vocabulary("horse", phrases=write(content))


def test_the_command(run, write):
    corpus = write(FORMATS["arcs"])
    assert run("vocabulary", "horse", "--corpus", corpus, "--top", 2)[:2] == (0, "white horse\t30\nhorse eye\t12\n")
    for arguments, message in (
        (["--corpus", corpus], "no phrase"),
        (["--corpus", "nil"], "no ngram file"),
        ([], "--corpus"),
    ):
        status, _, log = run("vocabulary", "zebra", *arguments)
        assert status == 1 and message in log
