"""Where the ngram files are, which of them hold a word, and their cached sums."""

import io
import logging
import os
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from string import ascii_letters, ascii_lowercase

from levan.errors import InputError, LevanError
from levan.files.cache import cache_folder
from levan.files.writing import atomic_write
from levan.images.listing import list_files
from levan.runs.progress import track
from levan.runs.store import Store, digest
from levan.web.client import Client
from levan.web.ngrams import Sums, read_blocks, scan
from levan.web.streams import ChunkReader, read_remote, remote_size

logger = logging.getLogger(__name__)

BOOKS_URL = "https://storage.googleapis.com/books"
EXTRACT_URL = "https://raw.githubusercontent.com/marmooo/google-ngram-small-en/b742a65e951ea3c7e291b3c8c7e3b4533d90051e/dist/2gram"
EXTRACT_MEGABYTES = 44
NAMES = ("small", "arcs", "dependencies", "full")
ARCS_FILES = 99
CACHED_ABOVE_BYTES = 20_000_000  # smaller files are summed anew in a moment

Corpus = str | os.PathLike[str]


@dataclass
class PhraseCounter:
    """One question to the corpora: `words`, `pos` and `by_year` are those of `ngrams.scan`."""

    words: Mapping[str, str]
    pos: str
    by_year: bool = False
    _client: Client = field(default_factory=Client)

    def sum(self, corpora: Sequence[Corpus]) -> Sums:
        """The sums over named corpora, files, folders and addresses. A file that is named twice counts once.

        A remote corpus that fails is left out with a warning, unless there are no phrases without it.
        """
        total, seen, failures = Sums(), set[Path | str](), []
        for corpus in corpora:
            try:
                files = [file for file in dict.fromkeys(self.files(corpus)) if file not in seen]
                seen.update(files)
                self._add(files, total)
            except LevanError as error:
                if not _is_remote(corpus):
                    raise
                failures.append(error)
        if failures and not total.phrases:
            raise failures[0]
        for failure in failures:
            logger.warning("Going on without part of the corpus: %s", failure)
        return total

    def files(self, corpus: Corpus) -> Sequence[Path | str]:
        """Local files as paths, and remote ones as addresses."""
        books = (os.environ.get("LEVAN_BOOKS_URL") or BOOKS_URL).rstrip("/")
        if corpus == "small":
            return self._extract()
        if corpus == "arcs":
            return self._arcs([f"{books}/syntactic-ngrams/eng/arcs.{n:02}-of-99.gz" for n in range(ARCS_FILES)])
        if corpus in ("dependencies", "full"):
            initials = {word[0] if word[0] in ascii_lowercase + "0123456789" else "other" for word in self.words}
            shards = sorted(initials | set(ascii_lowercase) if corpus == "full" else initials)
            return [f"{books}/ngrams/books/googlebooks-eng-all-0gram-20120701-{shard}.gz" for shard in shards]
        if _is_remote(corpus):
            return [str(corpus)]
        path = Path(corpus)
        if not (files := list_files(path) if path.is_dir() else [path] * path.exists()):
            kinds = f"a file, a folder, an address, or one of {', '.join(NAMES)}"
            raise InputError(f"no ngram file at {path}; a corpus is {kinds}")
        return [file.resolve() if file.is_file() else file for file in files]

    def _add(self, files: Sequence[Path | str], total: Sums) -> None:
        store = Store(cache_folder())
        keys = {file: digest(_identity(file), sorted(self.words.items()), self.pos, self.by_year) for file in files}
        self._announce([file for file in files if isinstance(file, str) and store.load("sums", keys[file]) is None])
        for file in track(files, "Ngram files"):
            if isinstance(file, Path) and file.stat().st_size <= CACHED_ABOVE_BYTES:
                part = self._scan(file)
            else:
                part = store.cached("sums", keys[file], partial(self._scan, file))
            for name, counts in vars(total).items():
                counts.update(part[name])

    def _extract(self) -> list[Path]:
        """The frequent bigrams of 2020. They are kept whole, so that they serve every later concept."""
        base = extract_url()
        folder = cache_folder() / "bigrams" / digest(base)
        # Named by code, since "a" and "A" are one file on macOS and Windows.
        paths = {letter: folder / f"{ord(letter)}.csv.gz" for letter in ascii_letters}
        if missing := [letter for letter, path in paths.items() if not path.exists()]:
            logger.info("Downloading frequent word pairs, once for all concepts: %d MB", EXTRACT_MEGABYTES)
            self._client.trust(base)
            for letter in track(missing, "Word pairs"):
                body = self._client.download(f"{base}/{letter}.csv.gz")
                name = f"the downloaded {letter}.csv.gz"
                scan(read_blocks(io.BufferedReader(io.BytesIO(body)), name), name, {}, self.pos)  # keep no broken file
                with atomic_write(paths[letter]) as file:
                    file.write(body)
        return list(paths.values())

    def _arcs(self, urls: list[str]) -> list[str]:
        """The files that hold the words as heads. Files are in order of head, so a few first lines tell."""

        def read_head(url: str) -> str:
            with open_blocks(url, self._client) as blocks:
                return next(blocks, b"").partition(b"\t")[0][:200].decode(errors="replace")

        @cache
        def first_head(url: str) -> str:
            return Store(cache_folder()).cached("sums", digest("first head", url), partial(read_head, url))

        return [
            url
            for word in self.words
            for url in urls[
                max(0, bisect_left(urls, word, key=first_head) - 1) : bisect_right(urls, word, key=first_head)
            ]
        ]

    def _announce(self, urls: list[str]) -> None:
        for url in urls:
            self._client.trust(url)
        if sizes := [remote_size(self._client, url) for url in urls]:
            # A warning reaches users of the library too, who see no other message.
            level = logging.WARNING if sum(size or 0 for size in sizes) >= 1e8 else logging.INFO
            logger.log(level, "Streaming %d ngram file(s), %s; only the sums are kept", len(urls), size_in_words(sizes))

    def _scan(self, file: Path | str) -> dict[str, Counter[str]]:
        with open_blocks(file, self._client) as blocks:
            blocks = track(blocks, f"Blocks of {_name(file)}")
            return vars(scan(blocks, _name(file), self.words, self.pos, by_year=self.by_year))


def extract_url() -> str:
    """The folder of the small corpus."""
    return (os.environ.get("LEVAN_EXTRACT_URL") or EXTRACT_URL).rstrip("/")


def size_in_words(sizes: Sequence[int | None]) -> str:
    """The total of sizes in bytes, of which some may be unknown."""
    total = sum(size or 0 for size in sizes)
    return "size unknown" if None in sizes else f"{total / 1e9:.1f} GB" if total >= 1e9 else f"{total / 1e6:.1f} MB"


@contextmanager
def open_blocks(file: Path | str, client: Client) -> Iterator[Iterator[bytes]]:
    """The blocks of a local file, or of the one at an address that the user chose."""
    if isinstance(file, str):
        client.trust(file)
    raw = io.FileIO(file) if isinstance(file, Path) else ChunkReader(read_remote(client, file))
    with io.BufferedReader(raw) as stream:
        yield read_blocks(stream, _name(file))


def _is_remote(corpus: Corpus) -> bool:
    return isinstance(corpus, str) and (corpus in NAMES or corpus.startswith(("http://", "https://")))


def _name(file: Path | str) -> str:
    return str(file) if isinstance(file, Path) else file.partition("?")[0].rpartition("/")[2]


def _identity(file: Path | str) -> object:
    return file if isinstance(file, str) else [str(file), file.stat().st_size, file.stat().st_mtime_ns]
