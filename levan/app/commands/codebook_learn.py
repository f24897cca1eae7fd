"""`levan codebook learn`."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levan.app.commands.learn import Search
from levan.app.options import Jobs, Overwrite, Scheduler

if TYPE_CHECKING:
    from levan.codebook.concepts import VisualConcepts

logger = logging.getLogger(__name__)

SEARCHED_IMAGES = 100
REPORT_IMAGES = 6  # of each word


def learn(
    out: Annotated[
        Path, typer.Option(metavar="RUN", help="The run's folder, which the same command resumes; or a .levan file.")
    ],
    words: Annotated[
        Path | None,
        typer.Argument(help="A folder with a subfolder a word, or a list of words.", show_default="levan's own list"),
    ] = None,
    images: Annotated[Path | None, typer.Option(help="Word folders to use in place of a search.")] = None,
    search: Search = None,
    images_per_word: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The most images a word.", show_default="500, or 100 by search"),
    ] = None,
    add_to: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the words of this codebook, or of default, and add others."),
    ] = None,
    clusters: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Concepts a word.", show_default="20")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Fixes every random choice.")] = 0,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn a codebook from word folders, or from a word list and an image search."""
    from levan.codebook.concepts import VisualConcepts
    from levan.codebook.folders import flattened
    from levan.codebook.model import NAME_IN_RUN
    from levan.files.outputs import check_outputs
    from levan.parallel.cluster import use_scheduler
    from levan.runs.folder import check_run_outputs

    if words and words.is_dir():
        if images:
            raise typer.BadParameter("the words are a folder of images already; leave out --images")
        words, images = None, words
    if search and images:
        raise typer.BadParameter("give either folders of images or --search")
    if clusters and add_to:
        raise typer.BadParameter("added words get as many clusters as the others; leave out --clusters")
    is_file = out.suffix.lower() == ".levan" and not out.is_dir()
    if is_file and not images:
        raise typer.BadParameter("a search needs a folder to keep its downloads in; give one as --out")
    target, inputs = out if is_file else out / NAME_IN_RUN, [words, images, add_to, add_to and add_to / NAME_IN_RUN]
    if is_file:
        check_outputs({out: "codebook"}, inputs=inputs, overwrite=overwrite)
    else:
        check_run_outputs(out, {NAME_IN_RUN: "codebook", "report.html": "report"}, inputs=inputs, overwrite=overwrite)
    concepts = VisualConcepts.load(add_to) if add_to else VisualConcepts(clusters or 20)
    concepts.set_params(work_dir=None if is_file else out, random_state=seed, n_jobs=jobs)
    concepts.set_params(max_images=images_per_word or concepts.max_images)
    if images:
        groups, notice = _from_folders(images, words, out), ""
    else:
        groups, notice = _from_search(words, search or "commons", images_per_word or SEARCHED_IMAGES, out)
    with use_scheduler(scheduler):
        (concepts.add_words if add_to else concepts.fit)(*flattened(groups))
        concepts.save(target, overwrite=overwrite)
        print(target)
        if not is_file:
            _report(concepts, groups, out / "report.html", notice, jobs, overwrite)
            print(out / "report.html")


def _from_folders(folder: Path, listing: Path | None, run: Path) -> dict[str, list[Path]]:
    from levan.codebook.folders import read_folders
    from levan.web.lists import listed_folders

    groups = read_folders(folder, run)
    return groups if listing is None else {word: groups[word] for word in listed_folders(groups, listing)}


def _from_search(listing: Path | None, search: str, count: int, run: Path) -> tuple[dict[str, list[Path]], str]:
    from levan.runs.progress import track
    from levan.web.budget import duration, query_seconds
    from levan.web.lists import read_phrases
    from levan.webly.gathering import WordSource

    words = [word for word, _ in read_phrases(listing or str(files("levan.codebook") / "words.txt"))]
    source, groups = WordSource(words, run / "downloads", search), {}
    seconds = len(words) * query_seconds(source.search, count, source.search.images_per_second)
    logger.info(
        "Gathering %d words from %s: about %s, less what is done", len(words), source.search.name, duration(seconds)
    )
    for word in track(words, "Gathering"):
        found = source.images(word, count)
        if found.photos:
            groups[word] = [photo.path for photo in found.photos]
        else:
            cause = "the search was refused; the same command asks again" if found.refusal else "no images were found"
            logger.warning("left out %s: %s", word, cause)
    return groups, source.notice


def _report(
    concepts: "VisualConcepts",
    groups: dict[str, list[Path]],
    path: Path,
    notice: str,
    jobs: int | None,
    overwrite: bool,
) -> None:
    from levan.codebook.gallery import word_examples
    from levan.parallel.cluster import spread_map
    from levan.report.concepts import WordCard, word_card, write_report
    from levan.runs.progress import track

    codebook, sizes = concepts.codebook_, concepts.patch_sizes

    def card(item: tuple[str, Sequence[Path]]) -> list[WordCard]:
        return list(map(word_card, word_examples(codebook, sizes, item[:1], item[1])))

    items = [(word, groups[word][:REPORT_IMAGES]) for word in codebook.words if word in groups]
    cards = [each for found in track(spread_map(card, items, jobs), "Report", len(items)) for each in found]
    write_report(path, path.parent.resolve().name, cards, notice=notice, overwrite=overwrite)
