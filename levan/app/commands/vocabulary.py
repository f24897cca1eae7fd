"""`levan vocabulary`, and the options that it shares with `levan learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from levan.errors import LevanError


def _option(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Vocabulary", **details)


Concept = Annotated[str, typer.Argument(help='A word or two, such as horse or "fire truck".')]
Pos = Annotated[
    str | None, _option(help="The concept's part of speech: noun (the default), verb, adjective or adverb.")
]
Corpora = Annotated[
    list[str] | None,
    _option(
        help="An ngram file, folder or address; or small (44 MB), arcs, dependencies (several GB) or full. Repeatable. "
        "The default is small, and arcs too for a rare word."
    ),
]
Synonyms = Annotated[list[str] | None, _option("--synonym", help="Another name for the concept. Repeatable.")]
Phrases = Annotated[Path | None, _option(help="Your own list, one phrase a line, in place of a corpus.")]
Period = Annotated[
    int | None, _option(min=1, metavar="YEARS", help='One phrase, such as "1925 car", for each period of peak use.')
]
AllowSexual = Annotated[bool, _option("--allow-sexual", help="Keep the phrases with a sexual word.")]


def command(
    concept: Concept,
    pos: Pos = None,
    corpus: Corpora = None,
    synonyms: Synonyms = None,
    phrases: Phrases = None,
    by_period: Period = None,
    allow_sexual: AllowSexual = False,
    top: Annotated[int | None, typer.Option(min=1, help="Print only this many.")] = None,
) -> None:
    """List the phrases that vary a concept, most frequent first. `levan learn --phrases` reads the output."""
    from levan.web.errors import Unreachable
    from levan.web.vocabulary import vocabulary

    try:
        found = vocabulary(
            concept,
            pos=pos or "noun",
            corpus=corpus,
            synonyms=synonyms or (),
            phrases=phrases,
            by_period=by_period,
            allow_sexual=allow_sexual,
        )
    except Unreachable as error:
        raise LevanError(f"{error}. With no network, give an ngram file with --corpus") from error
    if not found:
        raise LevanError(f"found no phrase for the {pos or 'noun'} {concept!r}; try another --pos or --corpus")
    for phrase, count in found[:top]:
        print(f"{phrase}\t{count}")
