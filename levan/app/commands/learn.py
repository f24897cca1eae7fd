"""`levan learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from levan.app.commands.vocabulary import AllowSexual, Concept, Corpora, Period, Phrases, Pos, Synonyms
from levan.app.options import FeaturesName, Jobs, Overwrite, Scheduler
from levan.parallel.cluster import use_scheduler


def _search_option(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Image search", **details)


Boxes = Annotated[
    list[Path] | None, typer.Option(metavar="DATASET", help="Boxed photos to learn from as well. Repeatable.")
]
Search = Annotated[
    str | None, _search_option(help="commons (the default), openverse, searxng, or your SearXNG server's address.")
]


def command(
    concept: Concept,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    images: Annotated[
        Path | None, typer.Option(help="Your photos, in a folder a phrase or in one, in place of a search.")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="A folder of photos without the concept, or generic ones. Repeatable.")
    ] = None,
    features: FeaturesName = "hog",
    boxes: Boxes = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PHRASE", help="Drop a phrase of the wrong sense. Repeatable.")
    ] = None,
    max_phrases: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most superngrams (groups of like phrases) to learn.")
    ] = None,
    images_per_phrase: Annotated[
        int | None, typer.Option(min=12, metavar="N", help="The most full images a phrase.")
    ] = None,
    parts: Annotated[bool, typer.Option(help="Learn parts as well as roots.")] = True,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes every random choice.")] = 0,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    pos: Pos = None,
    corpus: Corpora = None,
    synonyms: Synonyms = None,
    phrases: Phrases = None,
    by_period: Period = None,
    allow_sexual: AllowSexual = False,
    search: Search = None,
    scale: Annotated[
        str | None, _search_option(help="default (about half an hour) or paper (5,000 phrases, a day or so).")
    ] = None,
    max_queries: Annotated[
        int | None, _search_option(min=1, metavar="N", help="The most phrases to try with thumbnails.")
    ] = None,
) -> None:
    """Learn a detector with no boxes, from a word alone or from your own photos."""
    from levan.learning import learn
    from levan.webly.run.folder import REPORT, detector_path

    web_options: dict[str, Any] = {
        "pos": pos,
        "corpus": corpus,
        "synonyms": synonyms,
        "phrases": phrases,
        "by_period": by_period,
        "allow_sexual": allow_sexual,
        "search": search,
        "scale": scale,
        "max_queries": max_queries,
    }
    with use_scheduler(scheduler):
        learn(
            concept,
            out=out,
            images=images,
            background=background[0] if background and len(background) == 1 else background,
            features=features,
            boxes=boxes or (),
            exclude=exclude or (),
            max_phrases=max_phrases,
            images_per_phrase=images_per_phrase,
            parts=parts,
            random_state=seed,
            n_jobs=jobs,
            overwrite=overwrite,
            **{name: value for name, value in web_options.items() if value},
        )
    print(detector_path(out, concept))
    print(out / REPORT)
