"""A small real request to each outside service, through the code that a run uses."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from levan.errors import InputError, LevanError
from levan.web.client import Client
from levan.web.corpora import PhraseCounter, extract_url, open_blocks, size_in_words
from levan.web.downloads import Downloader
from levan.web.ngrams import count_pairs
from levan.web.services import SERVICES, choose
from levan.web.streams import remote_size

CORPORA = ("small", "arcs", "dependencies")
WORD, IMAGES = "horse", 4


def chosen_services(names: Sequence[str]) -> Sequence[str]:
    """`names`, or if there are none, every service that is set up."""
    known = [*CORPORA, *SERVICES]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"a service must be one of {', '.join(known)}, got {unknown[0]!r}")
    return names or [name for name in known if name != "searxng" or os.environ.get("LEVAN_SEARXNG_URL")]


def check(name: str) -> str:
    """What the service gave. Raises LevanError if a run could not use it."""
    return _check_corpus(name) if name in CORPORA else _check_search(name)


def _check_corpus(name: str) -> str:
    url = f"{extract_url()}/h.csv.gz" if name == "small" else str(PhraseCounter({WORD: WORD}, "noun").files(name)[0])
    client = Client()
    with open_blocks(url, client) as blocks:
        pairs = sum(count_pairs(block) for _, block in zip(range(8), blocks, strict=False))
    if not pairs:
        raise LevanError(f"the first lines of {url} hold no tagged pair in a known format")
    return f"{url.rpartition('/')[2]} ({size_in_words([remote_size(client, url)])}) starts with {pairs} tagged pairs"


def _check_search(name: str) -> str:
    with TemporaryDirectory() as folder:
        downloader = Downloader(choose(name), Path(folder))
        small, large = (downloader.get(WORD, IMAGES, thumbnails=thumbnails) for thumbnails in (True, False))
    for result in small, large:
        if not result.kept:
            raise LevanError(f"no image for {WORD!r}: {result.failures[0] if result.failures else 'no results'}")
    licence = large.kept[0][1].licence or "not given"
    return f"{len(small.kept)} thumbnails and {len(large.kept)} images of {IMAGES} each; first licence: {licence}"
